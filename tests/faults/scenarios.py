"""The two commands that the campaign injures, against a scripted provider, and what must hold of them."""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

import roboproctor
from media import rollouts
from providers import Raw, Say
from roboproctor.critic.store.folder import CriticFolder
from scripted import AgentProvider
from support import PUCK_FILE, eventually

JOBS = 2
# The command itself, but quicker to give up on a silent worker.
COMMAND = """
from roboproctor import cli
from roboproctor.exam import workers
workers.PATIENCE = 8
cli.main()
"""
AGENT = """
import json, os, time, urllib.request, numpy, robot
r = robot.connect()
def ask():
    body = {"model": "m", "stream": True, "stream_options": {"include_usage": True}, "messages": []}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    assert b"[DONE]" in urllib.request.urlopen(url, json.dumps(body).encode()).read()
x, y, _ = r.state()["markers"]["goal"]["pos"]
for rows in ([[0, y]] * 40, numpy.linspace([0, y], [x - 0.04, y], 60)):
    ask()
    for row in rows:
        r.act([row])
        time.sleep(0.001)
r.finish(claim="done")
"""


class Half(ExitStack):
    """`paid` counts the whole replies that the provider has sent. While `trouble` is set, it sends that."""

    def __init__(self, disk):
        super().__init__()
        self.disk, self.trouble, self.troubled, self.paid = disk, None, 0, 0
        self.inputs = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.provider = self.enter_context(AgentProvider(self._reply, remember=False))
        self.prepare()
        undisturbed = Trial(self, disk / self.name, None)
        assert undisturbed.wait(undisturbed.start()) == 0, undisturbed.said
        self.table, self.calls = self.read(undisturbed.folder), self.paid

    def _reply(self, heard):
        time.sleep(0.05)
        if trouble := self.trouble:
            self.troubled += 1
            return trouble(self.provider.word(heard, self.answer(heard)))
        with self.provider.lock:
            self.paid += 1
        return self.answer(heard)

    def trial(self, folder, draw):
        self.paid = 0
        return Trial(self, folder, draw)


class ExamHalf(Half):
    name = "exam"

    def prepare(self):
        (self.inputs / "agent.py").write_text(AGENT)

    def arguments(self, folder, agent=None):
        agents = (
            ["-a", agent]
            if agent
            else ["-a", self.inputs / "agent.py", *self.provider.flags(), "--price", "1,2"]
        )
        limits = ["--time-limit", 10, "--memory-limit", 256, "--process-limit", 32]
        seeds = 1 if agent else 10
        return [
            "run",
            PUCK_FILE,
            *agents,
            "--allow",
            "state",
            "--seeds",
            seeds,
            *limits,
            "-j",
            JOBS,
            "-o",
            folder,
        ]

    def answer(self, heard):
        return Say("Go on.")

    def read(self, folder):
        columns = ("outcome", "reason", "stages_met", "steps", "input_tokens", "cost_usd")
        return {
            row["seed"]: [row[c] for c in columns]
            for row in roboproctor.export(folder)
            if row["agent"] == "agent.py"
        }

    def finished(self, folder):
        """Each attempt that has a verdict, as it is stored."""
        records = {file: file.read_bytes() for file in folder.glob("attempts/*/*/agent.py/*/*/record.json")}
        return {
            file: text
            for file, text in records.items()
            if b"no_verdict" not in text and text.endswith(b"}\n")
        }

    def stored_replies(self, folder):
        return sum(not row["estimated"] for row in whole_lines(folder / "spending.jsonl"))


class CriticHalf(Half):
    name = "critic"

    def prepare(self):
        rollouts(self.inputs, tasks=[f"Task {number}" for number in range(16)])

    def arguments(self, folder):
        return [
            "critic",
            "score",
            self.inputs,
            *self.provider.flags(),
            "--retries",
            0,
            "-j",
            JOBS,
            "-o",
            folder,
        ]

    def answer(self, heard):
        return Say(json.dumps({"reason": "Scripted.", "score": len(heard.parts[-2]) % 100 / 100}))

    def read(self, folder):
        return {v.episode: (v.outcome, v.score, v.input_tokens) for v in CriticFolder(folder).verdicts()}

    def finished(self, folder):
        answers = [call for call in whole_lines(folder / "replies.jsonl") if not call["problem"]]
        assert max(Counter(call["request"] for call in answers).values(), default=1) == 1, "paid twice"
        return {call["request"]: call for call in answers}

    def stored_replies(self, folder):
        return len(self.finished(folder))


def whole_lines(file):
    rows = []
    for line in file.read_bytes().splitlines() if file.exists() else ():
        with suppress(ValueError):
            rows.append(json.loads(line))
    return rows


class Trial:
    """One folder, from its first command to its last.

    Attributes:
        in_flight: How many replies may have been on their way when a command was killed.
        crashes: How many agents were killed, each of which counts as its own crash.
    """

    def __init__(self, half, folder, draw):
        self.half, self.folder, self.draw = half, folder, draw
        self.kept, self.in_flight, self.cut, self.crashes, self.finished = {}, 0, 0, 0, False

    def start(self, arguments=None):
        command = [sys.executable, "-c", COMMAND, *map(str, arguments or self.half.arguments(self.folder))]
        return psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def wait(self, process):
        self.said = process.communicate(timeout=120)[0]
        assert "Traceback" not in self.said, self.said
        return process.returncode

    def under_way(self):
        """Start the command, and return at a random moment: mostly while it works, else while it starts."""
        before, process = self.half.provider.count, self.start()
        if self.draw.random() < 0.85:
            eventually(lambda: self.half.provider.count > before or process.poll() is not None)
        time.sleep(self.draw.uniform(0, 0.4))
        return process

    def suffer(self, injure):
        """Whether the fault found something to hit."""
        landed = bool(injure(self))
        self._check(injure.__name__)
        return landed

    def _check(self, after):
        def left():
            for process in psutil.Process().children():
                with suppress(psutil.Error):
                    process.wait(0)
            return psutil.Process().children(recursive=True)

        deadline = time.monotonic() + 10
        while processes := left():
            assert time.monotonic() < deadline, (
                f"After {after}, these are left: {[p.cmdline() for p in processes]}"
            )
            time.sleep(0.02)
        now = self.half.finished(self.folder)
        assert all(now.get(name) == content for name, content in self.kept.items()), f"{after} lost work"
        self.kept, self.finished = now, len(now) == len(self.half.table)

    def finish(self):
        assert self.wait(self.start()) == 0, self.said
        self._check("the last command")
        table, expected = self.half.read(self.folder), self.half.table
        assert table.keys() == expected.keys()
        differing = [row for name, row in table.items() if row != expected[name]]
        # An agent that is killed once it has finished has passed all the same.
        assert len(differing) <= self.crashes and all("status 137" in row[1] for row in differing), differing
        unwritten = self.half.paid - self.half.stored_replies(self.folder) - self.cut
        assert 0 <= unwritten <= self.in_flight, f"{unwritten} paid replies are not written down"
        return {"Replies in flight at a kill": unwritten, "Killed agents, judged as crashed": len(differing)}


def broken_off(reply):
    """Half of it, and then the line goes dead."""

    def chunks():
        yield from reply.body[: len(reply.body) // 2]
        raise ConnectionError

    whole = isinstance(reply.body, dict)
    return Raw(200, json.dumps(reply.body)[:40]) if whole else Raw(200, chunks())
