"""What the brief says of a scene. Only a worker can build the scene, so it sends this to the runner."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from roboproctor.exam.session import noise, sensors
from roboproctor.exam.session.session import Session


@dataclass(frozen=True, kw_only=True)
class SceneDescription:
    """The parts of a brief that come from the world, and not from the task's definition.

    Attributes:
        spec: The reply to the examinee's `spec` call at step 0.
        notes: On the robot.
        hold_notes: On what the `hold` row does to this robot.
        cameras: What each camera shows, by its name.
        sensor_notes: On the errors that the sensors have in every setting.
        noise_notes: On the sensors' noise, for a setting that has it.
        state_notes: On what the `state` call gives.
        practice_notes: On the examinee's own copy of the scene, or None if it has none.
    """

    spec: dict[str, Any]
    notes: str
    hold_notes: str
    cameras: dict[str, str]
    sensor_notes: str = ""
    noise_notes: str
    state_notes: str
    practice_notes: str | None

    @classmethod
    def of(cls, session: Session, practice: Path | None) -> Self:
        """Describe a session's scene, and export a copy of it to the folder `practice` if one is given."""
        world = session.timeline.world
        return cls(
            spec=session.spec(),
            notes=world.notes,
            hold_notes=world.hold_notes,
            cameras=dict(world.cameras),
            sensor_notes=sensors.notes(world),
            noise_notes=noise.notes(world),
            state_notes=world.state_notes,
            practice_notes=world.export(practice) if practice else None,
        )
