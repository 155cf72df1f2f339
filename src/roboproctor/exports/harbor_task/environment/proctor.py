"""Host one attempt inside a Harbor container: `proctor.py start`, and later `proctor.py judge FOLDER`.

If the simulator fails, no reward is written. Harbor then reports an error, and not a score of 0.
"""

import json
import os
import socket
import sys
import threading
import time
import traceback
from dataclasses import asdict
from pathlib import Path
from typing import Any

from roboproctor.exam.session.clocks import timing_due_to_host
from roboproctor.exam.session.settings import Setting
from roboproctor.exam.session.versions import arithmetic
from roboproctor.exam.worker.channel import Channel
from roboproctor.exam.worker.jobs.attempt import (
    AttemptEnded,
    AttemptResult,
    EndAttempt,
    HostAttempt,
    JudgeAttempt,
    SessionReady,
    StartTiming,
)
from roboproctor.suites.suite import Suite

HERE = Path(__file__).resolve().parent
CONTROL = "control.sock"
"""Where the simulator waits for `judge`. Only root can reach it."""


def host(channel: Channel) -> None:
    """Play the worker's part: run the job that hosts an attempt, on the scene of scene.json."""
    try:
        scene = json.loads(Path("scene.json").read_text())
        name, place = scene["suite"], scene["place"]
        suite = Suite(name, place and HERE / place) if name else Suite(str(HERE / place))
        practice = Path(os.environ["ROBOT_PRACTICE"])
        practice.mkdir(parents=True, exist_ok=True)
        job = HostAttempt(
            seed=scene["seed"],
            setting=scene["setting"],
            slowdown=scene["slowdown"],
            socket=Path(os.environ["ROBOT_SOCKET"]),
            folder=HERE,
            practice=practice if "practice" in Setting.parse(scene["setting"]).allowed else None,
            warm_cameras=True,
            packages=suite.recorded_packages,
        )
        channel.send(job.run(suite.task(scene["task"]), channel))
    except Exception:
        traceback.print_exc()
        os._exit(1)


def serve(ready: int) -> None:
    """Play the runner's part: open the session, write a byte to `ready`, and hand `judge` the result."""
    worker, theirs = map(Channel, socket.socketpair())
    threading.Thread(target=host, args=[theirs], daemon=True).start()
    worker.receive(SessionReady)
    worker.send(StartTiming(time.monotonic()))
    Path(os.environ["ROBOT_SOCKET"]).chmod(0o666)
    with socket.create_server(CONTROL, family=socket.AF_UNIX) as control:
        os.write(ready, b"!")
        judging, _ = control.accept()
    worker.send(EndAttempt("exit"))
    worker.receive(AttemptEnded)
    worker.send(JudgeAttempt())
    Channel(judging).send(worker.receive(AttemptResult))


def start() -> None:
    """Start the simulator in the background, unless it is running, and return once it is ready."""
    if Path(CONTROL).exists():
        return
    # The libraries read these as a process starts. With them, a scene is the same as in any other run.
    if "--again" not in sys.argv:
        command = [sys.executable, str(HERE / "proctor.py"), "start", "--again"]
        os.execve(sys.executable, command, os.environ | arithmetic())
    heard, ready = os.pipe()
    if os.fork() == 0:
        os.setsid()
        log = os.open("simulator.log", os.O_WRONLY | os.O_CREAT)
        for stream in (0, 1, 2):
            os.dup2(log, stream)
        serve(ready)
        os._exit(0)
    os.close(ready)
    if not os.read(heard, 1):
        sys.exit(f"The simulator did not start:\n{Path('simulator.log').read_text()}")


def judge(folder: Path) -> None:
    """End the attempt, and write verdict.json and reward.txt in `folder`."""
    with socket.socket(socket.AF_UNIX) as control:
        control.connect(CONTROL)
        result = Channel(control).receive(AttemptResult)
    (folder / "verdict.json").write_text(json.dumps(_verdict(result), indent=2))
    if result.timing and not timing_due_to_host(result.timing.ticks, result.late, ()).kept:
        sys.exit("This machine could not keep the real-time clock, so there is no verdict.")
    (folder / "reward.txt").write_text(f"{int(result.judgement.met)}\n")


def _verdict(result: AttemptResult) -> dict[str, Any]:
    """Flatten a result. `stages` names the stages, and `standings` says how each stood."""
    fields = asdict(result)
    judgement, counts = fields.pop("judgement"), fields.pop("counts")
    standings = judgement.pop("stages")
    names = [standing.pop("name") for standing in standings]
    return {**judgement, **counts, **fields, "stages": names, "standings": standings}


if __name__ == "__main__":
    os.chdir(HERE)
    start() if sys.argv[1] == "start" else judge(Path(sys.argv[2]))
