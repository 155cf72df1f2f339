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
from pathlib import Path

from roboproctor.client.robot import pack, receive
from roboproctor.exam.session.versions import arithmetic

HERE = Path(__file__).resolve().parent
CONTROL = "control.sock"


def host(channel: socket.socket) -> None:
    """The job that a worker does for `roboproctor run`."""
    try:
        from roboproctor.exam.worker import jobs
        from roboproctor.suites.suite import Suite

        scene = json.loads(Path("scene.json").read_text())
        name, place = scene.pop("suite"), scene.pop("place")
        suite = Suite(name, place and HERE / place) if name else Suite(str(HERE / place))
        path, practice = (Path(os.environ[name]) for name in ("ROBOT_SOCKET", "ROBOT_PRACTICE"))
        practice.mkdir(parents=True, exist_ok=True)
        practises = "practice" in scene["setting"] or scene["setting"].startswith("privileged")
        result = jobs.session(
            task := suite.tasks[scene.pop("task")],
            channel,
            **scene,
            path=str(path),
            folder=str(HERE),
            practice=str(practice) if practises else None,
            warm_cameras=True,
            packages=suite.recorded_packages,
        )
        channel.sendall(pack(result | {"stages": [stage.name for stage in task.stages]}))
    except Exception:
        traceback.print_exc()
        os._exit(1)


def serve(ready: int) -> None:
    ours, theirs = socket.socketpair()
    threading.Thread(target=host, args=[theirs], daemon=True).start()
    receive(ours)
    ours.sendall(pack({"begin": time.monotonic()}))
    Path(os.environ["ROBOT_SOCKET"]).chmod(0o666)
    with socket.create_server(CONTROL, family=socket.AF_UNIX) as control:
        os.write(ready, b"!")
        judge, _ = control.accept()
    ours.sendall(pack({"end": "exit"}) + pack({"judge": True}))
    while "met" not in (result := receive(ours)):
        pass
    judge.sendall(pack(result))


def start() -> None:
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
    from roboproctor.exam.session.clocks import Timing, hosts_share

    with socket.socket(socket.AF_UNIX) as control:
        control.connect(CONTROL)
        result = receive(control)
    (folder / "verdict.json").write_text(json.dumps(result, indent=2))
    if result["timing"] and not hosts_share(Timing(**result["timing"]).ticks, result["late"], ()).kept:
        sys.exit("This machine could not keep the real-time clock, so there is no verdict.")
    (folder / "reward.txt").write_text(f"{int(result['met'])}\n")


if __name__ == "__main__":
    os.chdir(HERE)
    start() if sys.argv[1] == "start" else judge(Path(sys.argv[2]))
