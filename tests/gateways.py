"""A gateway on its own, in front of a stand-in, and a line to it as an agent has one."""

import http.client
import json
import socket
from contextlib import contextmanager

import pytest

from providers import MODELS, Raw, Say
from roboproctor.exam.gateway.forwarding import TEST_REQUEST
from roboproctor.exam.gateway.meter import Meter
from roboproctor.exam.gateway.run_budget import RunBudget
from roboproctor.exam.gateway.server import Gateway
from roboproctor.exam.gateway.transcript import Transcript
from roboproctor.llm.prices import stated_price
from roboproctor.llm.providers import Endpoint
from scripted import AgentProvider

TEXT = [{"role": "user", "content": "Hello"}]
REQUESTS = {
    "openai": ("/v1/responses", {"model": "other", "input": TEXT}),
    "openai-chat": ("/v1/chat/completions", {"model": "other", "messages": TEXT}),
    "anthropic": ("/v1/messages?beta=true", {"model": "other", "messages": TEXT}),
    "google": ("/v1beta/models/other:generateContent", {"contents": [{"parts": [{"text": "Hello"}]}]}),
}
every_wire = pytest.mark.parametrize("wire", REQUESTS)


class Line:
    def __init__(self, wire, gateway, port, server):
        self.wire, self.gateway, self.port, self.server = wire, gateway, port, server
        self.meter = gateway.meter

    def open(self, path=None, method="POST", prefix=None, stream=False, raw=None, **fields):
        usual, body = REQUESTS[self.wire]
        if stream and self.wire == "google":
            usual = usual.replace("generateContent", "streamGenerateContent?alt=sse")
        elif stream:
            fields["stream"] = True
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        headers = {
            "Authorization": "Bearer dummy",
            "x-api-key": "dummy",
            "Cookie": "dummy",
            "Connection": "close",
        }
        prefix = self.gateway.prefix if prefix is None else prefix
        connection.request(method, prefix + (path or usual), raw or json.dumps(body | fields), headers)
        return connection.getresponse()

    def send(self, *arguments, **options):
        with self.open(*arguments, **options) as reply:
            return reply.status, reply.read().decode()


@contextmanager
def gateway_to(
    folder,
    wire,
    script=lambda heard: Say("Hi"),
    budget=None,
    run_budget=None,
    price="2,10,1",
    url=None,
    model=None,
):
    folder.mkdir(exist_ok=True)
    with AgentProvider(script) as server:
        endpoint = Endpoint.find(f"{wire}:{model or MODELS[wire]}", url(server) if url else server.url(wire))
        meter = Meter(
            endpoint.model, price and stated_price(price), budget, RunBudget(folder, run_budget), 1000
        )
        gateway, listener = (
            Gateway(endpoint, meter, Transcript(folder, 0)),
            socket.create_server(("127.0.0.1", 0)),
        )
        port = listener.getsockname()[1]
        gateway.serve(listener, lambda: None)
        try:
            yield Line(wire, gateway, port, server)
        finally:
            gateway.close(patient=True)
    assert gateway.fault is None
    gateway.write_transcript({"name": "test", "version": "1"})


def error(status, message, /, **fields):
    return Raw(status, {"error": {"code": status, "message": message, **fields}})


def is_test(heard):
    """Whether a request is the gateway's own, and not the agent's."""
    return TEST_REQUEST.text in json.dumps(heard.body)


def events(*each):
    return Raw(200, [f"data: {json.dumps(event)}\n\n".encode() for event in each])


def ledger(folder):
    return [json.loads(line) for line in (folder / "spending.jsonl").read_text().splitlines()]
