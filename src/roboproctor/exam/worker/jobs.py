"""What a worker can be asked to do. Each job gets a task and its channel, and returns its last message."""

import math
import os
import platform
import resource
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from importlib import metadata
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from roboproctor.client import robot
from roboproctor.client.robot import Message, pack, receive
from roboproctor.exam.session import noise
from roboproctor.exam.session.server import Server
from roboproctor.exam.session.session import Session
from roboproctor.exam.session.settings import Setting
from roboproctor.exam.session.timeline import Timeline
from roboproctor.exam.worker.perturbations import Perturber
from roboproctor.exam.worker.rollouts import RolloutRunner
from roboproctor.exam.worker.stepping import Stepper
from roboproctor.sim.readings import Reading
from roboproctor.sim.task import Task

ACTIONS, TRACK, CALLS = "actions.npy", "track.npz", "calls.jsonl"


def session(
    task: Task,
    channel: socket.socket,
    *,
    seed: int,
    setting: str,
    slowdown: float,
    path: str,
    folder: str,
    practice: str | None,
    warm_cameras: bool,
    packages: list[str],
) -> Message:
    """Host one attempt: serve the examinee at `path`, judge when told to, and write the logs in `folder`.

    On the channel: we send the facts for the brief; the runner says "begin"; we say "ended" if the
    attempt ends here; the runner says "end", stops the agent, and says "judge".
    """
    timeline = Timeline(task, seed)
    sending = threading.Lock()

    def tell(message: Message) -> None:
        with sending:
            channel.sendall(pack(message))

    hosted = Session(timeline, Setting.parse(setting), slowdown, lambda cause: tell({"ended": cause}))
    if hosted.setting.realtime:
        sys.setswitchinterval(0.0005)  # The default lets one busy thread hold up a tick for 5 ms at a time.
        if warm_cameras:
            hosted.warm_cameras()
    server = Server(hosted, Path(path), Path(folder, CALLS).open("w"))  # noqa: SIM115
    world = timeline.world
    tell(
        {
            "pid": os.getpid(),
            "spec": hosted.spec(),
            "notes": world.notes,
            "hold_notes": world.hold_notes,
            "cameras": dict(world.cameras),
            "noise_notes": noise.notes(world),
            "state_notes": world.state_notes,
            "practice_notes": world.export(Path(practice)) if practice else None,
        }
    )
    server.start_timing(receive(channel)["begin"])
    hosted.end(receive(channel)["end"])
    receive(channel)

    server.close_log()
    if hosted.fault:
        raise hosted.fault
    steps = hosted.settle()
    rows, poses = timeline.path()
    np.save(Path(folder, ACTIONS), rows)
    np.savez_compressed(Path(folder, TRACK), poses=poses)
    timing = hosted.clock.timing
    return {
        **_judgement(timeline),
        **hosted.counts,
        "steps": steps,
        "control_hz": world.control_hz,
        "claim": hosted.claim,
        "calls": server.calls,
        "refusals": server.refusals,
        "timing": asdict(timing) if timing else None,
        "late": list(hosted.clock.late),
        "blocked": list(hosted.clock.blocked),
        "clock_started": hosted.clock.started,
        "worker_peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10,
        "versions": {"python": platform.python_version()}
        | {name: metadata.version(name) for name in packages},
    }


def reference(task: Task, channel: socket.socket, *, path: str, seed: int) -> Message:
    """Play the task's reference solution, as an examinee of another worker."""
    channel.sendall(pack({"pid": os.getpid()}))
    try:
        with suppress(robot.Ended), robot.connect(path) as examinee:
            task.solve(examinee, seed)
            examinee.finish(claim="done")
    except Exception:  # Like any agent's crash, it is shown, and the world is judged as it stands.
        traceback.print_exc()
        return {"code": 1}
    return {"code": 0}


def replay(
    task: Task, channel: socket.socket, *, seed: int, folder: str, steps: int, exam_version: int
) -> Message:
    """Play a stored action log from the start of its scene, and compare the track.

    The attempt ended after `steps` rows, and the rest were played while the world settled.
    """
    timeline = Timeline(task, seed, exam_version)
    world, lawful = timeline.world, True
    low, high = np.array([(column.low, column.high) for column in world.columns]).T
    for row in np.load(Path(folder, ACTIONS)):
        settling = timeline.step >= steps
        if settling or not ((low <= row) & (row <= high)).all():
            lawful &= np.array_equal(row, world.hold())
        timeline.advance(row, settling)
    same_track = timeline.path()[1].tobytes() == np.load(Path(folder, TRACK))["poses"].tobytes()
    return {
        **_judgement(timeline),
        "same_track": same_track,
        "lawful": lawful,
        "control_hz": world.control_hz,
    }


