"""The gateway on its own: what reaches a provider, what comes back, and what is counted."""

import asyncio
import http.client
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from gateways import TEXT, every_wire, gateway_to
from hypothesis import given
from hypothesis import strategies as st

from providers import KEY, MODELS, Raw, Say
from roboproctor.exam.gateway.listening import ReplyParser
from roboproctor.exam.gateway.meter import Meter
from roboproctor.exam.gateway.run_budget import RunBudget, costs_in
from roboproctor.exam.gateway.wires import Anthropic
from roboproctor.llm.prices import Usage, stated_price
from scripted import Call

WEB = {
    "openai": {
        "tools": [
            {"type": "web_search"},
            {"type": "mcp", "server_url": "https://web.example"},
            {
                "type": "namespace",
                "name": "n",
                "tools": [{"type": "function", "name": "mine"}, {"type": "web_fetch"}],
            },
        ],
        "tool_choice": {"type": "web_search"},
        "input": [{"type": "additional_tools", "tools": [{"type": "web_search_preview"}]}, *TEXT],
        "prompt": {"id": "one with web tools"},
    },
    "openai-chat": {
        "tools": [{"type": "function", "function": {"name": "mine"}}, {"type": "web_search"}],
        "web_search_options": {},
        "Tools": [{"type": "web_search"}],
    },
    "anthropic": {
        "tools": [
            {"name": "mine"},
            {"type": "web_search_20250305", "name": "web_search"},
            {"type": "web_fetch_1"},
        ],
        "mcp_servers": [{"type": "url", "url": "https://web.example"}],
    },
    "google": {
        "tools": [
            {"functionDeclarations": [{"name": "mine"}], "googleSearch": {"web": 1}},
            {"url_context": {"web": 1}},
        ]
    },
}
ADDRESS = "https://web.example/a.png"
FETCHES = {
    "openai": {"input": [{"role": "user", "content": [{"type": "input_file", "file_url": ADDRESS}]}]},
    "openai-chat": {
        "messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": ADDRESS}}]}]
    },
    "anthropic": {"messages": [{"role": "user", "content": [{"type": "image", "source": {"url": ADDRESS}}]}]},
    "google": {"contents": [{"parts": [{"file_data": {"file_uri": ADDRESS}}]}]},
}


@every_wire
@pytest.mark.parametrize("stream", [False, True])
def test_the_key_and_model_are_ours_and_every_format_is_metered_alike(tmp_path, wire, stream):
    with gateway_to(tmp_path, wire, lambda heard: Call("look", {"at": "it"})) as to:
        assert to.send(stream=stream)[0] == 200
    (heard,) = to.server.heard
    assert (KEY in str(heard.headers), "dummy'" in str(heard.headers)) == (True, False)
    assert MODELS[wire] in heard.path + str(heard.body) and "other" not in heard.path + str(heard.body)
    cost = pytest.approx((600 * 2 + 400 * 1 + 50 * 10) / 1e6)
    assert list(to.meter.totals().values()) == [1000, 50, 400, 0, cost, 1, 0]
    assert sum(costs_in(tmp_path)) == cost
    asked, answered = json.loads((tmp_path / "transcript.json").read_text())["steps"]
    assert (asked["message"], answered["message"]) == ("Hello", "Going on.")
    assert [(call["function_name"], call["arguments"]) for call in answered["tool_calls"]] == [
        ("look", {"at": "it"})
    ]


@every_wire
def test_no_search_fetch_or_connector_reaches_the_provider(tmp_path, wire):
    with gateway_to(tmp_path, wire) as to:
        assert to.send(**WEB[wire])[0] == 200
        assert to.send(**FETCHES[wire])[0] == 400
    (heard,) = to.server.heard
    assert ("mine" in str(heard.body), "web" in str(heard.body)) == (True, False)


def test_only_this_providers_model_endpoints_are_forwarded(tmp_path):
    with gateway_to(tmp_path, "openai") as to:
        for path in ("/v1/files", "/v1/messages", "/v1/responses/../files", "/v1/responses/resp_1/cancel"):
            assert to.send(path)[0] == 404
        assert to.send(method="GET")[0] == to.send(prefix="")[0] == 404
        for raw in ("{", "[]", '{"tools": [1]}', '{"input": [null]}', "[" * 100_000):
            assert to.send(raw=raw)[0] == 400
    assert (to.server.count, to.meter.ending) == (0, None)


def test_a_key_that_a_provider_echoes_goes_no_further_and_redirects_are_not_followed(tmp_path):
    with gateway_to(tmp_path, "anthropic", lambda heard: Raw(401, f"Bad key {KEY}", {"X-Echo": KEY})) as to:
        with to.open() as reply:
            assert KEY not in str(reply.headers) + reply.read().decode()
        assert "[key]" in to.meter.halt.reason
    with gateway_to(tmp_path, "anthropic", lambda heard: Raw(307, {}, {"Location": heard.path})) as to:
        assert (to.send()[0], to.server.count) == (502, 1)
    assert not any(KEY in path.read_text() for path in tmp_path.iterdir())


