"""Keep attempts apart that were made with different versions of the exam or of a task."""

import sys
from collections import defaultdict
from collections.abc import Collection, Sequence

from roboproctor.exam.analysis.attempts import MISSING, AttemptFacts

Versions = tuple[int | None, str, int | None]
"""The exam's version, a task's id, and that task's version. A version is None if it is not known."""

_MAX_TASKS = 5


def versions_of(attempt: AttemptFacts) -> Versions:
    """Return the versions that an attempt was made with."""
    return attempt.exam_version, attempt.task, attempt.task_version


def version_labels(combinations: Collection[Versions]) -> dict[Versions, str]:
    """Return a label for each combination, such that no label covers two versions of a task or the exam.

    Each task's latest version shares a label with the tasks that have only one, its version before that
    shares the next label, and so on. So tasks stay together if their versions differ only from each other's.
    If nothing needs to be kept apart, the labels are empty.
    """
    versions: dict[int | None, dict[str, list[int | None]]] = defaultdict(lambda: defaultdict(list))
    for exam, task, version in sorted(combinations, key=lambda combination: -(combination[2] or 0)):
        versions[exam][task].append(version)
    labels = {}
    for exam, of_task in versions.items():
        changed = [task for task, found in of_task.items() if len(found) > 1]
        for task, found in of_task.items():
            for age in range(len(found)):
                parts = [f"exam version {exam or 'unknown'}"] * (len(versions) > 1)
                if len(changed) == 1:
                    which = changed[0] if len(of_task) > 1 else "task"
                    parts.append(f"{which} version {of_task[changed[0]][age] or 'unknown'}")
                elif changed:
                    parts.append(f"task versions {age} before the latest" if age else "latest task versions")
                labels[exam, task, found[age]] = ", ".join(parts)
    return labels


def label_versions(attempts: Sequence[AttemptFacts]) -> list[str]:
    """Add the versions to each attempt's `limits` where they differ, and return notes on that.

    An attempt that states no version is given that of the others, if they agree.
    """
    stated = set(map(versions_of, attempts))
    exams = {exam for exam, _, _ in stated} - {None}
    only_exam = next(iter(exams)) if len(exams) == 1 else None
    versions: dict[tuple[int | None, str], set[int]] = defaultdict(set)
    for exam, task, version in stated:
        versions[exam or only_exam, task].update([version] if version else [])
    assumed = 0
    for attempt in attempts:
        attempt.exam_version = attempt.exam_version or only_exam
        known = versions[attempt.exam_version, attempt.task] if attempt.task_version is None else None
        if known and (len(known) == 1 or attempt.outcome == MISSING):
            attempt.task_version = max(known)
            assumed += attempt.outcome != MISSING and attempt.exam_version != 1
    labels = version_labels(set(map(versions_of, attempts)))
    if any(labels.values()):
        for attempt in attempts:
            attempt.version_label = labels[versions_of(attempt)]
            attempt.limits = sys.intern(", ".join(filter(None, (attempt.limits, attempt.version_label))))
    changed = sorted(
        f"{task} ({', '.join(map(str, sorted(found)))})"
        for (_, task), found in versions.items()
        if len(found) > 1
    )
    more = f" and {len(changed) - _MAX_TASKS} more" * (len(changed) > _MAX_TASKS)
    notes = {
        "Attempts differ in exam version, and are shown apart.": len(exams) > 1,
        f"Tasks were sat in different versions, which are shown apart: {', '.join(changed[:_MAX_TASKS])}"
        f"{more}. Tasks with one version stand with the latest.": changed,
        f"{assumed} attempts state no task version, and are taken to have that of the others.": assumed,
    }
    return [note for note, due in notes.items() if due]


def changed_code_warnings(attempts: Sequence[AttemptFacts]) -> list[str]:
    """Warn of each suite whose code changed between attempts at one version of a task.

    The attempts are still pooled, since the change may be only to a comment.
    """
    codes: dict[tuple[str, Versions], set[str]] = defaultdict(set)
    for suite, combination, code in {(a.suite, versions_of(a), a.fingerprint) for a in attempts}:
        codes[suite, combination].update([code] if code else [])
    return [
        f"The code of {suite} changed between attempts at one version of a task, which are pooled. If its "
        "scenes or checks changed, raise the task's version."
        for suite in sorted({suite for (suite, _), found in codes.items() if len(found) > 1})
    ]
