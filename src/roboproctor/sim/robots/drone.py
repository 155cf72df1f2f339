"""A quadrotor with four lagging rotors, linear drag, and a flight controller.

A row holds roll and pitch in radians, the rate of turn, the vertical speed, and the motors' switch.
"""

import math
from typing import Any

import mujoco
import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.geometry import GRAVITY, polar
from roboproctor.sim.mujoco.scene import Scene
from roboproctor.sim.mujoco.scene_world import SceneWorld
from roboproctor.sim.mujoco.scenery import Camera
from roboproctor.sim.mujoco.sensors import add_imu
from roboproctor.sim.world import Column, Floats

MASS = 1.0
"""In kilograms."""
LEG_HEIGHT = 0.09
"""From its feet to its origin, in metres."""
DRAG = 0.35
"""In newtons per m/s."""
_INERTIA, _ARM_LENGTH = np.array([0.008, 0.008, 0.014]), 0.17
_MAX_THRUST, _TORQUE_PER_THRUST, _ROTOR_LAG = 6.5, 0.02, 0.025
_ROTORS = [(polar(_ARM_LENGTH, (index + 0.5) * math.pi / 2), (-1) ** index) for index in range(4)]
_MIXER = np.linalg.inv(
    np.array([(1, at[1], -at[0], _TORQUE_PER_THRUST * spin_sign) for at, spin_sign in _ROTORS]).T
)
_COLUMNS = (
    Column(
        "roll", "rad", -0.6, 0.6, "Bank angle; positive lowers its right side, and so moves it to its right."
    ),
    Column("pitch", "rad", -0.6, 0.6, "Positive lowers its nose, and so moves it ahead."),
    Column("turn", "rad/s", -2.0, 2.0, "Rate of turn; positive is anticlockwise seen from above."),
    Column("climb", "m/s", -2.0, 2.0, "Vertical speed."),
    Column("motors", "switch", 0.0, 1.0, "Over 0.5 runs the motors, and anything less stops them."),
)


class DroneWorld(SceneWorld):
    """The world of the drone, which senses its velocity and its altitude, and has an IMU.

    The tally "autopilot" holds whether the motors run, and the integral of the error in vertical speed.
    """

    hold_notes = (
        "It flies level at a constant height, and leaves the motors on or off. "
        "It does not brake: the drone drifts on until drag has slowed it."
    )
    practice_notes = (
        "`data.ctrl[:4]` are the rotors' thrusts in newtons. The flight controller is not in the copy: at "
        "each control step it wants an angular acceleration of 90 per radian of tilt error less 14 per "
        "rad/s, 6 per rad/s of error in the rate of turn, and a vertical one of 5 per m/s of error, plus 6 "
        "times that error's integral."
    )

    def apply(self, row: Floats) -> None:
        (roll, pitch, turn, climb, motors), memory = row, self.tally("autopilot")
        memory[0] = motors > 0.5
        axes, spin = self.data.body("drone").xmat.reshape(3, 3), self.imu("drone")["gyro"]
        level = rotations.from_rotvec((0, 0, self.heading("drone")))
        wanted = rotations.compose(
            rotations.compose(level, rotations.from_rotvec((0, pitch, 0))),
            rotations.from_rotvec((roll, 0, 0)),
        )
        error = rotations.rotvec_between(self.orientation("drone"), wanted) @ axes
        turning = np.append(90 * error[:2] - 14 * spin[:2], np.clip(6 * (turn - spin[2]), -4, 4))
        climb_error = climb - self.velocity("drone")[2]
        memory[1] = memory[0] * np.clip(memory[1] + 6 * climb_error / self.control_hz, -3, 5)
        lift = MASS * (GRAVITY + 5 * climb_error + memory[1]) / max(axes[2, 2], 0.5)
        self.data.ctrl[:4] = memory[0] * _MIXER @ np.append(lift, _INERTIA * turning)

    def hold(self) -> Floats:
        return np.array([0, 0, 0, 0, self.count("autopilot")])


