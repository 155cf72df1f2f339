"""A critic's back end in one file. It scores an episode by how much of the picture has changed.

    roboproctor critic probe metaworld/pick-place -m examples/scene_change.py -o runs/scene-change

It ignores the instruction, so it is a baseline and no judge. Put your own model's call in `score`.
"""

import numpy as np

from roboproctor.critic import Answer, Backend, NoVerdict, Video


class SceneChange(Backend):
    """Scores by the share of pixels in which a colour differs by over `tolerance` from the first frame."""

    version = "1"

    def __init__(self, tolerance: str = "30") -> None:
        self.tolerance = int(tolerance)

    def score(self, task: str, video: Video) -> Answer[float]:
        if len(video) < 2:
            raise NoVerdict("one frame shows no change")
        first, last = video.frames[[0, -1]].astype(int)
        changed = (np.abs(last - first).max(axis=2) > self.tolerance).mean()
        return Answer(changed, f"{changed:.1%} of the picture has changed.")
