"""Mutate good messages and files, under a cap on memory and time: `fuzz.py [--cases N] [--seed K]`.

A reader may only return, or raise one of our own errors. The socket may only answer or hang up, and its
session must stay sound.
"""

import argparse
import io
import json
import logging
import random
import re
import resource
import shutil
import signal
import socket
import sys
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import conftest  # noqa: F401  It picks an OpenGL back end, before MuJoCo is imported.

# isort: split
import numpy as np

import roboproctor
from local import LocalRobot
from media import rollouts, write_lerobot
from roboproctor import BadInput, HostError, critic
from roboproctor.client import robot
from roboproctor.critic.episodes.episode import Unreadable
from roboproctor.critic.questions.rubric import read_rubric
from roboproctor.critic.store.folder import CriticFolder
from roboproctor.critic.training import targets
from roboproctor.critic.training.stored import read_about
from roboproctor.exam.analysis import diagnoses, methods
from roboproctor.exam.analysis.rows import encode
from roboproctor.exam.gateway.run_budget import costs_in
from roboproctor.exam.session.server import Server
from roboproctor.host.storage import write_json
from support import PUCK, ROOT

MEMORY, SECONDS = 1 << 30, 10
VALUES = [
    "null",
    "true",
    "0",
    "-1",
    "1e400",
    "1e300",
    "9" * 30,
    "0.5",
    "NaN",
    '""',
    '"x"',
    '"../.."',
    '"\\ud800"',
    '"\\u0000"',
]
VALUES += [
    "[]",
    "{}",
    "[[]]",
    "[null]",
    '{"a": {}}',
    "[" * 2000 + "]" * 2000,
    '"' + "x" * 20_000 + '"',
    "1000000000",
]
_VALUE = re.compile(rb'"(?:[^"\\]|\\.)*"|\[[^][]*\]|-?[\d.]+|true|false|null|(?<=,)[^,\n"]+')


def mutated(content, rng):
    """Mostly swap one value for another, which gets past the parser. Otherwise, damage the bytes."""
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        values, at = list(_VALUE.finditer(content)), rng.randrange(len(content) + 1)
        if values and b"\0" not in content and rng.random() < 0.7:
            start, end = rng.choice(values).span()
            content = content[:start] + rng.choice(VALUES).encode() + content[end:]
        else:
            length = rng.choice([1, 1, 4, 64])
            middle = rng.choice([b"", rng.randbytes(length), b"\xff" * length, content[at : at + length] * 9])
            content = content[:at] + middle + (content[at + length :] if rng.random() < 0.9 else b"")
    return content


def sample_frames(source):
    for episode in critic.read_episodes(source)[:2]:
        with suppress(Unreadable):
            critic.View(frames=2).sample(episode)


def readers(root):
    """Yield a good example of each kind of file, with a function that reads it as a user's command does."""
    run, judged, fitted = (
        Path(shutil.copytree(ROOT / "tests/stored" / name, root / name))
        for name in ("run-1", "critic-1", "fit-1")
    )
    attempt = run / "attempts/metaworld/reach/noop/standard/seed0-repeat0"
    place, started = (
        str(attempt.relative_to(run)),
        json.loads((attempt / "record.json").read_text())["started_at"],
    )
    diagnoses.store(run, "model", {place: diagnoses.Explanation(False, "reach", "Scripted.", started)})
    (run / "methods").mkdir()
    write_json(
        run / methods.LABELS,
        methods.MethodLabels(labels={place: methods.MethodLabel("search", "", "m", False, started)}),
    )
    (run / "spending.jsonl").write_text('{"model": "m", "cost_usd": 0.5}\n' * 3)
    (attempt / "calls.jsonl").write_bytes(
        (run / place.replace("noop", "reference") / "calls.jsonl").read_bytes()
    )
    manifest = rollouts(root / "clips", tasks=["Stack"])
    extra = {"stages": {"a": "A", "b": "B"}, "failed_stage": "a", "progress": [0, 1], "video.top": "x.mp4"}
    manifest.write_text(
        "".join(json.dumps(json.loads(line) | extra) + "\n" for line in manifest.read_text().splitlines())
    )
    names = [episode.id for episode in critic.read_episodes(manifest)]
    dataset = write_lerobot(root / "lerobot", [4, 4], {"top": 2})
    tables = {f"rows.{kind}": encode(roboproctor.export(run), kind) for kind in ("csv", "jsonl", "parquet")}
    tables["rubric.csv"] = b"criterion,required,weight\nIt grasps,yes,\nIt lifts,no,2\n"
    tables["pairs.csv"] = f"a,b,winner\n{names[0]},{names[1]},a\n{names[1]},{names[2]},tie\n".encode()
    for name, content in tables.items():
        (root / name).write_bytes(content)

    def analyse():
        roboproctor.report(run), encode(roboproctor.export(run), "parquet")

    def curate():
        (
            list(CriticFolder(judged).calls()),
            critic.select(judged, root / "lists"),
            critic.compare(judged, judged),
        )

    for file in (
        run / "run.json",
        attempt / "record.json",
        attempt / "calls.jsonl",
        run / methods.LABELS,
        *diagnoses.files_in(run),
    ):
        yield file, analyse
    yield run / "spending.jsonl", lambda: costs_in(run)
    for name in ("critic.json", "replies.jsonl", "verdicts.jsonl", "calibration.json"):
        yield judged / name, curate
    for kind in ("csv", "jsonl", "parquet"):
        yield root / f"rows.{kind}", lambda kind=kind: roboproctor.report(root / f"rows.{kind}")
    for file in (manifest, manifest.with_name(names[0])):
        yield file, lambda: sample_frames(manifest)
    for file in (dataset / "meta/info.json", *sorted(dataset.rglob("*.parquet"))):
        yield file, lambda: sample_frames(dataset)
    yield root / "rubric.csv", lambda: read_rubric(root / "rubric.csv")
    yield (
        root / "pairs.csv",
        lambda: targets.from_preferences(critic.read_episodes(manifest), root / "pairs.csv"),
    )
    yield fitted / "model.json", lambda: read_about(fitted)


