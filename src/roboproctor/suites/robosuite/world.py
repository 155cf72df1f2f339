"""robosuite's scenes as Worlds. Upstream builds each model and places its objects."""

import copy
from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.mujoco.arms import Arm, ArmWorld
from roboproctor.sim.mujoco.scenery import put
from roboproctor.sim.mujoco.state import describe
from roboproctor.sim.world import Floats
from roboproctor.suites.robosuite.blueprint import BASE_JOINTS, SPOTS, blueprint
from roboproctor.suites.robosuite.define import Maker, SceneTerms

_BASE_STARTS = (-1.45, -0.5, -0.5), (-1.1, 0.5, 0.5)
_JOINT_NOISE = 0.1
_PEG_LEAN, _PLATE_TURN, _PLATE_SLIDE = 0.3, 0.6, 0.12
"""The most by which each sits askew, either way: radians about two axes, radians, and metres."""
_TOOLS = {
    "Wipe": "The tip is the middle of the pad's face. Its z axis points out of the face.",
    "TwoArmPegInHole": "The tip is on the wrist's flange, and its z axis is the flange's axis.",
}


class RobosuiteWorld(ArmWorld):
    def __init__(self, scene: SceneTerms, maker: Maker, seed: int) -> None:
        upstream, model, arms, roots, cameras = blueprint(scene, maker)
        if scene.askew or scene.table_moves:
            model = copy.copy(model)  # Other seeds share the blueprint's.
        data = mujoco.MjData(model)
        generator = np.random.default_rng(seed)
        base = BASE_JOINTS if maker.upstream == "PandaOmron" else ()
        for joint, value in zip(base, generator.uniform(*_BASE_STARTS), strict=False):
            data.joint(joint).qpos = value
        if scene.environment == "TwoArmPegInHole":  # It has no loose object for a seed to move.
            arms = {name: arm.scattered(generator, _JOINT_NOISE) for name, arm in arms.items()}
        if scene.askew:
            _mount_askew(model, arms, generator)
        self._parts: dict[str, frozenset[int]] = {}
        self._fixtures = [model.body(name).id for _, name in scene.objects if scene.environment in _TOOLS]
        # Drawn first, since upstream goes on from a copy of the generator, and would get the same numbers.
        move = generator.uniform(*scene.table_moves) if scene.table_moves else None
        self.furnish(scene, upstream, data, generator)
        if move is not None:
            _move_table(model, data, model.body(roots[0]).pos, *move)
        places = " and ".join("({:g}, {:g})".format(*model.body(root).pos[:2].round(2) + 0) for root in roots)
        notes = [
            f"There are two robots, each {maker.about}."
            if len(roots) > 1
            else f"The robot is {maker.about}.",
            "The base drives in any direction, and its columns tell where the arm stands on it. It reaches "
            "15 cm ahead of that point, 55 cm behind and 25 cm to each side."
            if base
            else f"The mounting is at {places}, facing +x.",
            "The `left` arm is on the +y side." * (scene.arms == 2),
            f"Fingers open to a gap of {maker.gap} cm." * (scene.environment not in _TOOLS),
            scene.notes,
        ]
        tool = {"tip_notes": _TOOLS[scene.environment]} if scene.environment in _TOOLS else {}
        super().__init__(
            model,
            data,
            arms,
            robot=roots,
            base=base,
            cameras=cameras,
            notes=" ".join(filter(None, notes)),
            **tool,
        )

    def furnish(
        self, scene: SceneTerms, upstream: Any, data: mujoco.MjData, generator: np.random.Generator
    ) -> None:
        if not getattr(upstream, "placement_initializer", None):
            return
        upstream.rng.bit_generator.state = generator.bit_generator.state
        names = dict(scene.objects)
        for name, (position, quaternion, _) in upstream.placement_initializer.sample().items():
            if name in names:
                put(data, names[name], position, quaternion)

    def state(self) -> dict[str, Any]:
        """With a peg or a plate that is fixed to a wrist."""
        described = super().state()
        return described | {
            "bodies": described["bodies"] | describe(self.model, self.data, self._fixtures)["bodies"]
        }

    def touches_part(self, part: str) -> bool:
        """Whether the robot touches a shape whose name starts with `part`."""
        return not self._robot.isdisjoint(self._bodies_against(part))

    def holds_part(self, arm: str, part: str) -> bool:
        """Whether both fingers of that arm touch shapes whose names start with `part`."""
        against = self._bodies_against(part)
        return all(self._subtree(finger) & against for finger in self.arms[arm].fingers)

    def _bodies_against(self, part: str) -> set[int]:
        model, pairs = self.model, self.data.contact.geom.tolist()
        if part not in self._parts:
            self._parts[part] = frozenset(
                g for g in range(model.ngeom) if model.geom(g).name.startswith(part)
            )
        shapes = self._parts[part]
        return {int(model.geom_bodyid[b if a in shapes else a]) for a, b in pairs if {a, b} & shapes}