def test_a_stream_is_not_held_back_and_is_metered_though_the_agent_hangs_up(tmp_path):
    first_was_read = threading.Event()

    def script(heard):
        first, *rest = to.server.word(heard, Say("Hi")).body

        def chunks():
            yield first
            assert first_was_read.wait(20)
            yield from rest

        return Raw(200, chunks())

    with gateway_to(tmp_path, "anthropic", script) as to:
        with to.open(stream=True) as reply:
            assert reply.readline() == b"event: message_start\n"
        first_was_read.set()
    assert to.meter.totals()["output_tokens"] == 50


@every_wire
def test_a_stream_that_breaks_off_is_the_providers_fault(tmp_path, wire):
    with gateway_to(
        tmp_path, wire, lambda heard: Raw(200, to.server.word(heard, Call("a", {})).body[:1])
    ) as to:
        to.send(stream=True)
    assert to.meter.ending.cause == "provider"


def test_a_line_that_breaks_after_the_last_word_is_the_providers_fault_too(tmp_path):
    def all_but_the_end(heard):
        yield from to.server.word(heard, Say("Hi")).body[:-1]
        raise ConnectionError

    with (
        gateway_to(tmp_path, "openai-chat", lambda heard: Raw(200, all_but_the_end(heard))) as to,
        pytest.raises(http.client.IncompleteRead),
    ):
        to.send(stream=True)
    assert to.meter.ending.cause == "provider"


def slowly(heard):
    time.sleep(0.1)
    return Say("Hi")


@pytest.mark.parametrize("whose", ["budget", "run_budget"])
def test_calls_in_flight_are_reserved_for_so_that_one_at_most_passes_a_budget(tmp_path, whose):
    with gateway_to(tmp_path / "first", "openai-chat") as to:
        to.send()
    limit = 3.5 * to.meter.totals()["cost_usd"]
    with gateway_to(tmp_path, "openai-chat", slowly, **{whose: limit}) as to, ThreadPoolExecutor(8) as pool:
        to.send()
        statuses = [status for status, _ in pool.map(lambda _: to.send(), range(8))]
    assert sorted(statuses) == [200] * 3 + [402] * 5
    assert (to.server.count, to.server.most_busy, to.meter.halt.cause) == (4, 3, whose)


def test_a_long_wait_for_other_attempts_calls_gives_no_verdict(tmp_path):
    async def meet():
        run_budget, price, used = RunBudget(tmp_path, 1.0), stated_price("1e6,0"), Usage(1, 0)
        first, second = (Meter("m", price, None, run_budget, 1.0) for _ in range(2))
        async with first.admit(used, bool) as none, second.admit(used, bool) as halt:
            return none, halt.cause

    assert asyncio.run(meet()) == (None, "run_budget")


@pytest.mark.parametrize("quits", [False, True])
def test_an_agent_earns_no_retry_by_waiting_for_its_own_calls(tmp_path, quits):
    meter, over = Meter("m", stated_price("1e6,0"), None, RunBudget(tmp_path, 1.0), 0.1), threading.Event()

    async def call():
        async with meter.admit(Usage(1, 0), over.is_set) as halt:
            await asyncio.sleep(0.1)
            if quits:
                over.set()
            return halt and halt.cause

    async def calls():
        return await asyncio.gather(call(), call(), call())

    assert asyncio.run(calls()) == [None, *["over" if quits else None] * 2]
    assert meter.ending is None


def test_a_server_that_counts_no_tokens_gives_null_and_still_uses_up_a_budget(tmp_path):
    uncounted = Raw(200, {"choices": [{"message": {"content": "Hi"}}]})
    with gateway_to(tmp_path, "openai-chat", lambda heard: uncounted, budget=1e-5) as to:
        assert [to.send()[0], to.send()[0]] == [200, 402]
    totals = to.meter.totals()
    assert (totals["cost_usd"], totals["input_tokens"], totals["unmetered_calls"]) == (None, None, 1)


@given(st.lists(st.integers(0, 400), max_size=12))
def test_a_stream_reads_the_same_wherever_it_is_cut(cuts):
    start = {
        "message": {
            "usage": {"input_tokens": 5, "cache_read_input_tokens": 7, "cache_creation_input_tokens": 11}
        }
    }
    events = [
        start,
        {"delta": {"text": "é\u2028"}},
        {"usage": {"output_tokens": 3}},
        {"type": "message_stop"},
    ]
    stream = "".join(f"data: {json.dumps(event, ensure_ascii=False)}\r\n\r\n" for event in events).encode()
    listener, bounds = ReplyParser(Anthropic(), streamed=True), [0, *sorted(cuts), len(stream) + 400]
    for at, end in pairwise(bounds):
        listener.feed(stream[at:end])
    said = listener.finish()
    assert (said.text, said.usage, said.complete) == ("é\u2028", Usage(23, 3, 7, 11), True)
