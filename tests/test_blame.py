"""Whose fault a provider's error is, in the gateway and in the critic."""

import json

import pytest
from gateways import error, events, every_wire, gateway_to, is_test, ledger
from hypothesis import given
from hypothesis import strategies as st

from media import episode
from providers import MODELS, WRITERS, Raw, Say
from roboproctor.llm.errors import error_in, read_error

DAILY = [{"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}]}]
BY_STATUS = {401: "lasts", 403: "lasts", 404: "lasts", 409: "passes", 413: "request", 500: "passes"}
INVALID = "invalid_request_error"


def inside(message, **fields):
    return Raw(200, {"error": {"message": message, **fields}})


def on_choice(**fields):
    whole = WRITERS["openai-chat"](Say("Half a", "error"))
    whole["choices"][0] |= fields
    return Raw(200, whole)


def meaning_in_the_exam(meter):
    ending = meter.ending
    return (
        "lasts"
        if ending and ending.lasting
        else "passes"
        if ending and ending.cause == "provider"
        else "request"
    )


@pytest.mark.parametrize(
    ("wire", "reply", "meaning"),
    [
        ("google", error(400, "API key expired. Please renew it.", status="INVALID_ARGUMENT"), "lasts"),
        ("google", error(400, "User location is not supported.", status="FAILED_PRECONDITION"), "lasts"),
        ("google", error(400, "Enable billing first.", status="FAILED_PRECONDITION"), "lasts"),
        ("google", error(429, "Quota exceeded.", status="RESOURCE_EXHAUSTED", details=DAILY), "lasts"),
        ("google", error(429, "Quota exceeded.", status="RESOURCE_EXHAUSTED"), "passes"),
        ("openai", error(429, "No credit.", code="project_spend_limit_exceeded"), "lasts"),
        ("openai", error(429, "Request too large for m: TPM 30000", code="rate_limit_exceeded"), "lasts"),
        ("openai", error(400, "Flagged.", code="cyber_policy"), "request"),
        ("openai-chat", error(403, "m requires moderation on X. Your input was flagged."), "request"),
        ("openai-chat", inside("Upstream model is overloaded", code=502), "passes"),
        ("openai-chat", inside("Insufficient credits", code=402), "lasts"),
        ("openai-chat", inside("Slow down", type=INVALID, code="rate_limit_exceeded"), "passes"),
        ("openai-chat", inside("The maximum context length is 8192 tokens", code=400), "request"),
        ("openai-chat", inside("Words that nobody has seen"), "passes"),
        ("openai-chat", on_choice(), "passes"),
        ("openai-chat", on_choice(error={"code": 502, "message": "Lost the upstream"}), "passes"),
        ("anthropic", Raw(400, "Your credit balance is too low"), "lasts"),
        ("anthropic", Raw(400, "This organization has been disabled."), "lasts"),
        ("anthropic", Raw(400, "prompt is too long: 210000 tokens > 200000 maximum"), "request"),
        *((wire, inside("Overloaded", type="overloaded_error"), "passes") for wire in MODELS),
        *((wire, Raw(status), meaning) for wire in MODELS for status, meaning in BY_STATUS.items()),
    ],
)
def test_the_exam_and_the_critic_read_an_error_alike_and_quote_it(tmp_path, provider, wire, reply, meaning):
    with gateway_to(tmp_path, wire) as to:
        to.send()
        to.server.script = provider.script = lambda heard: reply
        to.send()
    result = provider.critic(wire, retries=1).score(episode(0))
    assert meaning == meaning_in_the_exam(to.meter)
    assert meaning == (
        "lasts" if result.summary["stopped"] else "passes" if provider.count == 2 else "request"
    )
    words = reply.body if isinstance(reply.body, str) else error_in(reply.body)["message"]
    assert words in result[0].reason and words in (to.meter.last_refusal or to.meter.ending.reason)


@every_wire
@pytest.mark.parametrize(
    "reply", [Raw(400, "Never seen"), Raw(418, "Never seen"), inside("Never seen", code=400)]
)
def test_an_unknown_error_lasts_if_a_good_request_meets_it_too(tmp_path, wire, reply):
    with gateway_to(tmp_path, wire) as to:
        to.send()
        to.server.script = lambda heard: reply
        to.send()
    assert to.meter.ending.lasting and "Never seen" in to.meter.ending.reason
    assert [is_test(heard) for heard in to.server.heard] == [False, False, True]


@every_wire
@pytest.mark.parametrize(
    "reply",
    [
        Raw(400, "Unknown field: Your credit balance is too low"),
        Raw(403, "Blocked by a firewall"),
        Raw(404, "No such previous response"),
        error(400, "The file billing.txt is not ready.", status="FAILED_PRECONDITION"),
        inside("Bad tool", type=INVALID),
    ],
)
def test_an_agent_earns_no_retry_by_provoking_an_error(tmp_path, wire, reply):
    with gateway_to(tmp_path, wire, lambda heard: reply if "bad" in heard.body else Say("Hi")) as to:
        to.send()
        assert to.send(bad=True)[0] == reply.status
    assert to.meter.ending is None and to.meter.last_refusal
    assert (to.meter.totals()["input_tokens"], len(ledger(tmp_path))) == (1000, 2)


def test_nor_by_calling_in_a_format_that_the_server_lacks(tmp_path):
    with gateway_to(tmp_path, "openai-chat", lambda h: Raw(404) if h.wire == "openai" else Say("Hi")) as to:
        assert [to.send()[0], to.send("/v1/responses")[0]] == [200, 404]
    assert to.meter.ending is None


@pytest.mark.parametrize(
    ("replies", "status", "meaning"),
    [
        ([Raw(400), Say("OK"), Say("Hi")], 200, "request"),
        ([Raw(400), Raw(503)], 400, "passes"),
        ([Raw(400), Say("OK"), Raw(503)], 503, "passes"),
    ],
)
def test_a_fault_that_passes_during_the_test_is_not_the_agents(tmp_path, replies, status, meaning):
    with gateway_to(tmp_path, "openai") as to:
        to.send()
        to.server.script = lambda heard: replies[to.server.count - 2]
        assert to.send()[0] == status
    assert (meaning_in_the_exam(to.meter), to.meter.last_refusal) == (meaning, None)


@every_wire
def test_an_attempt_whose_every_call_was_refused_is_not_judged(tmp_path, wire):
    with gateway_to(
        tmp_path, wire, lambda heard: Say("OK") if is_test(heard) else Raw(400, "No tools")
    ) as to:
        to.send()
    assert to.meter.ending[:1] == ("provider",) and "No tools" in to.meter.ending.reason


@pytest.mark.parametrize(
    ("wire", "reply", "ending"),
    [
        ("anthropic", Say("No.", "refusal"), "safety_filter"),
        ("google", Say("No.", "refusal"), "safety_filter"),
        ("openai-chat", Say("", "content_filter"), "safety_filter"),
        (
            "openai",
            error(400, "Your prompt was flagged as potentially violating our policy."),
            "safety_filter",
        ),
        (
            "openai",
            events({"type": "error", "code": "context_length_exceeded", "message": "Full"}),
            "context",
        ),
        ("anthropic", Raw(400, "Too much media: 101 images"), "context"),
        (
            "openai-chat",
            Raw(400, "Exceeded maximum number of images (50) allowed in the request."),
            "context",
        ),
    ],
)
def test_a_filter_or_a_full_context_is_an_ending_until_the_model_answers_again(tmp_path, wire, reply, ending):
    with gateway_to(tmp_path, wire, lambda heard: reply if "bad" in heard.body else Say("Hi")) as to:
        to.send()
        to.send(bad=True, stream=True)
        assert (to.meter.ending.cause, to.server.count) == (ending, 2)
        to.send()
    assert to.meter.ending is None


WORDS = st.sampled_from(
    ["error", "code", "message", "details", "violations", "quotaId", "choices", "metadata", "429", "٤٢٩"]
)
JSON = st.recursive(st.none() | st.integers() | WORDS, lambda it: st.lists(it) | st.dictionaries(WORDS, it))


@given(st.none() | st.integers(200, 599), st.binary() | JSON)
def test_any_error_can_be_read(status, body):
    found = read_error(status, body)
    assert len(found.message) <= 300 and not (found.fatal and found.blames_request)
    assert isinstance(body, bytes) or json.dumps(error_in({"choices": body, "response": body}))


@given(st.none() | st.integers(400, 599).filter(lambda status: status != 413), st.text("xyz .:", max_size=40))
def test_words_that_we_do_not_know_never_settle_the_blame_on_a_request(status, words):
    found = read_error(status, {"error": {"type": INVALID, "message": words}})
    assert not (found.blames_request and found.certain)
