"""A Gymnasium environment of your own, as a suite. Install this package, then: roboproctor check tilt"""

import numpy as np

from roboproctor import Column, Rehearsal, Stage, Task


def scene(seed):
    # Imported here, since listing tasks must work without the suite's own packages.
    from roboproctor import GymnasiumWorld
    from tilt_suite.environment import TiltEnv

    return GymnasiumWorld(
        TiltEnv(),
        seed,
        robot="plate",
        columns=[
            Column(
                "roll", "0.02 rad", -1, 1, "Added to the tilt about x. A positive tilt lowers the -y edge."
            ),
            Column(
                "pitch", "0.02 rad", -1, 1, "Added to the tilt about y. A positive tilt lowers the +x edge."
            ),
        ],
        cameras={"top": "Fixed, looking straight down: +x is right in the picture and +y is up."},
        notes="A square plate, 40 cm wide and with no rim, tilts about its centre by up to 0.2 rad each way.",
        attributes=["tilt"],
    )


def centred(world):
    near = np.hypot(*world.position("ball")[:2]) < 0.03
    return near and world.touches("ball") and world.speed("ball") < 0.02


def steer(world):
    for _ in range(150):
        x, y = 0.8 * world.position("ball")[:2] + 0.6 * world.data.joint("ball").qvel[:2]
        yield (np.array([y, -x]) - world.env.tilt) / 0.02
    yield -world.env.tilt / 0.02


TASKS = [
    Task(
        id="tilt/centre",
        robot="Plate",
        embodiment="arm",
        instruction="Tilt the plate so that the red ball comes to rest on the green disc.",
        stages=[
            Stage(
                "centre",
                "The ball lies on the plate, within 3 cm of its centre, and moves slower than 2 cm/s.",
                centred,
                category="dynamic",
                target="ball",
            )
        ],
        scene=scene,
        reference=Rehearsal(steer),
        horizon=60,
    )
]
