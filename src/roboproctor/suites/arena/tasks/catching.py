"""Catching and balancing a ball, with a cup or a plate on an arm."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.camera import Camera
from roboproctor.sim.conditions import contact, event, in_box, inside, never_touches, state
from roboproctor.sim.control.arm import SERVO_LEAD, ArmController
from roboproctor.sim.control.planner import best_of
from roboproctor.sim.control.rows import Rows, wait
from roboproctor.sim.geometry import GRAVITY, polar
from roboproctor.sim.readings import Measured, Reading, holds, over, under
from roboproctor.sim.robots import UR5E
from roboproctor.sim.stages import REST_SPEED, cm
from roboproctor.sim.world import Floats

if TYPE_CHECKING:
    from roboproctor.sim.robots.ur5e import ArmScene

RADIUS, MASS = 0.022, 0.04
CUP_RADIUS, CUP_HEIGHT = 0.06, 0.11
UPRIGHT = (1, 0, 0, 0)
_CART = (0.075, 0.075)
_DROPPED = never_touches("dropped", "The ball touches the table or the floor.", "ball", "table", "floor")


def _cup_and_launcher(scene: "ArmScene", start: tuple[float, ...], landing: tuple[float, ...]) -> None:
    """Add an arm with a cup, and a launcher whose ball comes down through about `landing`."""
    scene.spec.option.timestep = 0.002
    cup = scene.level_tool(
        "cup", 0.2, CUP_RADIUS, start, "The tip is the middle of the underside of the cup."
    )
    scene.cup(cup, CUP_RADIUS, CUP_HEIGHT, "blue", 0.01, 0.025, density=300)
    muzzle = np.array([scene.uniform(2.0, 2.3), scene.uniform(-0.4, 0.4), 0.2])
    launcher = scene.body("launcher", muzzle - (0, 0, RADIUS))
    scene.rod(launcher, (0, 0, -0.18), (0, 0, 0), 0.055, "slate")
    scene.rod(launcher, (0, 0, scene.floor - 0.18), (0, 0, -0.18), 0.02, "steel")
    scene.rod(launcher, (0, 0, scene.floor - 0.18), (0, 0, scene.floor - 0.15), 0.2, "slate")
    scene.ball("ball", muzzle, RADIUS, MASS, "orange")
    flight = scene.uniform(0.95, 1.1)
    velocity = (landing - muzzle) / flight + (0, 0, GRAVITY * (flight / 2 + 0.01))
    scene.impulse("ball", scene.uniform(2.2, 3.0), MASS * velocity)
    scene.cameras["room"] = Camera(
        "Fixed, on the -y side, seeing the whole flight: +x is right.", (1.25, -2.3, 1.0), (1.1, 0, 0.6), 58
    )
    scene.notes.append(
        f"The arm carries a cup, {200 * CUP_RADIUS:g} cm wide inside and {100 * CUP_HEIGHT:g} cm tall. "
        f"Between 2 and 3 s after the start, the launcher lobs the orange ball, {200 * RADIUS:g} cm wide, "
        "which is in the air for about a second. There is one ball, and no drag."
    )


@Measured
def _in_cup(world: Any) -> Iterator[Reading]:
    x, y, z = world.position_in("cup", "ball")
    yield under("the ball's distance from the cup's axis", math.hypot(x, y), CUP_RADIUS)
    yield under("the ball's height above the cup's underside", z, CUP_HEIGHT)
    yield over("the ball's height above the cup's underside", z, 0)


@Measured
def _intercepted(world: Any) -> Iterator[Reading]:
    distance = math.dist(world.position_in("cup", "ball"), (0, 0, CUP_HEIGHT))
    yield contact(world, "ball", "cup") or under("the ball's distance from the cup's mouth", distance, 0.12)


@Measured
def _caught_in_flight(world: Any) -> Iterator[Reading]:
    yield holds("the ball has not touched the channel, the plate or the cart", not world.count("landed"))
    yield from _in_cup.read(world)


@Measured
def _poured(world: Any) -> Iterator[Reading]:
    x, _, z = world.position_in("channel", "ball")
    yield contact(world, "ball", "channel")
    yield over("the ball's height above the channel's side", z - abs(x), 0)
    yield holds("the ball is outside the cup", not _in_cup(world))


@Measured
def _rebounded(world: Any) -> Iterator[Reading]:
    yield holds("the ball has left the channel by itself", world.count("rolling"))
    yield contact(world, "ball", "plate")


@Measured
def _delivered(world: Any) -> Iterator[Reading]:
    yield from inside(world, "the ball", "ball", "cart", _CART, 0.09)
    yield holds("the robot does not touch the ball", not world.touches("ball"))


def _landing_point(world: Any, height: float) -> Floats:
    """Return the point at which the flying ball will fall through `height`."""
    at, velocity = world.position("ball"), world.velocity("ball")
    seconds = (velocity[2] + math.sqrt(max(0, velocity[2] ** 2 + 2 * GRAVITY * (at[2] - height)))) / GRAVITY
    return np.append((at + velocity * seconds)[:2], height)


def _catch(world: Any) -> Rows:
    arm = ArmController(world)
    yield from wait(world, 4, lambda w: w.moved("ball")[2] > 0.2)
    mouth = (0, 0, 0.08)
    spot = _landing_point(world, arm.pose()[0][2] + mouth[2]) - mouth
    yield from arm.track(lambda: spot, None, 0.6)
    yield from wait(world, 1.0)


def _catch_scene(scene: "ArmScene") -> None:
    scene.workbench()
    landing = (scene.uniform(0.6, 0.85), scene.sign() * scene.uniform(0.14, 0.32), 0.4)
    scene.fixed_cameras((0.6, 0, 0.3), 1.5)
    _cup_and_launcher(scene, (0.7, 0, 0.3), landing)
    scene.cameras = {"room": scene.cameras["room"]} | scene.cameras


def _relay_scene(scene: "ArmScene") -> None:
    scene.workbench(1.0, 1.0)
    scene.fixed_cameras((0.5, -0.1, 0.3), 1.75)
    if scene.version == 1:
        landing_x, landing_y, channel_x = (0.62, 0.8), (-0.35, -0.1), (0.66, 0.74)
    else:
        landing_x, landing_y, channel_x = (0.53, 0.8), (-0.45, -0.05), (0.6, 0.76)
    _cup_and_launcher(scene, (0.66, 0.15, 0.55), (scene.uniform(*landing_x), scene.uniform(*landing_y), 0.65))
    x, end, slope = scene.uniform(*channel_x), scene.uniform(0.06, 0.14), scene.uniform(0.075, 0.095)
    channel = scene.body("channel", (x, end, 0.45), quat=rotations.from_rotvec((slope, 0, 0)))
    for side in (-1, 1):  # A V, with its point along the body's y axis.
        lean = side * math.pi / 4
        scene.box(
            channel,
            (0.04, 0.27, 0.004),
            "yellow",
            (side * 0.028, 0.27, 0.028),
            (0, -lean, 0),
            friction=(0.8, 0, 0),
            priority=1,
        )
    scene.box(channel, (0.06, 0.004, 0.035), "yellow", (0, 0.54, 0.03))
    for y, height in ((0.1, 0.44), (0.45, 0.47)):
        scene.rod(scene.body(f"leg{y}", (x, end + y, 0)), (0, 0, 0), (0, 0, height + 0.01), 0.008, "steel")
    plate = scene.body("plate", (x, end - 0.22, 0))
    scene.block(plate, (0.08, 0.11, 0.015), "purple", solref=(-40000, -14), priority=1, condim=1)
    _circling_cart(scene, (scene.uniform(0.01, 0.08), -scene.uniform(0.66, 0.76)))
    scene.latch(
        "landed", lambda w: any(w.in_contact("ball", on) for on in ("channel", "plate", "cart")), since=2
    )
    scene.switch("rolling", lambda w: w.in_contact("ball", "channel"), lambda w: w.touches("ball"), since=2)
    scene.notes.append(
        "The yellow channel slopes down towards -y. A ball that leaves it falls on the purple plate, and "
        "rebounds to most of its height. The green cart circles all the time."
    )


def _circling_cart(scene: "ArmScene", middle: tuple[float, float]) -> None:
    track = scene.marker("track", (*middle, 0), 0.2, colour="slate")
    scene.rod(track, (0, 0, 0), (0, 0, 0.003), 0.1, "wood", solid=False)
    crank = scene.body("crank", yaw=scene.uniform(0, math.tau), on=track)
    scene.joint(crank, "hinge", (0, 0, 1), armature=1)
    scene.motor("crank", scene.sign() * scene.uniform(0.9, 1.3), 100)
    cart = scene.body("cart", (0.15, 0, 0.025), on=crank)
    scene.tray(cart, _CART, 0.09, "green", 0.008, 0.02)
    for x, y in np.multiply([(1, 1), (1, -1), (-1, 1), (-1, -1)], (0.085, 0.05)):
        scene.rod(cart, (x - 0.006, y, -0.005), (x + 0.006, y, -0.005), 0.018, "black", solid=False)


def _pour_over(world: Any, target: Callable[[], Floats], heading: float, side: int, seconds: float) -> Rows:
    """Roll the cup about its handle, keeping its lower lip on `target`."""
    arm = ArmController(world)

    def pose(roll: float) -> tuple[Floats, Floats]:
        facing = rotations.compose(
            rotations.from_rotvec((0, 0, heading)), rotations.from_rotvec((side * roll, 0, 0))
        )
        return target() - rotations.as_matrix(facing) @ (0, -side * CUP_RADIUS, CUP_HEIGHT), facing

    yield from arm.track(lambda: pose(1.1)[0], pose(1.1)[1], 2.0)
    for row in arm.follow(lambda share: pose(1.1 + 0.75 * share), seconds):
        if world.position_in("cup", "ball")[2] > CUP_HEIGHT + 1.5 * RADIUS:
            return
        yield row
    for _ in range(50):
        if world.position_in("cup", "ball")[2] < CUP_HEIGHT + 1.5 * RADIUS:
            yield arm.aim(*pose(1.85))


def _relay(world: Any) -> Rows:
    arm = ArmController(world)
    yield from _catch(world)
    lip = world.position("channel") + (0, 0.46, 0.135)
    yield from arm.move(lip + (0, -0.1, 0.05), rest=0)
    yield from _pour_over(world, lambda: lip, 0, -1, 1.0)
    yield from arm.track(lambda: lip + (0, -0.15, 0.08), UPRIGHT, 0.4)

    saved = world.save()  # Watch one ball go, to learn where it comes down.
    for _ in range(250):
        world.step(world.hold())
        if world.position("ball")[2] < 0.3 and world.velocity("ball")[2] > 1 and not world.touching("ball"):
            break
    spot = _landing_point(world, 0.13) - (0, 0, 0.1)
    world.load(saved)
    yield from arm.track(lambda: spot + (-0.05, 0, 0.55), None, 0.8)
    yield from arm.track(lambda: spot, None, 0.45)
    yield from wait(world, 3, _in_cup)
    yield from wait(world, 0.6)

    def over_cart() -> Floats:
        return np.asarray(world.position("cart") + SERVO_LEAD * world.velocity("cart") + (0, 0, 0.13))

    def deliver(delay: float) -> Rows:
        yield from wait(world, delay)
        yield from _pour_over(world, over_cart, -1.3, 1, 1.0)
        yield from arm.shift((0, 0, 0.15), rest=1)

    yield from arm.shift((0, 0, 0.25), rest=0)
    yield from best_of(world, map(deliver, range(5)), lambda w: not in_box(w, "ball", "cart", _CART, 0.09))


def _plate_scene(scene: "ArmScene") -> None:
    scene.workbench()
    scene.fixed_cameras((0.6, 0, 0.25), 0.85)
    plate = scene.level_tool(
        "plate", 0.24, 0.16, (0.68, 0, 0.3), "The tip is the middle of the plate's face."
    )
    scene.box(plate, (0.16, 0.16, 0.006), "white", (0, 0, -0.006), density=500)
    angle = scene.uniform(0, math.tau)
    scene.marker("spot", polar(scene.uniform(0.08, 0.11), angle), 0.02, on=plate)
    scene.ball(
        "ball", (0.68, 0, 0.3 + RADIUS), RADIUS, MASS, "orange", friction=(0.8, 0.001, 0.00002), priority=1
    )
    scene.impulse(
        "ball", scene.uniform(2.2, 3), polar(MASS * scene.uniform(0.2, 0.3), angle + scene.uniform(1.5, 4.8))
    )
    scene.notes.append(
        "Between 2 and 3 s after the start, a puff of air sets the ball rolling. The plate has no rim."
    )


def _balance(world: Any) -> Rows:
    arm = ArmController(world)
    tip = arm.pose()[0]
    yield from wait(world, 4, lambda w: w.speed("ball") > 0.1)
    for _ in range(350):
        x, y, _ = (6 * (world.position("spot") - world.position("ball")) - 4 * world.velocity("ball")) / 7
        yield arm.aim(tip, rotations.from_rotvec(np.clip((-y, x, 0), -0.2, 0.2)))
    yield arm.aim(tip, UPRIGHT)


@Measured
def _saved(world: Any) -> Iterator[Reading]:
    yield over("the time", world.time, 5, "s")
    yield contact(world, "ball", "plate")


@Measured
def _on_spot(world: Any) -> Iterator[Reading]:
    x, y, _ = world.position_in("spot", "ball")
    yield contact(world, "ball", "plate")
    yield under("the ball's distance from the spot", math.hypot(x, y), 0.015)
    yield under("the ball's speed", world.speed("ball"), REST_SPEED, "m/s")


TASKS = [
    UR5E.task(
        "arena/catch-ball",
        "Catch the thrown ball in the cup, and keep it there.",
        _catch_scene,
        _catch,
        [
            event(
                "intercept",
                "dynamic",
                "The ball's centre comes within 12 cm of the middle of the cup's mouth, or touches the cup.",
                _intercepted,
                target="ball",
            ),
            state(
                "catch", "dynamic", "The ball's centre is inside the cup.", _in_cup, dwell=0.5, target="ball"
            ),
        ],
        [_DROPPED],
        horizon=60,
        family="arena/catch",
        level=1,
    ),
    UR5E.task(
        "arena/catch-relay",
        "Catch the thrown ball in the cup. Pour it into the yellow channel, catch it again after it "
        "rebounds from the purple plate, and deliver it to the moving green cart.",
        _relay_scene,
        _relay,
        [
            event(
                "catch",
                "dynamic",
                "The ball's centre is inside the cup, and it has not touched the channel, the plate or the "
                "cart.",
                _caught_in_flight,
                dwell=0.3,
                target="ball",
            ),
            event(
                "pour",
                "material",
                "The ball touches the inside of the channel, and is outside the cup.",
                _poured,
                target="ball",
            ),
            event(
                "rebound",
                "dynamic",
                "The ball touches the plate, and the robot has not touched it since it was in the channel.",
                _rebounded,
                target="ball",
            ),
            event(
                "catch-again",
                "dynamic",
                "The ball's centre is inside the cup.",
                _in_cup,
                dwell=0.3,
                target="ball",
            ),
            state(
                "deliver",
                "relation",
                "The ball's centre is inside the cart, and the robot does not touch the ball.",
                _delivered,
                dwell=0.5,
                target="ball",
                while_settling=True,
            ),
        ],
        [_DROPPED],
        family="arena/catch",
        level=2,
        version=2,
    ),
    UR5E.task(
        "arena/balance-ball",
        "Keep the rolling ball on the plate, and bring it to rest on the green spot.",
        _plate_scene,
        _balance,
        [
            state("save", "dynamic", "After 5 s, the ball touches the plate.", _saved, target="ball"),
            event(
                "steer",
                "dynamic",
                "The ball is on the plate, within 1.5 cm of the spot's centre, measured along the plate, and "
                f"at rest (under {cm(REST_SPEED)}/s).",
                _on_spot,
                dwell=2,
                precise=True,
                target="ball",
            ),
        ],
        [_DROPPED],
        horizon=60,
        version=2,
    ),
]