def film(
    task: Task,
    channel: socket.socket,
    *,
    seed: int,
    folder: str,
    camera: str | None,
    size: int,
    fps: int,
    steps: list[int] | None,
) -> Message:
    """Send a stored track as pictures: at `steps`, or else `fps` to the second and up to its last pose."""
    world = task.scene(seed)
    camera = camera or next(iter(world.cameras), "")
    if camera not in world.cameras:
        return {"cameras": list(world.cameras)}
    poses = np.load(Path(folder, TRACK))["poses"].astype(np.float64)
    count = max(2, round(len(poses) / world.control_hz * fps))
    for index in steps or np.linspace(0, len(poses) - 1, count).round().astype(int):
        channel.sendall(pack({"frame": world.render(poses[index], camera, size, size, False).rgb}))
    return {}


def demonstrate(
    task: Task, channel: socket.socket, *, seed: int, folder: str, cameras: list[str], size: int
) -> Message:
    """Play a stored action log.

    Send what was felt before each row, and then each camera's picture of that.
    """
    # Nothing is judged, and today's checks might not fit the scene of an earlier version.
    unchecked = replace(task, stages=[replace(task.stages[0], check=lambda _: False, target=None)], rules=())
    timeline, rows = Timeline(unchecked, seed), np.load(Path(folder, ACTIONS))
    world, felt, poses = timeline.world, [], []
    for row in rows:
        felt.append(np.hstack([np.ravel(value) for value in world.proprio().values()]))
        poses.append(timeline.last_pose)
        timeline.advance(row)
    senses = [f"{name}.{at}" for name, value in world.proprio().items() for at in range(np.size(value))]
    cameras = list(dict.fromkeys(cameras)) or list(world.cameras)[:1]
    about = {"known": list(world.cameras), "cameras": cameras, "fps": round(world.control_hz)}
    names = {"action": [column.name for column in world.columns], "observation.state": senses}
    found = {"actions": rows, "states": np.array(felt, float), "names": names, "digest": timeline.digest()}
    channel.sendall(pack(about | found))
    for camera in (name for name in cameras if name in world.cameras):
        for pose in poses:
            channel.sendall(pack({"frame": world.render(pose, camera, size, size, False).rgb}))
    return {}


def probe(task: Task, channel: socket.socket, *, seed: int, size: int, frames: int) -> Message:
    """Send each disturbed episode of a scene: what happened, its distinct pictures, and their order.

    On the channel: we say which cameras there are, and the runner says which to use.
    """
    studio = RolloutRunner(task, seed)
    channel.sendall(pack({"cameras": list(studio.world.cameras)}))
    cameras, spoiler = receive(channel)["cameras"], Perturber(studio, seed)
    for disturbance, kind, label, take in spoiler.episodes() if spoiler.usable else ():
        # All are equally long: once a world has been judged, its last picture stands.
        steps = np.linspace(0, spoiler.steps, frames).round().astype(int).clip(max=len(take.poses) - 1)
        distinct, order = np.unique(steps, return_inverse=True)
        facts: Message = {
            "disturbance": disturbance,
            "kind": kind,
            "label": label,
            "failed_stage": take.failed_stage,
        }
        facts["progress"] = [round(take.progress[step], 4) for step in steps]
        pictures = {
            camera: np.array(
                [studio.world.render(take.poses[s], camera, size, size, False).rgb for s in distinct]
            )
            for camera in cameras
        }
        channel.sendall(pack({"facts": facts, "pictures": pictures, "order": order}))
    return {}


def environment(task: Task, channel: socket.socket, *, seed: int, **terms: Any) -> NoReturn:
    """Answer each message with the `Stepper` method that it names, until the worker is killed."""
    stepper = Stepper(Timeline(task, seed), **terms)
    while True:
        order = receive(channel)
        channel.sendall(pack(getattr(stepper, order.pop("verb"))(**order)))


def _stored(reading: Reading) -> Message:
    """The fields of a `ReadingRecord`. JSON has no infinity."""
    value = reading.value if math.isfinite(reading.value) else None
    return reading._asdict() | {"value": value, "limit": float(reading.limit), "met": reading.met}


def _judgement(timeline: Timeline) -> Message:
    return {
        "met": timeline.met,
        "diverged": timeline.diverged,
        "broken_rule": timeline.broken_rule,
        "measures": timeline.measures(),
        "standings": [
            {
                "first_step": standing.first_step,
                "step": standing.step,
                "touched": standing.touched,
                "read_at": read[0] if read else None,
                "readings": list(map(_stored, read[1])) if read else [],
            }
            for standing, read in zip(timeline.progress, timeline.readings(), strict=True)
        ],
        "scene": timeline.scene,
        "digest": timeline.digest(),
    }


JOBS: dict[str, Callable[..., Message]] = {
    job.__name__: job for job in (session, reference, replay, film, demonstrate, probe, environment)
}
