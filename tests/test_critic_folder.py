"""Nothing that was paid for is lost or asked again, and limits on calls and dollars hold."""

import json
import signal
import subprocess
import threading
import time

import pytest

from media import episode, number_of, rollouts, write_video
from providers import HANG, Raw, Say, valid
from roboproctor import BadInput, Critic
from roboproctor.critic import View
from roboproctor.critic.store.folder import CriticFolder
from support import COMMAND, cli, eventually

MANY = [episode(first, 2) for first in range(0, 60, 2)]
ONE_CENT = "0,200"


def test_a_repeat_makes_no_call_and_gives_the_same_bytes(provider, tmp_path):
    provider.critic().score(MANY, tmp_path)
    first = (tmp_path / "verdicts.jsonl").read_bytes()
    again = provider.critic().score(MANY, tmp_path).summary
    assert (provider.count, again["calls"], again["reused"], again["cost_usd"]) == (30, 0, 30, 0)
    assert (tmp_path / "verdicts.jsonl").read_bytes() == first
    assert json.loads(next(CriticFolder(tmp_path).calls()).text) == {"reason": "Scripted.", "score": 0.5}


def test_every_part_of_a_request_is_in_its_key(provider, tmp_path):
    video, out = write_video(tmp_path / "a.mp4", range(9)), tmp_path / "out"
    (tmp_path / "prompt.md").write_text("Be {harsh}.")
    changes = [{}, {"effort": "low"}, {"max_tokens": 99}, {"structured": False}, {"view": View(size=64)}]
    for options in changes:
        provider.critic(**options).score(video, out, task="Lift")
    provider.critic("openai").score(video, out, task="Lift")
    provider.critic().score(video, out, task="Pour")
    provider.critic().score(video, out, task="Lift", prompt=tmp_path / "prompt.md")
    assert provider.heard[-1].parts[0] == "Be {harsh}."
    provider.critic().score(video, out, task="Lift")
    assert provider.count == 8
    provider.critic().score(write_video(video, range(1, 10)), out, task="Lift")
    assert provider.count == 9
    assert [len(CriticFolder(earlier).verdicts()) for earlier in out.glob("earlier/*")] == [1] * 8


def test_a_refused_command_leaves_the_verdicts_where_they_are(provider, tmp_path):
    provider.critic().score(MANY[:2], tmp_path)
    with pytest.raises(BadInput, match="--camera"):
        provider.critic(view=View(cameras="top")).score(MANY[:2], tmp_path)
    assert (len(CriticFolder(tmp_path).verdicts()), CriticFolder(tmp_path).terms().view["cameras"]) == (2, [])


def test_a_price_given_later_applies_to_stored_tokens(provider, tmp_path):
    for price, cost in [(None, None), (ONE_CENT, 0.01)]:
        critic = Critic("openai-chat:mine", base_url=provider.url(), price=price)
        assert (critic.score(MANY[0], tmp_path)[0].cost_usd, provider.count) == (cost, 1)


def test_another_folder_serves_as_a_cache_and_twins_are_asked_once(provider, tmp_path):
    provider.critic().score([*MANY[:3], *MANY[:3]], tmp_path / "one")
    provider.critic(cache=tmp_path / "one").score(MANY[:4], tmp_path / "two")
    provider.critic().score(MANY[:4], tmp_path / "two")
    assert provider.count == 4


def test_rate_limits_part_way_keep_what_is_done(provider, tmp_path):
    provider.script = lambda heard: valid(heard) if provider.count <= 12 else Raw(429)
    assert provider.critic(jobs=1, retries=1).score(MANY, tmp_path).summary["answered"] == 12
    assert provider.critic(jobs=1, retries=1).score(MANY[::-1], tmp_path).summary["answered"] == 12
    provider.script = valid
    again = provider.critic().score(MANY, tmp_path).summary
    assert (again["answered"], again["calls"]) == (30, 18)


