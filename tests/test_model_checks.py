"""`doctor -m`, against stand-ins that each lack one thing."""

import json

import pytest
from gateways import every_wire

from providers import KEY, MODELS, WRITERS, Raw, Say
from roboproctor.exam.model_checks import check_model
from scripted import AgentProvider, Call
from support import cli

KINDS = ["text", "effort", "pictures", "tools", "streaming", "schema", "usage"]


def able(heard):
    if "tools" in heard.body:
        return Call("report", {"word": "OK"})
    return Say("Red" if "colour" in str(heard.body) else '{"word": "OK"}')


def problems(script, wire="openai-chat", model=None, **options):
    with AgentProvider(script) as server:
        found = check_model(f"{wire}:{model or MODELS[wire]}", base_url=server.url(wire), **options)
    return {check.check: check.detail for check in found if not check.ok}, server.count


@every_wire
def test_one_call_of_each_kind_in_every_format(wire):
    with AgentProvider(able) as server:
        found = check_model(f"{wire}:{MODELS[wire]}@high", base_url=server.url(wire))
    assert [(check.check, check.ok) for check in found] == [(kind, True) for kind in KINDS]
    assert ["high" in str(heard.body).lower() for heard in server.heard] == [False, True, *[False] * 4]
    assert "served-1 answered, though" in found[0].detail and "$" in found[-1].detail
    assert wire != "anthropic" or server.heard[0].headers["anthropic-version"]


@pytest.mark.parametrize(
    ("field", "kind", "fix"),
    [
        ("reasoning_effort", "effort", "another --effort"),
        ("image_url", "pictures", "takes pictures"),
        ("'tools'", "tools", "--tool-call-parser"),
        ("stream_options", "streaming", "-a basic"),
        ("json_schema", "schema", "--no-structured"),
    ],
)
def test_what_a_server_refuses_is_named_with_its_words_and_a_fix(field, kind, fix):
    found, _ = problems(lambda h: Raw(400, "Not here") if field in str(h.body) else able(h), effort="low")
    assert list(found) == [kind] and fix in found[kind] and "Not here" in found[kind]


def test_a_server_that_ignores_tools_counts_nothing_or_cuts_requests():
    def cutting(heard):
        whole = WRITERS["openai-chat"](Say("OK"))
        whole["usage"]["prompt_tokens"] = min(4096, len(str(heard.body)) // 4)
        return Raw(200, whole | {"usage": None} if heard.body["stream"] else whole)

    found, _ = problems(cutting, model="mine")
    assert list(found) == ["tools", "context", "usage"] and "OLLAMA_CONTEXT_LENGTH" in found["context"]


def test_no_call_follows_a_bad_key_and_none_is_made_without_one(monkeypatch):
    found, calls = problems(lambda heard: Raw(401, f"Bad key {KEY}"))
    assert calls == 1 and "Check OPENAI_API_KEY" in found["text"] and KEY not in found["text"]
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    (check,) = check_model("claude-sonnet-5")
    assert (check.check, check.ok) == ("key", False) and "Set ANTHROPIC_API_KEY" in check.detail


def test_the_command_checks_a_harness_in_its_own_format():
    with AgentProvider(able) as server:
        rows = json.loads(cli("doctor", "-a", "basic", *server.flags("google"), "--json").stdout)
        assert "speaks only" in cli("doctor", "-a", "codex", *server.flags("google"), status=2).stderr
        server.script = lambda heard: Raw(404)
        assert "PROBLEM" in cli("doctor", *server.flags(), status=1).stdout
    assert [row["check"] for row in rows][:2] == ["harness", "text"] and all(row["ok"] for row in rows)
