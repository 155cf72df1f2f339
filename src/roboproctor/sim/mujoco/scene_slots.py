"""Quick access to the geoms of an `MjvScene`, whose order is the order of drawing."""

from collections.abc import Sequence
from itertools import islice

import mujoco

_FIELDS = [name for name in dir(mujoco.MjvGeom) if not name.startswith("_")]


class SceneSlots:
    """The slots for geoms in a scene. Each reading of `scene.geoms` would wrap all of them anew."""

    def __init__(self, scene: mujoco.MjvScene) -> None:
        self.scene, self._slots = scene, scene.geoms

    def __getitem__(self, index: int) -> "mujoco.MjvGeom":
        return self._slots[index]

    def filled(self) -> Sequence["mujoco.MjvGeom"]:
        """Return the slots that are drawn."""
        return list(self._slots[: self.scene.ngeom])

    @property
    def spare(self) -> int:
        """How many slots are unused."""
        return int(self.scene.maxgeom - self.scene.ngeom)

    def move_to_end(self, slot: "mujoco.MjvGeom") -> None:
        """Move a geom to the first spare slot, and leave its own empty."""
        last = self._slots[self.scene.ngeom]
        for name in _FIELDS:
            setattr(last, name, getattr(slot, name))
        slot.type = mujoco.mjtGeom.mjGEOM_NONE
        self.scene.ngeom += 1

    def move_planes_to_end(self, count: int) -> None:
        """Draw the first `count` planes last, so that what hides a floor saves shading it."""
        plane = int(mujoco.mjtGeom.mjGEOM_PLANE)
        for slot in islice((slot for slot in self.filled() if slot.type == plane), min(count, self.spare)):
            self.move_to_end(slot)