def test_episodes_that_are_always_refused_do_not_block_the_rest_for_ever(provider, tmp_path):
    provider.script = lambda h: Say("No.", "refusal") if number_of(h.images[0]) < 40 else valid(h)
    first, second = (provider.critic(jobs=1).score(MANY, tmp_path).summary for _ in range(2))
    assert "12 replies in a row" in first["stopped"]
    assert (second["stopped"], second["answered"]) == (None, 10)


def test_calls_run_side_by_side_up_to_the_limit(provider):
    together = threading.Barrier(6, timeout=30)
    provider.script = lambda heard: (together.wait(), time.sleep(0.02), valid(heard))[-1]
    assert provider.critic(jobs=6).score(MANY).summary["answered"] == 30
    assert provider.most_busy == 6


def test_a_budget_holds_with_many_in_flight_and_across_resumes(provider, tmp_path):
    for budget, answered in [(0.075, 7), (0.075, 7), (0.205, 20)]:
        provider.critic(jobs=16, price=ONE_CENT, budget=budget, max_tokens=50).score(MANY, tmp_path)
        verdicts = CriticFolder(tmp_path).verdicts()
        assert provider.count == sum(verdict.outcome == "answered" for verdict in verdicts) == answered
    assert all("Raise --budget" in verdict.reason for verdict in verdicts if verdict.score is None)


def test_a_dry_run_counts_the_calls_to_come_and_writes_nothing(provider, tmp_path):
    dry = provider.critic(dry_run=True, price=ONE_CENT, max_tokens=50)
    assert dry.progress([episode(0), episode(100)], tmp_path / "out").summary["calls"] == 8
    assert (provider.count, list(tmp_path.iterdir())) == (0, [])
    provider.critic(max_tokens=50).score(MANY[:10], tmp_path / "out")
    summary = dry.score(MANY, tmp_path / "out").summary
    assert (summary["calls"], summary["reused"], summary["cost_usd"]) == (20, 10, pytest.approx(0.2))


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_kill_loses_only_the_calls_in_flight(provider, tmp_path, stop):
    arguments = [
        "critic",
        "score",
        rollouts(tmp_path / "data"),
        *provider.flags(),
        "-j",
        "1",
        "-o",
        tmp_path / "out",
    ]
    provider.script = lambda heard: HANG if provider.count == 4 else valid(heard)
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True) as command:
        eventually(lambda: provider.count == 4)
        with pytest.raises(BadInput, match="Another command is writing"):
            provider.critic().score(MANY, tmp_path / "out")
        command.send_signal(stop)
        assert "Traceback" not in command.communicate(timeout=30)[1]
    if stop != signal.SIGKILL:
        assert sum(v.outcome == "answered" for v in CriticFolder(tmp_path / "out").verdicts()) == 3
    with (tmp_path / "out/replies.jsonl").open("a") as replies:
        replies.write('{"request": "cut sho')
    cli(*arguments)
    assert provider.count == 7
    calls = list(CriticFolder(tmp_path / "out").calls())
    assert (len(calls), [call.estimated_usd > 0 for call in calls if call.problem]) == (7, [True])


def test_a_folder_that_is_not_ours_or_is_newer_is_left_alone(provider, tmp_path):
    (tmp_path / "notes.txt").write_text("Mine")
    with pytest.raises(BadInput, match="is not a critic's output"):
        provider.critic().score(MANY, tmp_path)
    (tmp_path / "critic.json").write_text('{"format": 99}')
    with pytest.raises(BadInput, match="Upgrade roboproctor"):
        provider.critic().score(MANY, tmp_path)


def test_a_restart_remembers_how_dear_calls_are(provider, tmp_path):
    for _ in range(2):
        provider.critic(price="400,0", budget=1).score(MANY, tmp_path)
    assert provider.count == 2


def test_verdicts_on_videos_that_have_gone_are_kept(provider, tmp_path):
    manifest = rollouts(tmp_path / "data", tasks=["Pour"])
    provider.critic().score(manifest, tmp_path / "out")
    next(manifest.parent.glob("*.mp4")).unlink()
    assert provider.critic().score(manifest, tmp_path / "out").summary["answered"] == 2
    assert [v.score for v in CriticFolder(tmp_path / "out/earlier/1").verdicts()] == [0.5] * 3
