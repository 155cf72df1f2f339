"""The world that a `Scene` builds, in which hooks can run launchers, belts, referees and opponents."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import is_dataclass
from functools import partial
from types import FunctionType, MappingProxyType, MethodType
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from roboproctor.sim import rotations
from roboproctor.sim.mujoco import cloth, state
from roboproctor.sim.mujoco.world import MujocoWorld
from roboproctor.sim.world import Floats

Hook = Callable[[Any], None]


class SceneWorld(MujocoWorld):
    """A `MujocoWorld` with hooks, tallies and added sensors. Checks and references are given one.

    A hook is a function of the world. It keeps what it must remember in tallies, which are part of the saved
    state. Two bodies count as in contact if they touched at any time in the last step, so that no bounce
    is missed.
    """

    before_step: Sequence[Hook] = ()
    """Called before each step's physics. They must not ask about contacts, which `load` forgets."""
    after_substep: Sequence[Hook] = ()
    """Called after each of MuJoCo's time steps, for what happens too fast to be seen between rows."""
    after_step: Sequence[Hook] = ()
    """Called after each step's physics, and before its checks."""
    tallies: Mapping[str, slice] = MappingProxyType({})
    unsaved: Mapping[str, Floats] = MappingProxyType({})
    """In the scene of an earlier version, the tallies added since, which today's checks still read."""
    sensors: Mapping[str, Callable[[Any], ArrayLike]] = MappingProxyType({})
    mobile_bodies: Sequence[str] = ()
    """Bodies of the robot that `state` lists too, since nothing else tells where it is."""
    _step_contacts: set[tuple[int, int]] | None = None

    @property
    def time(self) -> float:
        """Seconds since step 0."""
        return round(float(self.data.time), 6)

    def tally(self, name: str) -> Floats:
        """Return the numbers that `Scene.tally` reserved under that name, as a view to read or to write."""
        if name in self.unsaved:
            return self.unsaved[name]
        view: Floats = self.data.userdata[self.tallies[name]]
        return view

    def count(self, name: str) -> float:
        """Return a tally's first number."""
        return float(self.tally(name)[0])

    def integrate(self) -> None:
        for hook in self.before_step:
            hook(self)
        met = []
        for _ in range(self.substeps):
            mujoco.mj_step(self.model, self.data)
            met.append(self.contact_pairs())
            for hook in self.after_substep:
                hook(self)
        self._contacts = self._step_contacts = set(map(tuple, np.concatenate(met).tolist()))
        for hook in self.after_step:
            hook(self)

    def step(self, row: Floats) -> None:
        super().step(row)
        self._contacts = self._step_contacts

    def fixed(self) -> Iterator[bytes]:
        """Add what the hooks and sensors were given when the scene was built, such as when pushes come."""
        yield from super().fixed()
        yield from _captured(
            [*self.before_step, *self.after_substep, *self.after_step, *self.sensors.values()], {}
        )

    def proprio(self) -> dict[str, Any]:
        sensed = super().proprio() | {
            name: np.array(read(self), ndmin=1) for name, read in self.sensors.items()
        }
        return {name: sensed[name] for name in self.senses}

    def state(self) -> dict[str, Any]:
        listed = set(range(self.model.nbody)) - self._robot | {
            self.model.body(b).id for b in self.mobile_bodies
        }
        cloths = cloth.vertex_bodies(self.model)
        listed -= {body for bodies in cloths.values() for body in bodies if not self.model.body_geomnum[body]}
        described = state.describe(self.model, self.data, sorted(listed))
        if cloths:
            described["cloths"] = {
                name: cloth.describe(self.model, self.data, name, bodies) for name, bodies in cloths.items()
            }
        return described

    def vertices(self, name: str) -> Floats:
        """Return the positions of a cloth's vertices, (n, 3) in metres in the world frame."""
        return cloth.vertices(self.model, self.data, name)

    def velocity(self, body: str) -> Floats:
        """Return the velocity of a body's origin, (3,) in m/s in the world frame."""
        return state.twist(self.model, self.data, self.model.body(body).id)[3:]

    def heading(self, body: str) -> float:
        """Return where a body's x axis points, seen from above: radians from the world's +x towards +y."""
        return rotations.heading(self.orientation(body))

    def position_in(self, frame: str, body: str | Floats) -> Floats:
        """Return a body's origin, or a point of the world, (3,) in the frame of the body `frame`."""
        point, origin = self.position(body) if isinstance(body, str) else body, self.data.body(frame)
        return np.asarray((point - origin.xpos) @ origin.xmat.reshape(3, 3))

    def on_robot(self, body: str) -> bool:
        """Return whether a body, or a cloth, is part of the robot."""
        return self._subtree(body) <= self._robot

    def touching(self, body: str) -> set[str]:
        """Return the names of the other bodies and cloths that touch this one, or what hangs from it."""
        own = self._subtree(body)
        self._meet(own, own)  # Fills the contacts, after a load.
        pairs = (pair for pair in self._contacts or () if (pair[0] in own) != (pair[1] in own))
        return {self.part_name(b if a in own else a) for a, b in pairs}


def _captured(value: Any, seen: dict[int, object]) -> Iterator[bytes]:
    """Yield the numbers and text in plain data and dataclasses, and in functions' closures and arguments.

    A closure's variables come in the order of their names, and a partial's keywords count as text. So to
    rename either can change a scene's hash.
    """
    if isinstance(value, np.ndarray | np.generic):
        yield value.tobytes() if value.dtype.kind in "biuf" else b""
    elif isinstance(value, int | float | str):
        yield f"{value!r},".encode()
    elif id(value) not in seen:  # A function may refer to itself.
        seen[id(value)] = value
        for part in _parts(value):
            yield from _captured(part, seen)


def _parts(value: Any) -> Sequence[object]:
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return cells, value.__defaults__, value.__kwdefaults__
    return list(vars(value).values()) if is_dataclass(value) else ()
