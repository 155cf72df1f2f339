"""Read RoboFail as AHA packages it: a JSON list of questions, each about one montage."""

import re
from collections.abc import Sequence
from pathlib import Path

from roboproctor.critic.episodes.episode import Episode, one_camera
from roboproctor.critic.episodes.images import open_montage, recording_of
from roboproctor.tables import Row

FILE = "REFLECT_test.json"
_SUB_TASK = re.compile(r"depicting the robot arm (?:performing )?(.*?)\.? Each frame is")


def read_robofail(folder: Path, rows: Sequence[Row]) -> list[Episode]:
    """Return an episode for each question, whose montage is in `folder` or its `images` folder."""
    episodes = []
    for row in rows:
        turns = {turn["from"]: " ".join(turn["value"].split()) for turn in row.cells["conversations"]}
        sub_task = _SUB_TASK.search(turns["human"])
        image = Path(row.required("image"))
        places = [folder / image, folder / "images" / image]
        answer = turns.get("gpt")
        episodes.append(
            Episode(
                id=row.required("id"),
                task=sub_task[1] if sub_task else turns["human"].replace("<image>", "").strip(),
                open=one_camera(open_montage, next(filter(Path.exists, places), places[0])),
                label=("successful" if answer.lower().startswith("yes") else "failure") if answer else None,
                source="robofail",
                answer=answer,
                recording=recording_of(image),
            )
        )
    return episodes
