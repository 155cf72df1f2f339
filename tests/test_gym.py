"""Tasks as environments, and a scripted critic as their reward."""

import json
import math
import threading
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from local import LocalRobot
from providers import Raw
from roboproctor import BadInput
from roboproctor.critic import read_episodes
from roboproctor.gym import CriticReward, NoReward, RewardDrift, TaskEnv
from roboproctor.suites.catalogue import select
from support import METAWORLD, PUCK_FILE, variant

pytestmark = pytest.mark.probe


class Lamp(gymnasium.Env):
    """Its picture is as bright as the action says, and it truly succeeds only at full brightness."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 1}  # noqa: RUF012
    render_mode = "rgb_array"
    action_space = observation_space = gymnasium.spaces.Discrete(256)

    def __init__(self, steps=4):
        self.length, self.screen = steps, np.zeros((33, 33, 3), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.screen[:], self.steps = 0, 0
        return 0, {}

    def step(self, action):
        self.screen[:], self.steps = action, self.steps + 1
        return int(action), 7.0, False, self.steps == self.length, {"success": bool(action == 255)}

    def render(self):
        return self.screen


def brightness(heard):
    value = round(heard.images[-1].getpixel((0, 0))[0] / 250, 1)
    return {"reason": "Scripted.", "score": value, "progress": value}


@pytest.fixture
def lamp(provider):
    provider.script, made = brightness, []

    def make(steps=4, **options):
        made.append(
            CriticReward(Lamp(steps), provider.critic(retries=0), "Light it", **{"every": 1} | options)
        )
        return made[-1]

    yield make
    for env in made:
        env.close()


def rewards(env, actions):
    env.reset()
    return [env.step(action)[1] for action in actions]


def test_a_sensor_that_is_not_finite_stays_within_the_observation_space(tmp_path):
    change = """
        def faulty(seed):
            world = scene(seed)
            world.proprio = lambda: {"odd": [np.nan, np.inf, -1e300, 0.5]}
            return world
        TASK = dataclasses.replace(TASK, scene=faulty)
    """
    with TaskEnv(variant(tmp_path, change)) as env:
        observation, _ = env.reset(seed=0)
        assert observation in env.observation_space
    assert observation["odd"].tolist() == [0, 1e6, -1e6, 0.5]


def test_every_task_is_registered():
    ids = {spec.kwargs["task"] for spec in gymnasium.registry.values() if spec.namespace == "roboproctor"}
    assert ids == {entry.task.id for entry in select("*")}


def test_a_task_passes_the_checker_alone_and_under_a_critic(provider, tmp_path):
    options = {"state": True, "size": 32, "seconds": 0.1, "scenes": [0], "render_mode": "rgb_array"}
    env = gymnasium.make("roboproctor/metaworld-reach-v0", cameras=["wrist"], end_on_success=False, **options)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env.unwrapped, skip_render_check=True, skip_close_check=True)
    with CriticReward(env, provider.critic(), reward="progress", every=1, out=tmp_path) as wrapped:
        with pytest.warns(UserWarning, match="different from the unwrapped"):
            check_env(wrapped)
        assert provider.count and "green ball" in provider.heard[0].text


def test_a_seed_is_the_exams_scene_and_the_reference_earns_its_one_reward_there():
    rows = LocalRobot.solved(METAWORLD["drawer-open"], 3).timeline.path()[0]
    with TaskEnv("metaworld/drawer-open", state=True) as env:
        other, _ = env.reset(seed=4)
        seen, info = env.reset(seed=3)
        assert info["scene"] == 3 and not np.array_equal(seen["state"], other["state"])
        for row in rows:
            _, reward, terminated, truncated, info = env.step(row)
            assert reward == terminated and not truncated
            if terminated:
                break
        assert (reward, info["is_success"], info["stages_met"]) == (1, True, 2)
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step(rows[0])


def test_a_task_file_is_truncated_and_refuses_bad_actions():
    with TaskEnv(PUCK_FILE, seconds=0.2, repeat=1000) as env:
        env.reset()
        with pytest.raises(BadInput, match="finite numbers"):
            env.step([math.nan, 0])
        assert env.step(np.zeros(env.action_space.shape))[1:4] == (0, False, True)


def test_terminal_and_progress_rewards_share_one_scale_and_use_no_later_frame(lamp, provider):
    assert rewards(lamp(), [50, 100, 200, 100]) == [0, 0, 0, 0.4]
    assert provider.count == 1
    env = lamp(reward="progress")
    assert rewards(env, [50, 100, 200, 100]) == pytest.approx([0.2, 0.2, 0.4, -0.4])
    assert [len(heard.images) for heard in provider.heard[1:]] == [2, 3, 4, 5]
    assert rewards(env, [25, 25, 25, 25]) == pytest.approx([0.1, 0, 0, 0])
    assert [(one.score, one.true_success) for one in env.outcomes] == [(0.4, False), (0.1, False)]


def test_a_long_episode_is_thinned_out_and_still_shows_both_ends(lamp, provider):
    rewards(lamp(steps=1000), np.linspace(0, 250, 1000))
    shown = [image.getpixel((0, 0))[0] for image in provider.heard[0].images]
    assert shown == pytest.approx(np.linspace(0, 250, 8), abs=3)


def test_an_outage_is_never_a_zero_and_the_critic_outlasts_it(lamp, provider):
    env, lenient = lamp(steps=1), lamp(steps=9, reward="progress", on_outage="nan")
    provider.script = lambda heard: Raw(503)
    with pytest.raises(NoReward, match="503") as raised:
        rewards(env, [100])
    assert math.isnan(raised.value.transition[1]) and env.outcomes[0].critic_success is None
    assert all(map(math.isnan, rewards(lenient, [50] * 8)))
    provider.script = brightness
    assert lenient.step(100)[1] == 0.4


def test_in_the_background_steps_do_not_wait_and_get_the_same_rewards(lamp, provider):
    gate = threading.Event()
    provider.script = lambda heard: gate.wait() and brightness(heard)
    env = lamp(reward="progress", every=2, background=True)
    given = rewards(env, [50, 100, 200, 150]) + rewards(env, [0, 25, 0, 255])
    assert np.array_equal(given, [0, math.nan] * 4, equal_nan=True) and env.relabelled() == []
    gate.set()
    found = env.relabelled(wait=True)
    assert [(one.episode, one.step) for one in found] == [(0, 1), (0, 3), (1, 1), (1, 3)]
    assert [one.reward for one in found] == pytest.approx([0.4, 0.2, 0.1, 0.9])


def test_it_warns_once_when_the_critic_is_gamed_and_keeps_those_clips(lamp, tmp_path):
    env = lamp(steps=1, window=4, margin=0.5, out=tmp_path)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for action in (0, 255, 255, 0, 200):
            rewards(env, [action])
    with pytest.warns(RewardDrift, match="passed 3 and 1 really") as caught:
        for action in (200, 210, 220):
            rewards(env, [action])
    assert len(caught) == 1
    assert (
        [one.label for one in read_episodes(tmp_path / "fooled")]
        == ["failure"] * 4
        == [e.label for e in env.fooled]
    )
    log = [json.loads(line) for line in (tmp_path / "episodes.jsonl").read_text().splitlines()]
    assert [row["true_success"] for row in log] == [False, True, True] + [False] * 5
    assert env.calls == 5  # A clip that comes again is not paid for again.


@pytest.mark.parametrize("options", [{"reward": "dense"}, {"every": 0}, {"threshold": 2}, {"on_outage": 0}])
def test_bad_options(lamp, options):
    with pytest.raises(BadInput):
        lamp(**options)
