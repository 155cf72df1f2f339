"""A world in which things happen of their own accord: launchers, belts, referees, opponents."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import is_dataclass
from functools import partial
from types import FunctionType, MappingProxyType, MethodType
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from roboproctor.sim import rotations
from roboproctor.sim.mujoco import state
from roboproctor.sim.mujoco.world import MujocoWorld
from roboproctor.sim.world import Floats

Hook = Callable[[Any], None]


class LiveWorld(MujocoWorld):
    """Two bodies count as in contact if they touched at any time in the last step, so no bounce is missed.

    Hooks keep what they must remember in tallies, which are part of the saved state.
    """

    before: Sequence[Hook] = ()
    """Called before each step's physics. They must not ask about contacts, which `load` forgets."""
    during: Sequence[Hook] = ()
    """Called after each of MuJoCo's time steps, for what happens too fast to be seen between rows."""
    after: Sequence[Hook] = ()
    tallies: Mapping[str, slice] = MappingProxyType({})
    unsaved: Mapping[str, Floats] = MappingProxyType({})
    """In the scene of an earlier version, the tallies added since, which today's checks still read."""
    sensors: Mapping[str, Callable[[Any], ArrayLike]] = MappingProxyType({})
    roaming: Sequence[str] = ()
    """Bodies of the robot that `state` lists too, since nothing else tells where it is."""
    _brushed: set[tuple[int, int]] | None = None

    @property
    def time(self) -> float:
        """Seconds since step 0."""
        return round(float(self.data.time), 6)

    def tally(self, name: str) -> Floats:
        """A view, to read or to write."""
        if name in self.unsaved:
            return self.unsaved[name]
        view: Floats = self.data.userdata[self.tallies[name]]
        return view

    def count(self, name: str) -> float:
        return float(self.tally(name)[0])

    def integrate(self) -> None:
        for hook in self.before:
            hook(self)
        met = []
        for _ in range(self.substeps):
            mujoco.mj_step(self.model, self.data)
            met.append(self.model.geom_bodyid[self.data.contact.geom])
            for hook in self.during:
                hook(self)
        self._contacts = self._brushed = set(map(tuple, np.concatenate(met).tolist()))
        for hook in self.after:
            hook(self)

    def step(self, row: Floats) -> None:
        super().step(row)
        self._contacts = self._brushed

    def fixed(self) -> Iterator[bytes]:
        """Adds what the hooks and sensors were given when the scene was built, such as when pushes come."""
        yield from super().fixed()
        yield from _captured([*self.before, *self.during, *self.after, *self.sensors.values()], {})

    def proprio(self) -> dict[str, Any]:
        felt = super().proprio() | {
            name: np.array(read(self), ndmin=1) for name, read in self.sensors.items()
        }
        return {name: felt[name] for name in self.senses}

    def state(self) -> dict[str, Any]:
        listed = set(range(self.model.nbody)) - self._robot | {self.model.body(b).id for b in self.roaming}
        return state.describe(self.model, self.data, sorted(listed))

    def velocity(self, body: str) -> Floats:
        """Of its origin, (3,) in metres per second in the world frame."""
        return state.twist(self.model, self.data, self.model.body(body).id)[3:]

    def heading(self, body: str) -> float:
        return rotations.heading(self.orientation(body))

    def seen_from(self, frame: str, body: str | Floats) -> Floats:
        """A body's origin, or a point of the world, (3,) along the axes of the body `frame`."""
        point, origin = self.position(body) if isinstance(body, str) else body, self.data.body(frame)
        return np.asarray((point - origin.xpos) @ origin.xmat.reshape(3, 3))

    def on_robot(self, body: str) -> bool:
        return self.model.body(body).id in self._robot

    def touching(self, body: str) -> set[str]:
        """The names of the other bodies that it, or what hangs from it, is in contact with."""
        own = self._subtree(body)
        self._meet(own, own)  # Fills the contacts, after a load.
        pairs = (pair for pair in self._contacts or () if (pair[0] in own) != (pair[1] in own))
        return {self.model.body(b if a in own else a).name for a, b in pairs}


def _captured(held: Any, seen: dict[int, object]) -> Iterator[bytes]:
    """The numbers and text in plain data and dataclasses, and in the closures and arguments of functions."""
    if isinstance(held, np.ndarray | np.generic):
        yield held.tobytes() if held.dtype.kind in "biuf" else b""
    elif isinstance(held, int | float | str):
        yield f"{held!r},".encode()
    elif id(held) not in seen:  # A function may refer to itself.
        seen[id(held)] = held
        for part in _parts(held):
            yield from _captured(part, seen)


def _parts(held: Any) -> Sequence[object]:
    if isinstance(held, list | tuple):
        return held
    if isinstance(held, dict):
        return list(held.items())
    if isinstance(held, partial):
        return held.func, held.args, held.keywords
    if isinstance(held, MethodType):
        return held.__func__, held.__self__
    if isinstance(held, FunctionType):
        cells = [cell.cell_contents for cell in held.__closure__ or ()]
        return cells, held.__defaults__, held.__kwdefaults__
    return list(vars(held).values()) if is_dataclass(held) else ()
