"""Word a paragraph of methods. What the attempts do not record is left unsaid, and never given a default."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from roboproctor import __version__
from roboproctor.errors import BadInput
from roboproctor.exam.analysis.attempts import MISSING, AttemptFacts, grouped, judged
from roboproctor.exam.analysis.identity import UNKNOWN
from roboproctor.exam.session.settings import Setting
from roboproctor.reports.names import agent_label

MAX_LISTED, _FEW = 20, 3
_LAST_DATE = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_SWITCHES = {
    "state": "the exact state of every object",
    "resets": "resets",
    "verdict": "the verdict on request",
    "practice": "a private copy of the scene",
}
_ISOLATIONS = {
    "bwrap": "in a bubblewrap sandbox",
    "landlock": "in a Landlock sandbox",
    "bwrap-commands": "outside the sandbox, with only their commands inside bubblewrap",
    "landlock-commands": "outside the sandbox, with only their commands under Landlock",
    "none": "with no sandbox",
}
_PACKAGES = {"python": "Python", "mujoco": "MuJoCo", "numpy": "NumPy"}


def methods(
    attempts: Sequence[AttemptFacts],
    versions: Sequence[Mapping[str, str]],
    files: Mapping[str, Collection[str]],
) -> str:
    """Return the paragraph as plain text.

    Args:
        attempts: What `read_attempts` returned. At least one has a verdict.
        versions: `Record.versions` of each attempt with a verdict whose record is at hand.
        files: The names of the files that `--files` gave, by agent.
    """
    scored = judged(attempts)
    contestants = [attempt for attempt in scored if not attempt.ceiling]
    parts = (
        _design(scored),
        _agents(scored, files),
        ["The conditions that follow are those of the agents that are not ceilings."]
        * (0 < len(contestants) < len(scored)),
        _settings(contestants),
        _limits(contestants),
        _counting(attempts, scored),
        _versions(scored, versions),
    )
    return " ".join(sentence for part in parts for sentence in part)


def _count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _listing(items: Iterable[Any], last: str = "and") -> str:
    words = list(map(str, items))
    if len(words) > MAX_LISTED:
        words[MAX_LISTED:] = [f"{len(words) - MAX_LISTED} more"]
    return f" {last} ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def _known(values: Iterable[Any]) -> list[Any]:
    return [value for value in values if value not in (None, UNKNOWN)]


def _stated(values: Iterable[Any], form: str, total: int) -> str:
    """Word each known value by `form`. One that does not hold for all `total` attempts gets its count."""
    counts = sorted(Counter(_known(values)).items())
    return _listing(
        (form.format(value) + f" ({_count(n, 'attempt')})" * (n < total) for value, n in counts), "or"
    )


def _ranges(numbers: Iterable[int]) -> Iterator[str]:
    for _, run in groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0]):
        found = [number for _, number in run]
        yield from [f"{found[0]} to {found[-1]}"] if len(found) > 2 else map(str, found)


def _design(scored: Sequence[AttemptFacts]) -> Iterator[str]:
    agents, tasks = {a.agent for a in scored}, {a.task for a in scored}
    families, suites = {a.family for a in scored}, sorted({a.suite for a in scored if "/" in a.task})
    what = _count(len(tasks), "task") if len(tasks) > 1 else f"the task {scored[0].task}"
    what += f" in {_count(len(families), 'family', 'families')}" * (len(families) < len(tasks))
    if len(tasks) > 1 and all("/" in task for task in tasks):
        what += f", from the suite{'s' * (len(suites) > 1)} {_listing(suites)}"
    yield f"We evaluated {_count(len(agents), 'agent')} on {what}."

    scenes, seeds = {a.scene for a in scored}, {a.seed for a in scored}
    sat = Counter((a.agent, a.condition, a.scene) for a in scored)
    fewest, most = min(sat.values()), max(sat.values())
    repeats = f"{fewest} to " * (fewest < most) + _count(most, "attempt")
    yield (
        f"The results cover {_count(len(scenes), 'scene')} (seed{'s' * (len(seeds) > 1)} "
        f"{_listing(_ranges(seeds))}) and {_count(len(scored), 'attempt')}, with {repeats} for each agent, "
        "scene and setting that was sat."
    )
    if len(sat) < len(agents) * len({a.setting for a in scored}) * len(scenes):
        yield "Not every agent has a result for every scene in every setting."
    starts = [start for start in _known(a.started_at for a in scored) if 0 < start < _LAST_DATE]
    if len(starts) == len(scored):
        first, last = (datetime.fromtimestamp(pick(starts), UTC).date() for pick in (min, max))
        yield f"The attempts began {f'on {first}' if first == last else f'between {first} and {last}'} (UTC)."


def _agents(scored: Sequence[AttemptFacts], files: Mapping[str, Collection[str]]) -> Iterator[str]:
    groups, plain = list(grouped(scored, lambda a: a.agent).items()), []
    for agent, group in groups[:MAX_LISTED]:
        name = agent_label({"agent": agent})
        if group[0].ceiling:
            yield f"The agent {name} is a ceiling, which had every privilege in every setting."
        elif facts := list(_agent_facts(group, files.get(agent, ()))):
            yield f"The agent {name} {_listing(facts)}."
        else:
            plain.append(name)
    if plain:
        kind = "other " * (len(plain) < len(groups)) + ("agents were" if len(plain) > 1 else "agent was")
        start = f"The {kind} named" if len(groups) <= MAX_LISTED else "The agents included"
        yield f"{start} {_listing(plain)}."
    if len(groups) > MAX_LISTED:
        yield f"Not described here: {_count(len(groups) - MAX_LISTED, 'further agent')}."


def _agent_facts(group: Sequence[AttemptFacts], files: Collection[str]) -> Iterator[str]:
    identity, total = group[0].identity, len(group)
    if group[0].policy:
        yield "was a policy server"
    if harness := _known([identity.harness]):
        yield " ".join(["ran in the harness", *harness, *_known([identity.harness_version])])
    if _known([identity.model]):
        effort = _stated((a.sent_effort for a in group), "{}", total)
        # A server's address is private, and says nothing to a reader.
        server = "".join(
            " on a custom server" if "://" in name else f" from {name}" for name in _known([identity.server])
        )
        yield f"used the model {identity.model}{server}" + f" at reasoning effort {effort}" * bool(effort)
    if (served := {model for a in group for model in a.served_models}) - {identity.model}:
        yield f"was answered by {_listing(sorted(served))}"
    for packages in _known([identity.packages]):
        yield f"was given the packages {_listing(packages.split())}"
    if files:
        yield f"was given {_listing(sorted(files))} to read"
    if _known([identity.gpu]):
        yield "had access to a GPU"
    if any(a.tool_calls is not None for a in group):
        yield "could call a policy as a tool"


def _settings(contestants: Sequence[AttemptFacts]) -> Iterator[str]:
    groups = grouped(contestants, lambda a: a.setting)
    for name, group in sorted(groups.items(), key=lambda item: -len(item[1]))[:MAX_LISTED]:
        count = _count(len(group), "attempt")
        try:
            # A table from elsewhere may use the same word for something else.
            setting = Setting.parse(name) if all(a.exam_version for a in group) else None
        except BadInput:
            setting = None
        if not setting:
            yield f"The setting {name} had {count}."
            continue
        given = ["the robot's sensors" + " with added noise" * setting.noise]
        for switch, words in _SWITCHES.items():
            if switch == "resets" and setting.max_resets:
                words = f"up to {_count(setting.max_resets, 'reset')}"
            given += [words] * (switch in setting.allowed)
        clock = "paused while it thought"
        if setting.realtime:
            pace = _stated((a.slowdown for a in group), "{:g} s", len(group))
            clock = "ran on while it thought" + f", taking {pace} for each simulated second" * bool(pace)
        yield (
            f"In the setting {name} ({count}), an agent had {'only ' * (len(given) == 1)}{_listing(given)}, "
            f"and the simulation {clock}."
        )


def _limits(contestants: Sequence[AttemptFacts]) -> Iterator[str]:
    total, identities = len(contestants), [a.identity for a in contestants]
    # The limit on memory does not reach an agent that runs elsewhere.
    inside = [a.identity for a in contestants if a.isolation in ("bwrap", "landlock")]
    limits = [
        _stated((one.time_limit for one in identities), "{:,.10g} seconds of wall-clock time", total),
        _stated((one.attempt_budget for one in identities), "${:g} of model calls", total),
        _stated((one.memory_limit for one in inside), "{:,.0f} MB of memory", total),
    ]
    if any(limits):
        # Each limit may be a list of its own, joined by "or".
        yield f"An attempt was limited to {', and to '.join(filter(None, limits))}."
    if where := _stated((_ISOLATIONS.get(a.isolation or "") for a in contestants), "{}", total):
        yield f"Agents ran {where}."


def _counting(attempts: Sequence[AttemptFacts], scored: Sequence[AttemptFacts]) -> Iterator[str]:
    if all(a.exam_version for a in scored):
        yield "Success was decided by each task's checks on the simulator's state."
    outcomes = Counter(a.outcome for a in attempts)
    left_out = {
        f"{_count(outcomes['no_verdict'], 'further attempt')} with no verdict": outcomes["no_verdict"],
        f"{_count(outcomes[MISSING], 'planned attempt')} with no record": outcomes[MISSING],
    }
    if any(left_out.values()):
        yield f"The rates leave out {_listing(words for words, count in left_out.items() if count)}."
    if count := sum(a.blew_up for a in scored):
        yield f"The physics blew up in {_count(count, 'attempt')}, counted as failed."
    for ending, words in (("safety_filter", "A provider's safety filter"), ("context", "A full context")):
        if count := sum(a.ended_by == ending for a in scored):
            yield f"{words} ended {_count(count, 'attempt')}, judged on the scene as it stood."
    if blind := sorted({a.task for a in scored if a.passes_blind}):
        yield f"A program that never looks can pass {_listing(blind)}."
    sizes = {
        len({a.task for a in group}) for group in grouped(scored, lambda a: (a.agent, a.condition)).values()
    }
    if sizes == {1}:
        yield "Rates have 95% Wilson intervals, which take a task's attempts as independent."
    else:
        yield (
            "Rates have 95% Wilson intervals, on an effective number of trials that allows for clustering by "
            "family of tasks (after Korn and Graubard); a rate of one task takes its attempts as independent."
        )


def _versions(scored: Sequence[AttemptFacts], versions: Sequence[Mapping[str, str]]) -> Iterator[str]:
    if exam := _stated((a.exam_version for a in scored), "version {}", len(scored)):
        yield f"The exam's rules were those of {exam}."
    if all(a.task_version for a in scored):
        by_version = grouped(scored, lambda a: a.task_version)
        tasks = {version: sorted({a.task for a in group}) for version, group in by_version.items()}
        stated = (
            f"version {version} ({_listing(names) if len(names) <= _FEW else _count(len(names), 'task')})"
            for version, names in tasks.items()
        )
        which = _listing(stated, "or") if len(tasks) > 1 else f"version {scored[0].task_version}"
        yield f"Tasks were at {which}."
    found: dict[str, set[str]] = {}
    for name, version in dict.fromkeys(pair for one in versions for pair in one.items()):
        found.setdefault(name, set()).add(version)
    if found:
        software = _listing(
            f"{_PACKAGES.get(name, name)} {' or '.join(sorted(numbers))}" for name, numbers in found.items()
        )
        some = f"Of the attempts, {len(versions):,}" if len(versions) < len(scored) else "The attempts"
        yield f"{some} ran on {software}."
    yield f"The analysis was made with roboproctor {__version__}."
