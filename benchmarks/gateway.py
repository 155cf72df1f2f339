"""What the gateway adds to streamed replies, against direct requests. Run it on an idle machine."""

import base64
import http.client
import json
import multiprocessing
import os
import socket
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
os.environ["ANTHROPIC_API_KEY"] = "dummy"

from providers import Raw, Say
from roboproctor.exam.gateway.meter import Meter
from roboproctor.exam.gateway.run_budget import RunBudget
from roboproctor.exam.gateway.server import Gateway
from roboproctor.exam.gateway.transcript import Transcript
from roboproctor.llm.prices import listed_price
from roboproctor.llm.providers import Endpoint
from scripted import AgentProvider

AT_ONCE, EVENTS, ROUNDS = 16, 100, 7
# A conversation well under way: 100 KB of text, and a picture of 300 KB.
PICTURE = {
    "type": "base64",
    "media_type": "image/png",
    "data": base64.b64encode(os.urandom(225_000)).decode(),
}
MESSAGES = [{"role": role, "content": f"{n} " * 330} for n in range(50) for role in ("user", "assistant")]
MESSAGES.append({"role": "user", "content": [{"type": "image", "source": PICTURE}]})
BODY = json.dumps({"model": "claude-sonnet-5", "stream": True, "messages": MESSAGES}).encode()


def provide(pipe):
    def script(heard):
        start, block, delta, *end = server.word(heard, Say("word ")).body

        def for_one_second():
            began = time.monotonic()
            yield start + block
            for event in range(1, EVENTS + 1):
                time.sleep(max(0, began + event / EVENTS - time.monotonic()))
                yield delta
            yield from end

        return Raw(200, for_one_second())

    with AgentProvider(script, remember=False) as server:
        pipe.send(server.server_port)
        pipe.recv()


def seconds(address):
    port, prefix = address
    began = time.perf_counter()
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("POST", f"{prefix}/v1/messages", BODY)
    assert b"message_stop" in connection.getresponse().read()
    return time.perf_counter() - began


def all_at_once(addresses):
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return statistics.mean(pool.map(seconds, addresses))


def main():
    """Provider, agents and gateways are three processes, with a gateway an attempt, as in a run."""
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=provide, args=[theirs], daemon=True).start()
    port = ours.recv()
    with multiprocessing.Pool(1) as agents, tempfile.TemporaryDirectory() as folder:
        endpoint = Endpoint.find("anthropic:claude-sonnet-5", f"http://127.0.0.1:{port}")
        run_budget, gateways, addresses = RunBudget(Path(folder), None), [], []
        for _ in range(AT_ONCE):
            meter = Meter(endpoint.model, listed_price(endpoint), None, run_budget, 1800)
            gateways.append(Gateway(endpoint, meter, Transcript(Path(folder), 0)))
            listener = socket.create_server(("127.0.0.1", 0))
            addresses.append((listener.getsockname()[1], gateways[-1].prefix))
            gateways[-1].serve(listener, print)
        rounds = [
            [agents.apply(all_at_once, [to]) for to in ([(port, "")] * AT_ONCE, addresses)]
            for _ in range(ROUNDS)
        ]
        for gateway in gateways:
            gateway.close(patient=True)
        assert sum(gateway.meter.calls for gateway in gateways) == AT_ONCE * ROUNDS
    direct, through = map(statistics.median, zip(*rounds, strict=True))
    ratio = statistics.median(through / direct for direct, through in rounds)
    said = f"a streamed reply, {AT_ONCE} at once: {through:.3f} s against {direct:.3f} s, ratio {ratio:.3f}"
    print(f"{'met   ' if ratio < 1.05 else 'MISSED'} {said}")
    return ratio >= 1.05


if __name__ == "__main__":
    sys.exit(main())
