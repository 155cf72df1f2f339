"""A model car with sprung wheels, Ackermann steering and rear-wheel drive.

A row holds the speed in m/s and the steering angle in radians. `sim.control.car` has its dimensions.
"""

import math
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from roboproctor.sim.control.car import (
    AXLE_TO_MIDDLE,
    HALF_SIZE,
    HITCH_OFFSET,
    MAX_STEERING,
    TOP_SPEED,
    TRAILER_LENGTH,
    WHEELBASE,
)
from roboproctor.sim.mujoco.scene import Scene
from roboproctor.sim.mujoco.scene_world import SceneWorld
from roboproctor.sim.mujoco.scenery import Camera
from roboproctor.sim.mujoco.sensors import add_imu
from roboproctor.sim.mujoco.shapes import Body
from roboproctor.sim.world import Column, Floats

_WHEEL_RADIUS, _HALF_TRACK = 0.07, 0.15
_COLUMNS = (
    Column("speed", "m/s", -1.5, TOP_SPEED, "Of the rear wheels; negative is backwards, and 0 brakes."),
    Column("steering", "rad", -MAX_STEERING, MAX_STEERING, "Of the front wheels; positive is to the left."),
)


class CarWorld(SceneWorld):
    """The world of the car, which senses its speed and its steering angle, and has an IMU."""

    hold_notes = "It keeps the steering and brakes, so a moving car rolls on a little before it stands."
    practice_notes = (
        f"With k = tan(steering) / {WHEELBASE} and y = {_HALF_TRACK} on the left or -{_HALF_TRACK} on the "
        "right, a row sets the actuators `car_steer_left` and `car_steer_right` to "
        f"atan({WHEELBASE} k / (1 - k y)), and `car_rear_left` and `car_rear_right` to "
        f"speed (1 - k y) / {_WHEEL_RADIUS}."
    )

    def drive(self, car: str, speed: float, steering: float) -> None:
        """Set the named car's speed, in m/s, and its steering angle. A hook drives a rival with it."""
        curvature = math.tan(steering) / WHEELBASE
        for side, y in (("left", _HALF_TRACK), ("right", -_HALF_TRACK)):
            self.data.actuator(f"{car}_steer_{side}").ctrl = math.atan(
                WHEELBASE * curvature / (1 - curvature * y)
            )
            self.data.actuator(f"{car}_rear_{side}").ctrl = speed * (1 - curvature * y) / _WHEEL_RADIUS

    def apply(self, row: Floats) -> None:
        self.tally("steering")[0] = row[1]
        self.drive("car", *row)

    def hold(self) -> Floats:
        return np.array([0, self.count("steering")])


def _steering(world: CarWorld) -> float:
    """Return the steering angle of an imagined wheel midway between the front two."""
    left = math.tan(world.joint("car_steer_left")) / WHEELBASE
    return math.atan(WHEELBASE * left / (1 + left * _HALF_TRACK))


