"""A scripted examinee, with no model. `run.py` makes one copy for each style."""

import time

import numpy as np
import robot

STYLE = "steady"
EYES = {"steady": 0.002, "noisy": 0.018, "slow": 0.009, "open-loop": 0.006}[STYLE]
"""Metres of noise added to what it sees. Where it may read the exact state, it does."""
OPEN, CLOSED, LOW, HIGH = -1, 1, 0.014, 0.2

r = robot.connect()
spec, chance = r.spec(), np.random.default_rng()
reaching = "reach" in spec["task"]


def seen(channel, below):
    view, found = r.observe(["left", "right"], depth=True, size=320), []
    for camera, image in view["images"].items():
        xyz = robot.points(view, camera)
        vivid = image[..., channel] > 3.0 * np.delete(image, channel, axis=2).max(axis=2) + 20
        found.append(
            xyz[vivid & (abs(xyz[..., 0]) < 0.4) & (abs(xyz[..., 1] - 0.7) < 0.28) & (xyz[..., 2] < below)]
        )
    points = np.concatenate(found)
    return np.percentile(points, [1, 99], axis=0).mean(axis=0) if len(points) else np.array([0, 0.7, 0])


def locate(noise):
    """The red cylinder and the green goal."""
    if "state" in spec["allowed"]:
        state = r.state()
        return state["bodies"].get("obj", {}).get("pos"), state["markers"]["target"]["pos"]
    return (seen(0, 0.06), seen(1, 0.4 if reaching else 0.02)) + chance.normal(0, noise, (2, 3))


def tip():
    return r.observe(cameras=[])["proprio"]["tip"]


def play(thing, goal):
    at, rows = tip(), []
    if reaching:
        stops = [((*at[:2], 0.25), OPEN), ((*goal[:2], 0.25), OPEN), (goal, OPEN)]
    else:
        heights = [(HIGH, OPEN), (LOW, OPEN), (LOW, CLOSED), (HIGH, CLOSED)]
        stops = [((*thing[:2], z), grip) for z, grip in heights] + [
            ((*goal[:2], z), g) for z, g in heights[::-1]
        ]
    for place, grip in stops:
        centimetres = 100 * (np.array(place) - at)
        steps = int(np.linalg.norm(centimetres) / 0.4) + 1
        rows += [[*centimetres / steps, grip]] * steps + [[0, 0, 0, grip]] * 30
        if STYLE == "open-loop":
            at = np.array(place)
        else:
            time.sleep(1.05 * (STYLE == "slow"))
            r.act(rows, wait=True)
            at, rows = tip(), []
    if rows:
        r.act(rows, wait=True)


def seems_done(goal):
    if "verdict" in spec["allowed"]:
        return r.verdict()
    return reaching or np.hypot(*np.subtract(locate(0)[0], goal)[:2]) < 0.03


for tries_left in reversed(range(3 if "resets" in spec["allowed"] else 1)):
    thing, goal = locate(EYES)
    play(thing, goal)
    done = STYLE == "open-loop" or seems_done(goal)
    if done or not tries_left:
        break
    r.reset()
r.finish(claim="done" if done else "failed")