class DroneScene(Scene):
    """A scene with the drone on the floor at the origin, with its motors off, in a hall.

    The hall runs from x = -4 to 10 and from y = -6 to 6. The cameras are "chase", "nose" and "belly".

    Attributes:
        drone: The body "drone", to fix things to.
        rest_seconds: For how long the scene is left to settle before step 0.
    """

    rest_seconds = 0.5

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.room((3, 0), (7, 6), 5)
        home = self.marker("home", (0, 0, 0), 0.35, colour="wall")
        for half in ((0.3, 0.012, 0.002), (0.012, 0.3, 0.002)):
            self.box(home, half, "slate", solid=False)
        self.drone = drone = self.free_body("drone", (0, 0, LEG_HEIGHT))
        drone.explicitinertial, drone.mass, drone.inertia, drone.ipos = True, MASS, _INERTIA, (0, 0, 0)
        self.box(drone, (0.07, 0.04, 0.022), "white")
        self.box(drone, (0.012, 0.02, 0.012), "black", (0.075, 0, 0), solid=False)
        for index, (at, spin_sign) in enumerate(_ROTORS):
            self.rod(drone, (0, 0, 0), at, 0.009, "black", solid=False)
            self.rod(drone, at - (0, 0, 0.01), at + (0, 0, 0.025), 0.016, "black", solid=False)
            self.rod(drone, at + (0, 0, 0.025), at + (0, 0, 0.03), 0.09, "orange" if at[0] > 0 else "sky")
            self.rod(drone, 0.6 * at, 0.9 * at - (0, 0, LEG_HEIGHT - 0.006), 0.006, "black", "capsule")
            drone.add_site(name=f"rotor{index}", pos=at, group=5)
            rotor = self.spec.add_actuator(
                target=f"rotor{index}",
                trntype=mujoco.mjtTrn.mjTRN_SITE,
                gear=(0, 0, 1, 0, 0, _TORQUE_PER_THRUST * spin_sign),
                ctrlrange=(0, _MAX_THRUST),
            )
            rotor.dyntype, rotor.dynprm[0] = mujoco.mjtDyn.mjDYN_FILTEREXACT, _ROTOR_LAG
        for axis in np.eye(6)[:3]:
            drag = self.spec.add_actuator(target="drone", trntype=mujoco.mjtTrn.mjTRN_JOINT, gear=axis)
            drag.biastype, drag.biasprm[2] = mujoco.mjtBias.mjBIAS_AFFINE, -DRAG
        self.tally("autopilot", 2)
        add_imu(self, "drone")
        self.add_sensor(
            "velocity", "Its velocity in the world frame, in metres a second.", lambda w: w.velocity("drone")
        )
        self.add_sensor(
            "altitude",
            "The height of its centre above the floor, in metres.",
            lambda w: w.position("drone")[2],
        )
        self.cameras = {
            "chase": Camera(
                "Goes along with the drone without turning, from -x and -y.",
                (-1.7, -0.9, 0.7),
                (0.6, 0, -0.25),
                62,
                "drone",
                follows=True,
            ),
            "nose": Camera("On its nose, looking ahead.", (0.09, 0, 0), (1, 0, 0), 90, "drone"),
            "belly": Camera(
                "Under its nose, looking down, with ahead at the top.",
                (0.05, 0, -0.025),
                (0.05, 0, -1),
                100,
                "drone",
                up=(1, 0, 0),
            ),
        }

    def make_world(self, model: mujoco.MjModel, data: mujoco.MjData, **common: Any) -> SceneWorld:
        notes = (
            f"The robot is a quadrotor of {MASS:g} kg, 42 cm square over its rotors, which stands at the "
            "origin facing +x with its motors off. Its x axis is ahead, y left and z up, and its feet are "
            f"{100 * LEG_HEIGHT:g} cm below its centre. Its flight controller holds the attitude and the "
            "vertical speed, but not the place. "
            f"Its drag is {DRAG} N per m/s. The floor is at z = 0, and its squares are 50 cm wide."
        )
        if self.rest_seconds:  # Or at step 0 its feet would bear no weight, and its accelerometer read 0.
            mujoco.mj_step(model, data, round(self.rest_seconds / model.opt.timestep))
        world = DroneWorld(model, data, robot="drone", columns=_COLUMNS, notes=notes, **common)
        world.mobile_bodies, world.senses = ["drone"], {}
        return world
