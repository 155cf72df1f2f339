"""What every family of the frontier suite must do. Each ground's near misses have a file of their own."""

import numpy as np
import pytest
from near_misses import FRONTIER

from local import blown_up_by_extreme_rows
from roboproctor.exam.session.timeline import Timeline
from roboproctor.sim.family import MAX_LEVEL
from roboproctor.sim.readings import Measured
from roboproctor.suites import proofs

each_family = pytest.mark.parametrize("family", FRONTIER.families, ids=lambda family: family.id)


@each_family
def test_a_family_lists_five_levels_that_say_how_far_an_attempt_got_and_by_what_margin(family):
    tasks = [task for task in FRONTIER.tasks.values() if task.family == family.id]
    assert [task.id for task in tasks] == [f"{family.id}-{level}" for level in range(1, 6)]
    for task in tasks:
        assert family.generate(task.level).id == task.id
        assert task.progress.goal > 0
        assert all(isinstance(stage.check, Measured) for stage in task.stages)
        assert bool(task.hazard) == any(rule.safety for rule in task.rules)


@each_family
def test_levels_above_five_build_differ_and_are_not_met_or_lost_at_the_start(family):
    briefs = set()
    for level in (5, 6, 9, MAX_LEVEL):
        timeline = Timeline(task := family.task(level), 0)
        for _ in range(5):
            timeline.advance(timeline.world.hold())
        assert not (timeline.diverged or timeline.broken_rule or timeline.met)
        briefs.add((task.instruction, *(stage.terms for stage in task.stages), timeline.world.notes))
    assert len(briefs) == 4


@each_family
def test_every_level_is_proven_with_twice_the_references_time_and_none_passes_blind(family):
    stored = proofs.read(FRONTIER)
    for task in map(family.task, range(1, 6)):
        check = stored[task.id].check
        assert check.proves and not check.blind_passed and not check.blind_blew_up, check
        assert 1.4 <= task.horizon / check.reference_time <= 3, task.id


@each_family
def test_extreme_rows_do_not_blow_up_the_hardest_level(family):
    assert not blown_up_by_extreme_rows(family.task(5), seed=7)


@each_family
def test_load_restores_the_drivetrain_the_pictures_and_the_hooks(family):
    world = family.task(3).scene(0)
    low, high = np.array([(column.low, column.high) for column in world.columns]).T
    rows = np.clip(world.hold() + np.random.default_rng(0).normal(0, 0.05, (12, len(low))), low, high)

    def after(rows):
        for row in rows:
            world.step(row)
        return world.save().tobytes(), world.pictured_pose().tobytes(), world.hold().tobytes()

    after(rows[:6])
    midway = world.save()
    end = after(rows[6:])
    after(rows)
    world.load(midway)
    assert after(rows[6:]) == end
