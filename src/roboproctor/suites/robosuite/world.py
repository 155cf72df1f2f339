"""robosuite's scenes as worlds. Upstream's code builds each model and places its objects."""

import copy
from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.mujoco.arms import Arm, ArmWorld
from roboproctor.sim.mujoco.scenery import set_pose
from roboproctor.sim.mujoco.state import describe
from roboproctor.sim.world import Floats
from roboproctor.suites.robosuite.models import BASE_JOINTS, SPOTS, compile_scene
from roboproctor.suites.robosuite.specs import RobosuiteRobot, RobosuiteScene

_BASE_STARTS = (-1.45, -0.5, -0.5), (-1.1, 0.5, 0.5)
_JOINT_NOISE = 0.1
_PEG_LEAN = 0.3  # Radians either way, about each of two axes.
_PLATE_TURN = 0.6  # Radians either way.
_PLATE_SLIDE = 0.12  # Metres either way.
_TOOL_TIP_NOTES = {
    "Wipe": "The tip is the middle of the pad's face. Its z axis points out of the face.",
    "TwoArmPegInHole": "The tip is on the wrist's flange, and its z axis is the flange's axis.",
}
"""The environments in which a wrist carries a tool in place of a gripper, and where the tip then is."""


class RobosuiteWorld(ArmWorld):
    """One of robosuite's scenes, with one or two robots that are driven by joint targets.

    Args:
        seed: Decides where the objects and a mobile base start, and whatever else `scene` randomises.
    """

    def __init__(self, scene: RobosuiteScene, robot: RobosuiteRobot, seed: int) -> None:
        upstream, model, arms, roots, cameras = compile_scene(scene, robot)
        if scene.random_mounts or scene.table_moves:
            model = copy.copy(model)  # Other seeds share the compiled one.
        data = mujoco.MjData(model)
        generator = np.random.default_rng(seed)
        base = BASE_JOINTS if robot.upstream_name == "PandaOmron" else ()
        for joint, value in zip(base, generator.uniform(*_BASE_STARTS), strict=False):
            data.joint(joint).qpos = value
        if scene.environment == "TwoArmPegInHole":  # It has no loose object for a seed to move.
            arms = {name: arm.scattered(generator, _JOINT_NOISE) for name, arm in arms.items()}
        if scene.random_mounts:
            _randomise_mounts(model, arms, generator)
        self._geoms_by_prefix: dict[str, frozenset[int]] = {}
        self._fixtures = [
            model.body(name).id for _, name in scene.objects if scene.environment in _TOOL_TIP_NOTES
        ]
        # Sampled first: upstream continues from a copy of the generator, so later samples would repeat its.
        move = generator.uniform(*scene.table_moves) if scene.table_moves else None
        self.build_scene(scene, upstream, data, generator)
        if move is not None:
            _move_table(model, data, model.body(roots[0]).pos, *move)
        places = " and ".join("({:g}, {:g})".format(*model.body(root).pos[:2].round(2) + 0) for root in roots)
        notes = [
            f"There are two robots, each {robot.description}."
            if len(roots) > 1
            else f"The robot is {robot.description}.",
            "The base drives in any direction, and its columns tell where the arm stands on it. It reaches "
            "15 cm ahead of that point, 55 cm behind and 25 cm to each side."
            if base
            else f"The mounting is at {places}, facing +x.",
            "The `left` arm is on the +y side." * (scene.arms == 2),
            f"Fingers open to a gap of {robot.gripper_gap} cm." * (scene.environment not in _TOOL_TIP_NOTES),
            scene.notes,
        ]
        tool = (
            {"tip_notes": _TOOL_TIP_NOTES[scene.environment]} if scene.environment in _TOOL_TIP_NOTES else {}
        )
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

    def build_scene(
        self, scene: RobosuiteScene, upstream: Any, data: mujoco.MjData, generator: np.random.Generator
    ) -> None:
        """Put the objects where they start, with upstream's placement sampler. It runs before step 0.

        Args:
            upstream: Upstream's environment, from `CompiledScene`.
            data: Changed in place.
        """
        if not getattr(upstream, "placement_initializer", None):
            return
        upstream.rng.bit_generator.state = generator.bit_generator.state
        names = dict(scene.objects)
        for name, (position, quaternion, _) in upstream.placement_initializer.sample().items():
            if name in names:
                set_pose(data, names[name], position, quaternion)

    def state(self) -> dict[str, Any]:
        """Describe the scene, including a peg or a plate that is fixed to a wrist."""
        described = super().state()
        return described | {
            "bodies": described["bodies"] | describe(self.model, self.data, self._fixtures)["bodies"]
        }

    def touches_part(self, part: str) -> bool:
        """Return whether the robot touches a geom whose name starts with `part`."""
        return not self._robot.isdisjoint(self._bodies_touching(part))

    def grips_part(self, arm: str, part: str) -> bool:
        """Return whether both fingers of an arm touch geoms whose names start with `part`."""
        touching = self._bodies_touching(part)
        return all(self._subtree(finger) & touching for finger in self.arms[arm].fingers)

    def _bodies_touching(self, part: str) -> set[int]:
        model, pairs = self.model, self.data.contact.geom.tolist()
        if part not in self._geoms_by_prefix:
            self._geoms_by_prefix[part] = frozenset(
                g for g in range(model.ngeom) if model.geom(g).name.startswith(part)
            )
        geoms = self._geoms_by_prefix[part]
        return {int(model.geom_bodyid[b if a in geoms else a]) for a, b in pairs if {a, b} & geoms}


