"""Closed loops on cameras alone, for three of the arena's dynamic tasks. They work on either clock.

    roboproctor run arena/catch-ball arena/conveyor-pick arena/balance-ball \
        -a examples/reflexes.py --setting standard,realtime -o runs/reflexes

Set THINKING to 1 to see what a second's thought between actions costs in real time.
"""

import time

import numpy as np
import robot

THINKING = 0.0
GRAVITY = np.array([0, 0, -9.81])

r = robot.connect()
home = r.kinematics()


def look(camera, size=360):
    """Return the time, and for each colour the points of the world that have it, (n, 3)."""
    seen = r.observe([camera], depth=True, size=size)
    red, green, blue = np.moveaxis(seen["images"][camera].astype(int), -1, 0)
    masks = {
        "orange": (red > 1.7 * green) & (green > 3 * blue + 15),
        "red": red > 4 * green + 20,
        "green": green > 2 * np.maximum(red, blue) + 10,
    }
    points = robot.points(seen, camera)
    return seen["time"], {colour: points[mask] for colour, mask in masks.items()}


def go(position, quaternion=home["quaternion"], grip=(), steps=2):
    """Send the tip to a pose over `steps` steps, with the gripper's opening in `grip` if there is one."""
    held = r.spec()["action"]["hold"]
    joints = r.kinematics(held[:6], position=position, quaternion=quaternion)["joints"]
    r.act(np.linspace(held, [*joints, *grip], steps + 1)[1:], wait=True)
    time.sleep(THINKING)


def catch_ball():
    """Fit a parabola to the sightings so far, and hold the cup under it."""
    mouth, sightings = home["position"][2] + 0.08, []
    go(home["position"], steps=105)
    while (seen := look("room", 420))[0] < 4.3:
        now, ball, goal = seen[0], seen[1]["orange"], None
        if len(ball) and ball[:, 2].mean() > 0.45:
            sightings.append((now, ball.mean(axis=0) + (0, 0.015, 0)))  # Its centre is behind its face.
        if len(sightings) > 1:
            times, places = map(np.array, zip(*sightings, strict=True))
            times = times - times[0]
            velocity, start = np.polyfit(times, places - np.outer(times**2 / 2, GRAVITY), 1)
            flight = np.roots([GRAVITY[2] / 2, velocity[2], start[2] - mouth]).real.max()
            if now - sightings[0][0] > flight - 0.1:
                break
            goal = [*(start + flight * velocity)[:2], home["position"][2]]
        go(home["position"] if goal is None else goal, steps=2 if sightings else 4)
    r.act([r.spec()["action"]["hold"]] * 40, wait=True)


def conveyor_pick():
    """Time the part as it comes, ride along above it, and close the fingers on the way."""
    tray = look("top", 480)[1]["green"]
    tray, sightings = (tray.min(axis=0) + tray.max(axis=0)) / 2, []
    go(home["position"], grip=[1])
    while len(sightings) < 4 or sightings[-1][1][1] > 0.33:
        now, points = look("side", 420)
        if len(part := points["red"]):
            top = part[part[:, 2] > part[:, 2].max() - 0.004]
            sightings.append((now, top.mean(axis=0) - (0, 0, 0.016)))
        go(home["position"], grip=[1], steps=5)
    velocity, start = np.polyfit(*zip(*sightings, strict=True), 1)
    for above, grip, steps in ((0.1, 1, 40), (0, 1, 25), (0, 0, 10), (0, 0, 5), (0.15, 0, 20)):
        then = r.spec()["time"] + steps / 50 + 0.07
        go([sightings[-1][1][0], (start + then * velocity)[1], start[2] + above], grip=[grip], steps=steps)
    for height, grip in ((0.22, 0), (0.05, 0), (0.05, 1), (0.2, 1)):
        go([*tray[:2], height], grip=[grip], steps=40)


def balance_ball():
    """Tilt the plate against the ball's distance from the spot, and its speed."""
    then, points = look("top")
    spot, was = points["green"].mean(axis=0), points["orange"].mean(axis=0)
    go(home["position"], steps=100)
    while (seen := look("top", 240))[0] < 12 and len(ball := seen[1]["orange"]):
        now, at = seen[0], ball.mean(axis=0)
        x, y, _ = np.clip(0.6 * (spot - at) - 0.5 * (at - was) / (now - then), -0.2, 0.2)
        go(home["position"], [1, -y / 2, x / 2, 0])
        then, was = now, at


SKILLS = {
    "arena/catch-ball": catch_ball,
    "arena/conveyor-pick": conveyor_pick,
    "arena/balance-ball": balance_ball,
}
SKILLS[r.spec()["task"]]()
r.finish(claim="done")