def _move_table(model: mujoco.MjModel, data: mujoco.MjData, pivot: Floats, swing: float, rise: float) -> None:
    """Swing the table and its fixtures by `swing` radians about the vertical at `pivot`, and raise them."""
    turn, table = rotations.from_rotvec((0, 0, swing)), model.body("table")
    for position, quaternion in [(table.pos, table.quat), *zip(data.mocap_pos, data.mocap_quat, strict=True)]:
        position[:] = pivot + rotations.as_matrix(turn) @ (position - pivot) + (0, 0, rise)
        quaternion[:] = rotations.compose(turn, quaternion)


def _mount_askew(model: mujoco.MjModel, arms: Mapping[str, Arm], generator: np.random.Generator) -> None:
    """Lean the peg on its wrist, and turn and slide the plate on its own, so that neither starts in contact.

    Rows are absolute joint targets, so with fixed mountings one recording would solve every scene.
    """
    peg, plate = model.body("peg"), model.body("plate")
    square = [(body.pos.copy(), body.quat.copy()) for body in (peg, plate)]
    data = mujoco.MjData(model)
    for arm in arms.values():
        for joint, angle in arm.home.items():
            data.joint(joint).qpos = angle
    for _ in range(100):
        lean = rotations.from_rotvec((*generator.uniform(-_PEG_LEAN, _PEG_LEAN, 2), 0))
        turn = rotations.from_rotvec((0, 0, generator.uniform(-_PLATE_TURN, _PLATE_TURN)))
        slide = generator.uniform(-_PLATE_SLIDE, _PLATE_SLIDE)
        for body, (pos, quat), change, shift in zip(
            (peg, plate), square, (lean, turn), (0, slide), strict=True
        ):
            body.pos = rotations.as_matrix(change) @ (pos + (shift, 0, 0))
            body.quat = rotations.compose(change, quat)
        mujoco.mj_forward(model, data)
        if not np.isin(model.geom_bodyid[data.contact.geom], (peg.id, plate.id)).any():
            return


class HandoverWorld(RobosuiteWorld):
    """Remembers whether the hammer has been put down or dropped since both grippers last held it."""

    def step(self, row: Floats) -> None:
        super().step(row)
        if self.grounded():
            self.data.userdata[:] = 0
        elif all(self.held_by(arm, "hammer") for arm in self.arms):
            self.data.userdata[:] = 1

    def grounded(self) -> bool:
        return self.in_contact("hammer", "table") or self.in_contact("hammer", "world")

    def airborne_since_shared(self) -> bool:
        return bool(self.data.userdata.all())


class WipeWorld(RobosuiteWorld):
    """A wiped spot sinks into the table, and so does a mark. As mocap bodies, they are saved and drawn."""

    PAD = "gripper0_right_wiping_gripper"
    HALF_PAD, TOP, REACH = (0.06, 0.025), 0.9, 0.004
    MARK_AREA, MARK_GAPS = ((-0.03, -0.24), (0.26, 0.24)), (0.1, 0.15)
    """Marks lie where a stain could, but further from this one than the pad reaches."""

    def furnish(
        self, scene: SceneTerms, upstream: Any, data: mujoco.MjData, generator: np.random.Generator
    ) -> None:
        headings = generator.uniform(0, 2 * np.pi) + np.cumsum(generator.normal(0, 0.2, SPOTS))
        line = np.cumsum(0.008 * np.column_stack([np.cos(headings), np.sin(headings)]), axis=0)
        middle = generator.uniform((0.08, -0.1), (0.12, 0.1))
        data.mocap_pos[:SPOTS, :2] = stain = middle + line - (line.min(axis=0) + line.max(axis=0)) / 2
        nearest, furthest = self.MARK_GAPS
        for mark in data.mocap_pos[SPOTS:]:
            mark[:2] = stain[0]
            while not nearest <= np.linalg.norm(stain - mark[:2], axis=1).min() <= furthest:
                mark[:2] = generator.uniform(*self.MARK_AREA)
        data.mocap_pos[:, 2] = self.TOP

    def step(self, row: Floats) -> None:
        super().step(row)
        if self.in_contact(self.PAD, "table"):
            pad = self.data.body(self.PAD)
            local = (self.data.mocap_pos - pad.xpos) @ pad.xmat.reshape(3, 3) - (0, 0, 0.015)
            self.data.mocap_pos[(np.abs(local) <= (*self.HALF_PAD, self.REACH)).all(axis=1), 2] = (
                self.TOP - 0.02
            )
            self._refresh()

    def wiped(self) -> float:
        """The share of the spots that is gone."""
        return float(np.mean(self.data.mocap_pos[:SPOTS, 2] < self.TOP))

    def lost_a_mark(self) -> bool:
        return bool((self.data.mocap_pos[SPOTS:, 2] < self.TOP).any())


WORLDS: dict[str, type[RobosuiteWorld]] = {"Wipe": WipeWorld, "TwoArmHandover": HandoverWorld}
"""The environments that need more than `RobosuiteWorld`."""
