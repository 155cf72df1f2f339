"""Gymnasium: every task as an environment, and any critic as a reward.

Importing this registers `roboproctor/SUITE-NAME-v0` for every task. The names in `__all__` are public API.
"""

import gymnasium

from roboproctor.gym.env import TaskEnv
from roboproctor.gym.monitor import Outcome, RewardDrift
from roboproctor.gym.reward import CriticReward, NoReward, Relabel
from roboproctor.suites.catalogue import select

__all__ = ["CriticReward", "NoReward", "Outcome", "Relabel", "RewardDrift", "TaskEnv"]

for _entry in select("*"):
    _id = _entry.task.id
    gymnasium.register(
        f"roboproctor/{_id.replace('/', '-')}-v0", "roboproctor.gym:TaskEnv", kwargs={"task": _id}
    )
