"""robosuite's scenes as Worlds. Upstream builds each model and places its objects."""

from typing import Any

import mujoco
import numpy as np

from roboproctor.sim.mujoco_arms import ArmWorld
from roboproctor.sim.mujoco_scenery import put
from roboproctor.sim.mujoco_state import describe
from roboproctor.sim.world import Floats
from roboproctor.suites.robosuite.blueprint import BASE_JOINTS, SPOTS, blueprint
from roboproctor.suites.robosuite.define import Maker, Scene

_BASE_STARTS = (-1.45, -0.5, -0.5), (-1.1, 0.5, 0.5)
_JOINT_NOISE = 0.1
_TOOLS = {
    "Wipe": "The tip is the middle of the pad's face. Its z axis points out of the face.",
    "TwoArmPegInHole": "The tip is on the wrist's flange, and its z axis is the flange's axis.",
}


class RobosuiteWorld(ArmWorld):
    def __init__(self, scene: Scene, maker: Maker, seed: int) -> None:
        upstream, model, arms, roots, cameras = blueprint(scene, maker)
        data = mujoco.MjData(model)
        generator = np.random.default_rng(seed)
        base = BASE_JOINTS if maker.upstream == "PandaOmron" else ()
        for joint, value in zip(base, generator.uniform(*_BASE_STARTS), strict=False):
            data.joint(joint).qpos = value
        if scene.environment == "TwoArmPegInHole":  # It has no loose object for a seed to move.
            arms = {name: arm.scattered(generator, _JOINT_NOISE) for name, arm in arms.items()}
        self._fixtures = [model.body(name).id for _, name in scene.objects if scene.environment in _TOOLS]
        self.furnish(scene, upstream, data, generator)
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
        self, scene: Scene, upstream: Any, data: mujoco.MjData, generator: np.random.Generator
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


class WipeWorld(RobosuiteWorld):
    """A wiped spot sinks into the table. Spots are mocap bodies, so they are saved and drawn as they are."""

    PAD = "gripper0_right_wiping_gripper"
    HALF_PAD, TOP, REACH = (0.06, 0.025), 0.9, 0.004

    def furnish(
        self, scene: Scene, upstream: Any, data: mujoco.MjData, generator: np.random.Generator
    ) -> None:
        headings = generator.uniform(0, 2 * np.pi) + np.cumsum(generator.normal(0, 0.2, SPOTS))
        line = np.cumsum(0.008 * np.column_stack([np.cos(headings), np.sin(headings)]), axis=0)
        middle = generator.uniform((0.08, -0.1), (0.12, 0.1))
        data.mocap_pos[:, :2] = middle + line - (line.min(axis=0) + line.max(axis=0)) / 2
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
        return float(np.mean(self.data.mocap_pos[:, 2] < self.TOP))
