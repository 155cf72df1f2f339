"""A quadrotor of our own, with the flight controller that a pilot would fly it by."""

import math
from typing import Any

import mujoco
import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.mujoco.scenery import Camera
from roboproctor.sim.world import Column, Floats
from roboproctor.suites.arena.define import GRAVITY, polar
from roboproctor.suites.arena.live import LiveWorld
from roboproctor.suites.arena.scene import Scene

MASS, LEGS, DRAG = 1.0, 0.09, 0.35
"""Kilograms; metres from its feet to its origin; newtons per metre a second."""
_INERTIA, _ARM, _THRUST, _TWIST, _SPOOL = np.array([0.008, 0.008, 0.014]), 0.17, 6.5, 0.02, 0.025
_SECONDS_TO_REST = 0.5
_ROTORS = [(polar(_ARM, (index + 0.5) * math.pi / 2), (-1) ** index) for index in range(4)]
_MIXER = np.linalg.inv(np.array([(1, at[1], -at[0], _TWIST * way) for at, way in _ROTORS]).T)
_COLUMNS = (
    Column(
        "roll", "rad", -0.6, 0.6, "Bank angle; positive lowers its right side, and so moves it to its right."
    ),
    Column("pitch", "rad", -0.6, 0.6, "Positive lowers its nose, and so moves it ahead."),
    Column("turn", "rad/s", -2.0, 2.0, "Rate of turn; positive is anticlockwise seen from above."),
    Column("climb", "m/s", -2.0, 2.0, "Vertical speed."),
    Column("motors", "switch", 0.0, 1.0, "Over 0.5 runs the motors, and anything less stops them."),
)


class DroneWorld(LiveWorld):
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
        slow = climb - self.velocity("drone")[2]
        memory[1] = memory[0] * np.clip(memory[1] + 6 * slow / self.control_hz, -3, 5)
        lift = MASS * (GRAVITY + 5 * slow + memory[1]) / max(axes[2, 2], 0.5)
        self.data.ctrl[:4] = memory[0] * _MIXER @ np.append(lift, _INERTIA * turning)

    def hold(self) -> Floats:
        return np.array([0, 0, 0, 0, self.count("autopilot")])


class Hangar(Scene):
    """The drone stands at the origin with its motors off."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.room((3, 0), (7, 6), 5)
        home = self.mark("home", (0, 0, 0), 0.35, colour="wall")
        for half in ((0.3, 0.012, 0.002), (0.012, 0.3, 0.002)):
            self.box(home, half, "slate", solid=False)
        self.drone = drone = self.loose("drone", (0, 0, LEGS))
        drone.explicitinertial, drone.mass, drone.inertia, drone.ipos = True, MASS, _INERTIA, (0, 0, 0)
        self.box(drone, (0.07, 0.04, 0.022), "white")
        self.box(drone, (0.012, 0.02, 0.012), "black", (0.075, 0, 0), solid=False)
        for index, (at, way) in enumerate(_ROTORS):
            self.rod(drone, (0, 0, 0), at, 0.009, "black", solid=False)
            self.rod(drone, at - (0, 0, 0.01), at + (0, 0, 0.025), 0.016, "black", solid=False)
            self.rod(drone, at + (0, 0, 0.025), at + (0, 0, 0.03), 0.09, "orange" if at[0] > 0 else "sky")
            self.rod(drone, 0.6 * at, 0.9 * at - (0, 0, LEGS - 0.006), 0.006, "black", "capsule")
            drone.add_site(name=f"rotor{index}", pos=at, group=5)
            rotor = self.spec.add_actuator(
                target=f"rotor{index}",
                trntype=mujoco.mjtTrn.mjTRN_SITE,
                gear=(0, 0, 1, 0, 0, _TWIST * way),
                ctrlrange=(0, _THRUST),
            )
            rotor.dyntype, rotor.dynprm[0] = mujoco.mjtDyn.mjDYN_FILTEREXACT, _SPOOL
        for axis in np.eye(6)[:3]:
            drag = self.spec.add_actuator(target="drone", trntype=mujoco.mjtTrn.mjTRN_JOINT, gear=axis)
            drag.biastype, drag.biasprm[2] = mujoco.mjtBias.mjBIAS_AFFINE, -DRAG
        self.tally("autopilot", 2)
        self.inertial_unit("drone")
        self.feel(
            "velocity", "Its velocity in the world frame, in metres a second.", lambda w: w.velocity("drone")
        )
        self.feel(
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

    def _inhabit(self, model: mujoco.MjModel, data: mujoco.MjData, **common: Any) -> LiveWorld:
        notes = (
            f"The robot is a quadrotor of {MASS:g} kg, 42 cm square over its rotors, which stands at the "
            "origin facing +x with its motors off. Its x axis is ahead, y left and z up, and its feet are "
            f"{100 * LEGS:g} cm below its centre. Its flight controller holds the attitude and the vertical "
            "speed, but not the place. "
            f"Its drag is {DRAG} N per m/s. The floor is at z = 0, and its squares are 50 cm wide."
        )
        if self.version > 1:  # Or at step 0 its feet would bear no weight, and its accelerometer read 0.
            mujoco.mj_step(model, data, round(_SECONDS_TO_REST / model.opt.timestep))
        world = DroneWorld(model, data, robot="drone", columns=_COLUMNS, notes=notes, **common)
        world.roaming, world.senses = ["drone"], {}
        return world
