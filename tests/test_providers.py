"""Each provider's wire format, through its real client, against a stand-in that also misbehaves."""

import time

import pytest

from media import episode, number_of
from providers import HANG, KEY, MODELS, Raw, Say, valid
from roboproctor import BadInput, Critic
from roboproctor.critic import View

every_provider = pytest.mark.parametrize("name", MODELS)
MANY = [episode(first, 2) for first in range(0, 80, 2)]


def in_turn(*replies):
    """Those replies, then valid ones."""
    waiting = list(replies)
    return lambda heard: waiting.pop(0) if waiting else valid(heard)


@every_provider
def test_frames_schema_key_and_settings_go_out_and_tokens_come_back(provider, name):
    (verdict,) = provider.critic(name, effort="high", max_tokens=3000, price="2,10,1").score(episode(0, 32))
    (heard,) = provider.heard
    assert heard.wire == name
    assert [number_of(image) for image in heard.images] == [0, 4, 9, 13, 18, 22, 27, 31]
    assert heard.schema["required"] == ["reason", "score"]
    assert any(KEY in value for value in heard.headers.values())
    settings = str(
        {key: value for key, value in heard.body.items() if key not in ("messages", "input", "contents")}
    )
    assert "3000" in settings
    assert "'high'" in settings.lower()
    assert (verdict.outcome, verdict.score, verdict.reason) == ("answered", 0.5, "Scripted.")
    assert (verdict.input_tokens, verdict.output_tokens) == (1000, 50)
    assert verdict.cost_usd == pytest.approx((600 * 2 + 400 * 1 + 50 * 10) / 1e6)


@every_provider
def test_rate_limits_server_errors_hangs_and_junk_are_waited_out(provider, name):
    junk = [Raw(200, "<html>", {"Content-Type": "text/html"}), Raw(200, "{"), Raw(200, {"choices": 3})]
    provider.script = in_turn(Raw(429), Raw(500), Raw(503), Raw(529), HANG, *junk)
    critic = provider.critic(name, retries=8, timeout=1)
    result = critic.score(episode(0))
    if name == "google":  # Its client takes any object for a reply with no candidates.
        assert result[0].score in (0.5, None)
        result = critic.score(episode(0))
    assert result[0].score == 0.5
    assert provider.count >= 9


@every_provider
def test_the_wait_that_a_rate_limit_asks_for_is_kept(provider, name):
    times = []

    def script(heard):
        times.append(time.monotonic())
        return valid(heard) if times[1:] else Raw(429, headers={"Retry-After": "1"})

    provider.script = script
    assert provider.critic(name).score(episode(0))[0].score == 0.5
    assert times[1] - times[0] >= 1


@every_provider
@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Say("", "length"), "cut off at 4096 tokens; raise --max-tokens"),
        (Say('{"reason": "", "score": 0.9}', "length"), "cut off"),
        (Say("I cannot help.", "refusal"), "refused"),
        (Say("Seven out of ten."), "has no score"),
        ({"reason": "", "score": 7}, "score is '7', not a number from 0 to 1"),
        (Raw(400, "Bad request"), "rejected"),
    ],
)
def test_an_unusable_reply_is_no_verdict_is_not_retried_and_is_not_cached(
    provider, name, tmp_path, reply, cause
):
    provider.script = in_turn(reply)
    (first,) = provider.critic(name).score(episode(0), tmp_path)
    assert (first.outcome, first.score, provider.count) == ("no_verdict", None, 1)
    assert cause in first.reason
    assert provider.critic(name).score(episode(0), tmp_path)[0].score == 0.5


@pytest.mark.parametrize("score", ["true", "NaN", "null", "-0.1", '"high"', "[0.5]", "1e999"])
def test_nothing_is_coerced_into_a_score(provider, score):
    provider.script = lambda heard: Say(f'{{"reason": "", "score": {score}}}')
    assert provider.critic().score(episode(0))[0].outcome == "no_verdict"


@every_provider
def test_a_bad_key_stops_the_run_and_is_never_stored(provider, name, tmp_path):
    provider.script = lambda heard: Raw(401, f"Incorrect API key provided: {KEY}")
    result = provider.critic(name, jobs=2).score(MANY, tmp_path)
    assert provider.count <= 2
    assert "key was rejected" in result.summary["stopped"]
    assert [verdict.outcome for verdict in result] == ["no_verdict"] * len(MANY)
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_gemini_rejects_a_key_with_a_plain_400(provider):
    details = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}]
    error = {"code": 400, "message": "API key not valid.", "status": "INVALID_ARGUMENT", "details": details}
    provider.script = lambda heard: Raw(400, {"error": error})
    assert "key was rejected" in provider.critic("google", jobs=1).score(MANY).summary["stopped"]
    assert provider.count == 1


