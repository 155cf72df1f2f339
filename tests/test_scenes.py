"""The scene builder, sensors and cloth, on the robots that need no package of models."""

import subprocess
import sys
from importlib import metadata

import numpy as np
import pytest

import roboproctor
from local import LocalRobot
from roboproctor import BadInput
from roboproctor.sim.conditions import state
from roboproctor.sim.control.drone import fly_to
from roboproctor.sim.mujoco.cloth import add_cloth
from roboproctor.sim.mujoco.sensors import add_site_sensor
from roboproctor.sim.robots import CAR, DRONE
from roboproctor.sim.robots.models import MODEL_PACKAGES, load_model
from roboproctor.suites.needs import needs_of_script
from roboproctor.suites.suite import Suite
from support import ROOT

pytestmark = pytest.mark.extensions

NEVER = [state("never", "pose", "It cannot be met.", lambda world: False)]


def task_of(build_scene, robot=DRONE, **rest):
    return robot.task("tests/scene", "Wait.", build_scene, None, NEVER, **rest)


def hold(world, steps):
    for _ in range(steps):
        world.step(world.hold())


def test_defining_tasks_for_any_robot_imports_no_simulator():
    program = "import sys, roboproctor.suites.arena; sys.exit('mujoco' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_the_scenes_of_earlier_versions_come_from_the_same_function():
    task = task_of(lambda scene: scene.marker("disc", (scene.version, 0, 0), 0.1), version=3)
    assert [task.with_scenes_of(version).scene(0).position("disc")[0] for version in (1, 2, 3)] == [1, 2, 3]


@pytest.mark.parametrize("robot", [CAR, DRONE])
def test_a_new_task_s_robot_has_settled_by_step_0(robot):
    world = task_of(lambda scene: None, robot).scene(0)
    assert world.proprio()["acceleration"] == pytest.approx([0, 0, 9.81], abs=0.3)


def test_site_sensors_read_a_distance_and_a_weight():
    def build_scene(scene):
        add_site_sensor(scene, "range", "Ahead.", "rangefinder", "drone", pos=(0.3, 0, 0), quat=(1, 0, 1, 0))
        add_site_sensor(scene, "load", "On its feet.", "touch", "drone", size=(0.4, 0, 0))

    world = task_of(build_scene).scene(0)
    assert world.proprio()["range"] == pytest.approx([9.68], abs=0.03)  # To the hall's wall at x = 10.
    assert world.proprio()["load"] == pytest.approx([9.81], abs=0.1)
    for row in fly_to(world, (0, 0, 0.5)):
        world.step(np.clip(row, -2, 2))
    assert world.proprio()["load"] == 0 and world.senses["load"] == "On its feet."


def test_a_sensor_s_noise_applies_only_in_a_setting_with_noise():
    task = task_of(lambda scene: scene.add_sensor("one", "It is 1.", lambda world: 1.0, noise=0.1))
    exact, noisy = (LocalRobot(task, 0, setting) for setting in ("standard", "standard+noise"))
    assert exact.observe(cameras=[])["proprio"]["one"] == [1]
    assert 0 < abs(noisy.observe(cameras=[])["proprio"]["one"][0] - 1) < 0.5


@pytest.mark.parametrize(
    ("build_scene", "says"),
    [
        (lambda scene: scene.marker("disc", (1, 0, 0), 0.1, colour="mauve"), "no colour 'mauve'.*red"),
        (lambda scene: scene.cameras.clear(), "no camera"),
        (lambda scene: add_site_sensor(scene, "a", "", "smell", "drone"), "Choose one of.*touch"),
        (lambda scene: add_site_sensor(scene, "a", "", "touch", "nose"), "no such body. So far: .*drone"),
        (lambda scene: scene.marker("disc", (1, 2), 0.1), r"'disc' must be \(x, y, z\)"),
        (lambda scene: add_cloth(scene, "a", (1, 0, 0), (0.1, 0.1), "red", grid=(1, 5)), "2 by 2"),
    ],
)
def test_a_mistake_in_a_scene_is_named(build_scene, says):
    with pytest.raises(BadInput, match=says):
        task_of(build_scene).scene(0)