class CarScene(Scene):
    """A scene with the car at the origin, facing +x, on an open floor at z = 0.

    The car is the body "car", whose origin is the middle of its rear axle. The cameras are "chase", "bonnet"
    and "rear".

    Attributes:
        rest_seconds: For how long the scene is left to settle before step 0.
    """

    rest_seconds = 0.5

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.spec.option.cone, self.spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 5
        self._own_car = self.add_car("car", (0, 0), "blue")
        self.tally("steering")
        add_imu(self, "car")
        rear = ("car_rear_left", "car_rear_right")
        self.add_sensor(
            "speed",
            "The mean speed of its rear wheels, in metres a second.",
            lambda w: _WHEEL_RADIUS * np.mean([w.data.joint(joint).qvel for joint in rear]),
        )
        self.add_sensor("steering", "Its steering angle, in radians.", _steering)
        self.cameras = {
            "chase": Camera(
                "Goes along with the car without turning, from -x and above.",
                (-1.6, -0.7, 1.4),
                (0.8, 0, 0),
                55,
                "car",
                follows=True,
            ),
            "bonnet": Camera("On its roof, looking ahead.", (0.3, 0, 0.2), (1.3, 0, 0.0), 85, "car"),
            "rear": Camera(
                "On a mast at its tail, looking back and down.", (-0.1, 0, 0.3), (-1.1, 0, -0.25), 95, "car"
            ),
        }

    def bodywork(self, body: Body, colour: str, **rest: Any) -> None:
        """Add a car's bodywork to a body whose origin is the middle of the rear axle."""
        self.box(body, (*HALF_SIZE, 0.04), colour, (AXLE_TO_MIDDLE, 0, 0.02), **rest)
        self.box(
            body, (0.16, HALF_SIZE[1] - 0.03, 0.035), "black", (AXLE_TO_MIDDLE - 0.04, 0, 0.095), solid=False
        )
        self.box(
            body, (0.15, HALF_SIZE[1] - 0.027, 0.006), colour, (AXLE_TO_MIDDLE - 0.045, 0, 0.135), solid=False
        )
        for end, lamp in ((1, "white"), (-1, "red")):
            for side in (-1, 1):
                self.box(
                    body,
                    (0.004, 0.03, 0.012),
                    lamp,
                    (AXLE_TO_MIDDLE + end * HALF_SIZE[0], side * 0.12, 0.035),
                    solid=False,
                )

    def _tyre(self, body: Body, at: ArrayLike = (0, 0, 0)) -> None:
        self.shape(body, "cylinder", (_WHEEL_RADIUS, 0.03), "black", at, (math.pi / 2, 0, 0), solid=False)
        self.shape(body, "box", (0.035, 0.032, 0.035), "steel", at, solid=False)

    def _wheel(self, name: str, at: ArrayLike, on: Body) -> None:
        wheel = self.body(name, at, on=on)
        self.joint(wheel, "slide", (0, 0, 1), f"{name}_spring", stiffness=2500, damping=90, springref=-0.007)
        self.joint(wheel, "hinge", (0, 1, 0), armature=0.002, damping=0.0005)
        self._tyre(wheel)
        self.shape(wheel, "sphere", _WHEEL_RADIUS, None, mass=0.3, friction=(0.9, 0, 0), contype=0)

    def parked_car(self, name: str, at: tuple[float, float], yaw: float, colour: str) -> None:
        """Add a car that cannot move, with the middle of its rear axle above `at`."""
        body = self.body(name, (*at, _WHEEL_RADIUS), yaw)
        self.bodywork(body, colour)
        for x in (0, WHEELBASE):
            for y in (-_HALF_TRACK, _HALF_TRACK):
                self._tyre(body, (x, y, 0))

    def add_car(self, name: str, at: tuple[float, float], colour: str) -> Body:
        """Add a car that faces +x, for a hook to drive with `world.drive`, and return its body."""
        car = self.free_body(name, (*at, _WHEEL_RADIUS))
        self.bodywork(car, colour, mass=7)
        for side, y in (("left", _HALF_TRACK), ("right", -_HALF_TRACK)):
            knuckle = self.body(f"{name}_steer_{side}", (WHEELBASE, y, 0), on=car)
            self.joint(knuckle, "hinge", (0, 0, 1), armature=0.01, damping=1)
            self.shape(knuckle, "sphere", 0.02, None, mass=0.1, contype=0, conaffinity=0)
            self._wheel(f"{name}_front_{side}", (0, 0, 0), knuckle)
            self._wheel(f"{name}_rear_{side}", (0, y, 0), car)
            self.spec.add_exclude(bodyname1=name, bodyname2=f"{name}_front_{side}")
            steer = self.spec.add_actuator(
                name=knuckle.name, target=knuckle.name, trntype=mujoco.mjtTrn.mjTRN_JOINT, forcerange=(-4, 4)
            )
            steer.set_to_position(kp=20)
            self.motor(f"{name}_rear_{side}", 0, 0.3)
            self.spec.actuator(f"{name}_rear_{side}").forcerange = (-1.0, 1.0)
        return car

    def add_trailer(self, angle: float) -> None:
        """Hitch a trailer to the car, at `angle` radians to it, and add the sense `hitch`.

        The origin of the body "trailer" is the middle of its axle.
        """
        drawbar = self.body("drawbar", (-HITCH_OFFSET, 0, 0), angle, on=self._own_car)
        for name, axis in (("hitch", (0, 0, 1)), ("hitch_pitch", (0, 1, 0)), ("hitch_roll", (1, 0, 0))):
            self.joint(
                drawbar, "hinge", axis, name, armature=0.002, damping=0.01, ref=angle * (name == "hitch")
            )
        self.rod(drawbar, (0.05, 0, 0), (-TRAILER_LENGTH, 0, 0), 0.012, "steel", mass=0.3)
        trailer = self.body("trailer", (-TRAILER_LENGTH, 0, 0), on=drawbar)
        self.box(trailer, (0.27, HALF_SIZE[1], 0.06), "orange", (0.03, 0, 0.05), mass=2.5)
        for side, y in (("left", _HALF_TRACK), ("right", -_HALF_TRACK)):
            self._wheel(f"trailer_{side}", (0, y, 0), trailer)
        self.add_sensor(
            "hitch", "The trailer's heading less the car's, in radians.", lambda w: w.joint("hitch")
        )
        self.notes.append(
            f"The hitch is {100 * HITCH_OFFSET:g} cm behind the rear axle, and the trailer's axle "
            f"{100 * TRAILER_LENGTH:g} cm behind that."
        )

    def make_world(self, model: mujoco.MjModel, data: mujoco.MjData, **common: Any) -> SceneWorld:
        notes = (
            f"The robot is the blue car, of 8.4 kg, {200 * HALF_SIZE[0]:g} cm long and "
            f"{200 * HALF_SIZE[1]:g} cm wide, with a wheelbase of {100 * WHEELBASE:g} cm. It faces +x, with "
            f"the middle of its rear axle above the origin; its own middle is {100 * AXLE_TO_MIDDLE:g} cm "
            "ahead of that. It gains or loses speed at up to about 3 m/s², and skids in a fast turn. The "
            "floor is at z = 0, and its squares are 50 cm wide."
        )
        if self.rest_seconds:  # Or at step 0 it would still be sinking onto its springs.
            mujoco.mj_step(model, data, round(self.rest_seconds / model.opt.timestep))
        world = CarWorld(model, data, robot="car", columns=_COLUMNS, notes=notes, **common)
        world.mobile_bodies, world.senses = ["car", *["trailer"] * bool(self.spec.body("trailer"))], {}
        return world