@every_provider
def test_an_outage_stops_the_run_early_and_scores_nothing(provider, name):
    provider.script = lambda heard: Raw(503)
    result = provider.critic(name, jobs=1, retries=1).score(MANY)
    assert provider.count == 10
    assert "5 requests in a row failed" in result.summary["stopped"]
    assert {verdict.score for verdict in result} == {None}


def test_a_server_that_takes_one_image_is_offered_a_montage_which_then_works(provider):
    limit = Raw(400, "At most 1 image(s) may be provided in one request.")
    provider.script = lambda heard: limit if heard.images[1:] else valid(heard)
    assert "--layout montage" in provider.critic(jobs=1).score(MANY).summary["stopped"]
    assert provider.count == 1
    critic = provider.critic(view=View(layout="montage"))
    for ask in (critic.score, critic.prefer, critic.progress, critic.diagnose):
        assert ask([episode(0), episode(100)]).summary["no_verdict"] == 0


def test_a_local_server_needs_no_key_or_schema_and_its_cost_is_unknown(provider, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    provider.script = lambda heard: Say('Sure.\n```json\n{"score": 1, "reason": "Done."}\n```')
    result = Critic("openai-chat:my/model", base_url=provider.url(), structured=False).score(episode(0))
    assert (result[0].score, result[0].cost_usd, result.summary["cost_usd"]) == (1, None, None)
    assert provider.heard[0].schema is None


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("gpt-6-astra", {}, "PROVIDER:NAME"),
        ("anthropic:claude-sonnet-5", {}, "Set ANTHROPIC_API_KEY"),
        ("openai-chat:mine", {"budget": 1}, "Add --price"),
        ("openai:gpt-6-astra", {"base_url": "localhost:8000"}, "--base-url must be"),
        ("openai:gpt-6-astra", {"effort": "lots"}, "Choose from"),
        ("openai:gpt-6-astra", {"price": "3"}, "--price must be"),
        ("hf:any/model", {"effort": "low"}, "do not apply"),
    ],
)
def test_bad_model_options(monkeypatch, model, options, message):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with pytest.raises(BadInput, match=message):
        Critic(model, **options).score(episode(0))


def test_effort_is_refused_where_it_would_be_dropped(provider):
    with pytest.raises(BadInput, match="--effort would do nothing"):
        Critic("google:gemini-2.0-flash", base_url=provider.url("google"), effort="low").score(episode(0))


def test_an_effort_that_the_token_limit_would_shrink_is_refused(provider):
    with pytest.raises(BadInput, match="--effort high needs --max-tokens 17408"):
        Critic("anthropic:claude-haiku-4-5", base_url=provider.url("anthropic"), effort="high").score(
            episode(0)
        )


@pytest.mark.parametrize("ending", ["abort", "error"])
def test_a_reply_that_was_broken_off_is_no_verdict(provider, ending):
    provider.script = lambda heard: Say("No, the rob", ending)
    assert provider.critic(structured=False, retries=0).diagnose(episode(0))[0].outcome == "no_verdict"


@pytest.mark.parametrize("structured", [True, False])
@pytest.mark.parametrize("opening", ["", "<think>"])
def test_reasoning_is_never_the_answer(provider, structured, opening):
    critic = provider.critic(structured=structured)
    provider.script = lambda heard: Say(f'{opening}A draft: {{"score": 0.1}}.\n</think>\n\n{{"score": 0.9}}')
    assert critic.score(episode(0))[0].score == 0.9
    provider.script = lambda heard: Say(f'{opening}A draft: {{"score": 0.1}}.\n</think>')
    assert critic.score(episode(0))[0].outcome == "no_verdict"
    final = '{"success": true}' if structured else "Yes, it is in the bowl."
    provider.script = lambda heard: Say(f"{opening}No, wait. Look again.</think>{final}")
    assert critic.diagnose(episode(0))[0].success is True


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ('<think>So {"score": 0.1}, or', None),
        ('[THINK]{"score": 0.1}[/THINK]{"score": 0.9}', 0.9),
        ('{"reason": "The sign says </think>.", "score": 0.9}', 0.9),
    ],
)
def test_other_tags_reasoning_that_never_ends_and_a_quoted_tag(provider, text, score):
    provider.script = lambda heard: Say(text)
    assert provider.critic().score(episode(0))[0].score == score
