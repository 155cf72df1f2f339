"""What differs is never pooled, and what does not differ is never split."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import board, exported, first_export, new, old, store

import roboproctor
from roboproctor.exam.analysis.identity import served_by
from roboproctor.exam.analysis.versions import version_labels
from roboproctor.reports.names import agent_label
from roboproctor.suites.suite import Suite

MODEL = {"provider": "openai", "model": "m"}
AGENTS = [
    ({"program_hash": "a" * 16}, {"program_hash": "b" * 16}, "program aaaaaa", "program bbbbbb"),
    (MODEL | {"model": "good"}, MODEL | {"model": "bad"}, "model good", "model bad"),
    (MODEL | {"asked_effort": "none"}, MODEL, "effort none", "effort default"),
    (MODEL, MODEL | {"base_url": "http://gpu:8000/v1"}, "server openai", "server gpu:8000/v1"),
    ({"harness_version": "1.0"}, {"harness_version": "1.1"}, "harness version 1.0", "harness version 1.1"),
    (
        {"packages": {"jax": "1", "six": "1"}},
        {"packages": {"jax": "1", "six": "2"}},
        "packages six==1",
        "packages six==2",
    ),
    (
        {"package_hashes": {"mine": "c" * 16}},
        {"package_hashes": {"mine": "d" * 16}},
        "package content mine=cccccc",
        "package content mine=dddddd",
    ),
    ({}, {"memory_limit": 256}, "memory limit 4096", "memory limit 256"),
    ({}, {"process_limit": 8}, "process limit 512", "process limit 8"),
    ({}, {"attempt_budget": 0.5}, "attempt budget none", "attempt budget 0.5"),
    ({"gpu": "H100"}, {}, "gpu H100", "gpu none"),
]
CONDITIONS = [
    ({}, {"isolation": "none"}, "isolation bwrap", "isolation none"),
    ({}, {"time_limit": 60}, "time limit 1800", "time limit 60"),
    ({"slowdown": 1}, {"slowdown": 4}, "slowdown 1", "slowdown 4"),
    ({}, {"task_version": 2}, "task version 1", "task version 2"),
    ({}, {"exam_version": 3}, "exam version 2", "exam version 3"),
]


def two_runs(folder, passing, failing):
    return [
        store(folder / name, [new(passed, seed, **fields) for seed in range(3)])
        for name, passed, fields in (("a", 1, passing), ("b", 0, failing))
    ]


@pytest.mark.parametrize(("passing", "failing", "first", "second"), AGENTS)
def test_agents_that_differ_get_names_that_say_how(tmp_path, passing, failing, first, second):
    a, b = two_runs(tmp_path, passing, failing)
    names = [f"agent.py [{label}]" for label in (first, second)]
    assert board(a, b) == board(exported(b), exported(a)) == [(names[0], "", 3, 0), (names[1], "", 0, 3)]
    assert board(a) == [("agent.py", "", 3, 0)]
    assert len({row["agent_fingerprint"] for run in (a, b) for row in roboproctor.export(run)}) == 2
    for sides in (names, (first, second)):
        (one,) = roboproctor.compare([a, b], *sides)["comparisons"]
        assert (one["a"]["agent"], one["b"]["agent"], one["difference"]) == (*names, 1)


@pytest.mark.parametrize(("passing", "failing", "first", "second"), CONDITIONS)
def test_conditions_that_differ_are_shown_apart(tmp_path, passing, failing, first, second):
    a, b = two_runs(tmp_path, passing, failing)
    expected = {("agent.py", first, 3, 0), ("agent.py", second, 0, 3)}
    assert set(board(a, b)) == set(board(exported(a), exported(b, "jsonl"))) == expected
    (one,) = roboproctor.compare([a, b], first, second)["comparisons"]
    assert (one["a"]["limits"], one["b"]["limits"], one["difference"]) == (first, second, 1)


def test_one_agent_is_one_row_over_versions_efforts_carried_and_attempts_that_never_started(tmp_path):
    own = MODEL | {"packages": {"six": "1"}}
    records = [new(1, **own, effort="medium"), new(0, task="lab/push", task_version=2, **own)]
    records += [new(None, 1, **MODEL), new(1, agent="reference", ceiling=True, isolation="none")]
    run = store(tmp_path / "run", records, options={"with": "six"})
    other = store(tmp_path / "other", [new(1, 2, **own)])
    expected = [("agent.py", "", 2, 1), ("reference", "", 1, 0)]
    assert board(run, other) == board(exported(run), other) == expected


def test_a_task_that_changed_is_apart_and_the_others_stand_with_its_latest_version(tmp_path):
    before = store(tmp_path / "before", [new(1), new(1, task="lab/push")])
    after = store(tmp_path / "after", [new(0, task_version=2), new(1, 1, task="lab/push")])
    assert board(before, after) == [
        ("agent.py", "lab/reach version 1", 1, 0),
        ("agent.py", "lab/reach version 2", 2, 1),
    ]


@settings(max_examples=60, derandomize=True)
@given(st.sets(st.tuples(st.integers(1, 2), st.sampled_from("abc"), st.integers(1, 3)), min_size=1))
def test_no_label_holds_two_versions_and_there_are_no_more_labels_than_that_takes(editions):
    labels = version_labels(editions)
    assert len({(label, task) for (_, task, _), label in labels.items()}) == len(editions)
    assert len({(label, exam) for (exam, _, _), label in labels.items()}) == len(set(labels.values()))
    most = [max(sum(one[:2] == (exam, task) for one in editions) for task in "abc") for exam in (1, 2)]
    assert len(set(labels.values())) == sum(most)


def test_runs_of_the_first_release_are_told_apart_by_their_manifests(tmp_path):
    def run(name, passed, fingerprint="a" * 16, effort=None, memory=4096, asked="none"):
        terms = {"agent.py": {"fingerprint": fingerprint, "isolation": "bwrap", "effort": effort}}
        options = {"memory-limit": memory, "process-limit": 512, "with": asked}
        return store(tmp_path / name, [old(passed, effort=effort)], agents=terms, options=options)

    base = run("base", 1)
    for other, label in [
        (run("program", 0, fingerprint="b" * 16), "program bbbbbb"),
        (run("memory", 0, memory=256), "memory limit 256"),
        (run("effort", 0, effort="medium"), "effort medium"),
        (run("package", 0, asked="mine @ file:///src/mine"), "package content mine="),
    ]:
        assert board(base, other) == board(exported(base), exported(other))
        assert board(base, other)[1][0].startswith(f"agent.py [{label}")
    assert board(base, run("same", 0), first_export(base)) == [("agent.py", "", 1, 1)]
    # An export of that release does not say which program it was, so it is not taken for the same.
    assert board(base, first_export(tmp_path / "program"))[1] == ("agent.py [program unknown]", "", 0, 1)


def test_the_server_is_named_without_secrets():
    assert served_by(None, None) is None
    assert served_by("openai", None) == served_by("openai", "https://api.openai.com/v1/") == "openai"
    assert served_by("openai", "http://me:hunter2@Gpu:8000/v1?key=hunter2") == "http://gpu:8000/v1"
    one, other = (served_by("openai", f"https://proxy.example/{token}/v1") for token in ("hunter", "hunted"))
    assert one != other and "hunt" not in one and one.endswith("/v1")


def test_a_shortened_name_still_says_how_it_differs():
    assert agent_label({"agent": f"cmd:{'x' * 99} [model one, effort high, server a.example]"}).endswith(
        "x [model one, effort high, server a.example]"
    )


def test_families_are_the_unit_of_every_interval(tmp_path):
    def report(name, family_of):
        records = [
            new(
                (task // 5 + (agent == "b")) % 2,
                seed,
                task=f"lab/t{task}",
                agent=agent,
                repeat=repeat,
                family=family_of(task),
            )
            for task in range(10)
            for agent in "ab"
            for seed, repeat in ((0, 0), (0, 1))
        ]
        return roboproctor.report(store(tmp_path / name, records))

    def estimates(found):
        if isinstance(found, dict) and found.get("rate") is not None and found["tasks"] > 1:
            yield found
        for inner in found.values() if isinstance(found, dict) else found if isinstance(found, list) else ():
            yield from estimates(inner)

    alone, related = report("alone", lambda task: f"f{task}"), report("related", lambda task: f"f{task // 5}")
    pairs = list(zip(estimates(alone), estimates(related), strict=True))
    assert len(pairs) > 20
    for narrow, wide in pairs:
        assert narrow["rate"] == wide["rate"] and wide["families"] <= 2
        assert wide["high"] - wide["low"] > narrow["high"] - narrow["low"] + 0.05
    assert (related["rates"][0]["low"], related["rates"][0]["high"]) == pytest.approx(
        (0.0945, 0.9055), abs=1e-4
    )


def test_older_records_take_the_shipped_tasks_present_family(tmp_path):
    tasks = Suite("robosuite").tasks.values()
    run = store(tmp_path / "run", [old(1, task=task.id) for task in tasks])
    families = {task.id: task.family_id for task in tasks}
    assert {row["task"]: row["family"] for row in roboproctor.export(run)} == families
    for source in (run, first_export(run)):
        assert roboproctor.report(source)["rates"][0]["families"] == len(set(families.values())) < len(tasks)