def _move_table(model: mujoco.MjModel, data: mujoco.MjData, pivot: Floats, swing: float, rise: float) -> None:
    """Swing the table and its fixtures by `swing` radians about the vertical at `pivot`, and raise them."""
    turn, table = rotations.from_rotvec((0, 0, swing)), model.body("table")
    for position, quaternion in [(table.pos, table.quat), *zip(data.mocap_pos, data.mocap_quat, strict=True)]:
        position[:] = pivot + rotations.as_matrix(turn) @ (position - pivot) + (0, 0, rise)
        quaternion[:] = rotations.compose(turn, quaternion)


def _randomise_mounts(model: mujoco.MjModel, arms: Mapping[str, Arm], generator: np.random.Generator) -> None:
    """Lean the peg on its wrist, and turn and slide the plate on the other, until neither is in contact.

    Rows are absolute joint targets, so with fixed mountings one recording would solve every scene.
    """
    peg, plate = model.body("peg"), model.body("plate")
    unchanged = [(body.pos.copy(), body.quat.copy()) for body in (peg, plate)]
    data = mujoco.MjData(model)
    for arm in arms.values():
        for joint, angle in arm.home.items():
            data.joint(joint).qpos = angle
    for _ in range(100):
        lean = rotations.from_rotvec((*generator.uniform(-_PEG_LEAN, _PEG_LEAN, 2), 0))
        turn = rotations.from_rotvec((0, 0, generator.uniform(-_PLATE_TURN, _PLATE_TURN)))
        slide = generator.uniform(-_PLATE_SLIDE, _PLATE_SLIDE)
        for body, (pos, quat), change, shift in zip(
            (peg, plate), unchanged, (lean, turn), (0, slide), strict=True
        ):
            body.pos = rotations.as_matrix(change) @ (pos + (shift, 0, 0))
            body.quat = rotations.compose(change, quat)
        mujoco.mj_forward(model, data)
        if not np.isin(model.geom_bodyid[data.contact.geom], (peg.id, plate.id)).any():
            return


class HandoverWorld(RobosuiteWorld):
    """The hammer's scene. It remembers whether the hammer has been down since both grippers last held it."""

    def step(self, row: Floats) -> None:
        super().step(row)
        if self.grounded():
            self.data.userdata[:] = 0
        elif all(self.held_by(arm, "hammer") for arm in self.arms):
            self.data.userdata[:] = 1

    def grounded(self) -> bool:
        """Return whether the hammer touches the table or the floor."""
        return self.in_contact("hammer", "table") or self.in_contact("hammer", "world")

    def airborne_since_shared(self) -> bool:
        """Return whether both grippers have held the hammer at once, and it has stayed in the air since."""
        return bool(self.data.userdata.all())


class WipeWorld(RobosuiteWorld):
    """A table with a stain, which is a line of spots, and blue marks that must not be wiped.

    Spots and marks are mocap bodies, which sink into the table when they are wiped. So their state is saved
    and drawn with no further code.
    """

    PAD = "gripper0_right_wiping_gripper"
    HALF_PAD = 0.06, 0.025  # Half the size of the pad's face, in metres.
    TOP = 0.9  # The table's height.
    REACH = 0.004  # How far from its face the pad wipes.
    MARK_AREA, MARK_GAPS = ((-0.03, -0.24), (0.26, 0.24)), (0.1, 0.15)
    """The corners of the region for marks, and their least and greatest distance from the stain.

    So a mark lies where a stain could, but further from this one than the pad reaches.
    """

    def build_scene(
        self, scene: RobosuiteScene, upstream: Any, data: mujoco.MjData, generator: np.random.Generator
    ) -> None:
        """Lay the stain along a random curve, and put the marks near it."""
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

    def wiped_share(self) -> float:
        """Return the share of the spots that is gone, from 0 to 1."""
        return float(np.mean(self.data.mocap_pos[:SPOTS, 2] < self.TOP))

    def lost_a_mark(self) -> bool:
        """Return whether any blue mark has been wiped."""
        return bool((self.data.mocap_pos[SPOTS:, 2] < self.TOP).any())


WORLDS: dict[str, type[RobosuiteWorld]] = {"Wipe": WipeWorld, "TwoArmHandover": HandoverWorld}
"""The environments that need more than `RobosuiteWorld`."""