def fuzz_files(root, cases, rng):
    """Yield the name, content and traceback of each mutated file that raises an error other than ours."""
    for file, read in list(readers(root)):
        good = file.read_bytes()
        read()
        for _ in range(cases):
            file.write_bytes(content := mutated(good, rng))
            signal.alarm(SECONDS)
            try:
                read()
            except (BadInput, HostError, OSError):
                pass
            except BaseException:
                yield file.name, content, traceback.format_exc(-3)
        file.write_bytes(good)


def fuzz_socket(root, cases, rng):
    """Send mutated messages to a session, and yield the first that faults or ends it."""
    local = LocalRobot(PUCK)
    local.timeline.horizon = 10**9
    Server(local.session, root / "robot.sock", io.StringIO())
    good = [{"verb": verb} for verb in ("spec", "state", "reset", "save", "verdict")]
    good += [
        {"verb": "act", "rows": rows, "at": None, "wait": False} for rows in (np.zeros((3, 2)), [[0.1, 0.2]])
    ]
    good += [
        {"verb": "observe", "cameras": [], "depth": False, "size": [32, 32]},
        {"verb": "load", "handle": 1},
    ]
    good += [{"verb": "kinematics", "joints": [0, 0], "position": [0, 0, 0]}]
    for _ in range(20 * cases):
        message = robot.pack(rng.choice(good))
        end = robot.LENGTHS.size + robot.LENGTHS.unpack_from(message)[0]
        text, blob = mutated(message[robot.LENGTHS.size : end], rng), message[end:]
        sent = (
            robot.LENGTHS.pack(len(text), len(blob)) + text + blob
            if rng.random() < 0.8
            else mutated(message, rng)
        )
        signal.alarm(SECONDS)
        with socket.socket(socket.AF_UNIX) as connection, suppress(EOFError, ConnectionError):
            connection.connect(str(root / "robot.sock"))
            connection.sendall(sent)
            connection.shutdown(socket.SHUT_WR)
            robot.receive(connection)
        if local.session.fault or local.session.ended:
            yield "the socket", sent, repr(local.session.fault or local.session.ended)
            return
        local.timeline.rewind(local.timeline.start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--cases", type=int, default=500, help="for each file; the socket gets 20 times as many"
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.disable()
    signal.signal(signal.SIGALRM, lambda *_: sys.exit(f"over {SECONDS} s"))
    held = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (held + MEMORY,) * 2)
    found, rng = {}, random.Random(options.seed)
    with tempfile.TemporaryDirectory() as root:
        for fuzz in (fuzz_files, fuzz_socket):
            for name, content, error in fuzz(Path(root), options.cases, rng):
                found.setdefault(
                    re.sub(r"\w+Error: .*", "", error, flags=re.S),
                    f"{name}: {content[:100]!r}\n{error[-900:]}",
                )
    signal.alarm(0)
    print(*found.values(), f"{len(found)} faults.", sep="\n")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