def test_the_robots_are_advised_in_the_versions_that_the_arena_pins():
    assert MODEL_PACKAGES.items() <= Suite("arena").pins.items()


def test_a_package_that_lacks_the_model_is_named_with_its_version():
    with pytest.raises(BadInput, match=f"which numpy {metadata.version('numpy')} does not have"):
        load_model("numpy", "numpy/robot.xml", 0.01)


def test_a_missing_model_package_gives_the_lines_for_the_task_file(tmp_path):
    example, file = ROOT / "examples" / "trot_gates.py", tmp_path / "task.py"
    header, end, rest = example.read_text().partition("# ///\n")
    file.write_text(rest)
    (record,) = roboproctor.run(file, "noop", tmp_path / "run")
    assert record.outcome == "no_verdict" and "mjlab, which is not installed" in record.reason
    assert (header + end).strip() in record.reason
    assert needs_of_script(example).pins == {"mjlab": MODEL_PACKAGES["mjlab"]}


def cloth_over_the_drone(scene):
    scene.rest_seconds = 0
    add_cloth(scene, "cloth", (0.02, 0, 0.3), (0.3, 0.2), "purple", yaw=np.pi / 2, grid=(6, 4))
    scene.ball("last", (2, 0, 0.05), 0.05, 0.1, "red")


def test_a_cloth_starts_flat_and_drapes_over_what_it_falls_on():
    world = task_of(cloth_over_the_drone).scene(0)
    assert world.vertices("cloth")[[0, 3, -1]] == pytest.approx(
        np.array([(0.22, -0.3, 0.303), (-0.18, -0.3, 0.303), (-0.18, 0.3, 0.303)])
    )
    assert not world.touching("cloth")
    hold(world, 50)
    assert world.touches("cloth") and "cloth" in world.touching("drone") and not world.on_robot("cloth")
    assert np.ptp(world.vertices("cloth")[:, 2]) > 0.03
    assert world.touching("last") == {"floor"}


def test_a_cloth_is_one_entry_of_the_state():
    r = LocalRobot(task_of(cloth_over_the_drone))
    r.act([r.spec()["action"]["hold"]] * 2)
    found, world = r.state(), r.timeline.world
    cloth = found["cloths"]["cloth"]
    assert np.array_equal(cloth["vertices"], world.vertices("cloth"))
    assert cloth["velocities"] == pytest.approx(np.tile((0, 0, -0.38), (24, 1)), abs=0.02)
    assert np.shape(cloth["triangles"]) == (30, 3) and set(np.ravel(cloth["triangles"])) == set(range(24))
    assert "cloth_0" not in found["bodies"] and not found["joints"] and "`cloths[name]`" in world.state_notes


def test_a_cloth_goes_on_from_a_loaded_state_to_the_bit():
    world, other = (task_of(cloth_over_the_drone).scene(0) for _ in range(2))
    hold(world, 15)
    other.load(world.save())
    hold(world, 25)
    hold(other, 25)
    assert np.array_equal(world.save(), other.save()) and world.state() == other.state()


@pytest.mark.environments
def test_the_cloth_example_replays_and_its_video_shows_the_cloth_moving(tmp_path):
    import av

    (record,) = roboproctor.run(ROOT / "examples" / "stow_cloth.py", "reference", tmp_path)
    assert record.outcome == "passed"
    assert [replay.exact for replay in roboproctor.verify(tmp_path)] == [True]
    (video,) = roboproctor.video(tmp_path)
    with av.open(str(video)) as opened:
        frames = [frame.to_ndarray(format="rgb24").astype(int) for frame in opened.decode(video=0)]
    first, last = (
        np.argwhere((f[..., 0] > 1.7 * f[..., 1]) & (f[..., 0] > f[..., 2] + 120))
        for f in frames[:: len(frames) - 1]
    )
    assert len(first) > 500 and len(last) > 50
    assert last[:, 1].mean() - first[:, 1].mean() > frames[0].shape[1] / 5
