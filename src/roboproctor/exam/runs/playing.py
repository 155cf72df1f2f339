"""`roboproctor play`: attempts by an agent that the user brings, stored in a run like any others."""

import itertools
import logging
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from roboproctor.errors import BadInput
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.play.player import Player, on_interrupt
from roboproctor.exam.play.sandboxed import SandboxedPlayer
from roboproctor.exam.runs.folder import RunFolder
from roboproctor.exam.runs.host import ThisMachine
from roboproctor.exam.runs.plan import TIME_LIMIT, Names, Plan, find_settings
from roboproctor.exam.runs.resuming import begin_or_resume
from roboproctor.exam.runs.scheduler import needs_sitting, place_of_attempt, sit_and_store
from roboproctor.host.paths import PathLike
from roboproctor.suites.catalogue import Selectors, select

log = logging.getLogger(__name__)


def plan_play(
    selectors: Selectors,
    out: PathLike,
    player: Player | SandboxedPlayer,
    *,
    setting: str = "standard",
    allow: Names = (),
    seed: int = 0,
    time_limit: float = TIME_LIMIT,
    slowdown: float = 1.0,
) -> Plan:
    """Check the flags of `roboproctor play`, and plan one attempt at each task for `player`."""
    entries, settings = select(selectors), find_settings(setting, allow)
    sandboxed = isinstance(player, SandboxedPlayer)
    if len(settings) > 1 or (len(entries) > 1 and not sandboxed):
        raise BadInput(
            f"play takes one task and one setting, such as {entries[0].task.id} and standard. "
            "With --sandbox it takes several tasks."
        )
    return Plan(
        folder=RunFolder(out),
        entries=entries,
        agents=[player],
        settings=settings,
        seeds=1,
        first_seed=seed,
        repeats=1,
        time_limit=time_limit,
        slowdown=slowdown,
        conditions=player.conditions if isinstance(player, SandboxedPlayer) else None,
    )


def play(plan: Plan) -> Record:
    """Open the plan's one attempt to its player, wait for its end, and return its stored record.

    If the run already holds a verdict of that player on that scene, the attempt is stored as a repeat.
    """
    folder = plan.folder
    with begin_or_resume(plan, 1, None, adding=True), closing(ThisMachine(1, cameras=True)) as host:
        (first,) = plan
        repeats = (replace(first, repeat=repeat) for repeat in itertools.count())
        attempt = next(one for one in repeats if needs_sitting(folder.record(place_of_attempt(one))))
        host.prepare([attempt])
        folder.add_to_plan(replace(plan, repeats=attempt.repeat + 1).grid())
        return sit_and_store(attempt, host, folder)


def play_in_turn(
    plan: Plan,
    player: SandboxedPlayer,
    on_ready: Callable[[Path, Path], None],
    on_record: Callable[[Record], None],
) -> list[Record]:
    """Open each attempt that has no verdict yet to the player, when it asks for the next.

    Ctrl-C ends the sitting. An attempt that is under way is then judged as it stands, so that stopping earns
    no second try. It must be called in the main thread.

    Args:
        plan: From `plan_play`.
        player: The plan's agent.
        on_ready: Called with the paths of the script that enters the workspace, and of the instructions.
        on_record: Called with each new record, once it is stored.

    Returns:
        The plan's stored records, from this sitting and earlier ones.
    """
    folder = plan.folder
    with begin_or_resume(plan, 1, None), ExitStack() as cleanup:
        due = [one for one in plan if needs_sitting(folder.record_unless_damaged(place_of_attempt(one)))]
        if len(due) < len(plan):
            log.info("%d of %d attempts are already stored.", len(plan) - len(due), len(plan))
        if due:
            host = cleanup.enter_context(closing(ThisMachine(1, cameras=True)))
            host.prepare(due)
            folder.add_to_plan(plan.grid())
            cleanup.enter_context(on_interrupt(player.leave))
            own = cleanup.enter_context(player.serving())
            script = own.write_activate(folder.path, own.bin, {})
            cleanup.callback(script.unlink, missing_ok=True)
            on_ready(script, own.instructions)
        for number, attempt in enumerate(due, 1):
            if not player.wait_for_player(f"Task {number} of {len(due)}"):
                break
            record = sit_and_store(attempt, host, folder)
            player.report_failed_start(record.reason)
            on_record(record)
        return list(filter(None, (folder.record_unless_damaged(place_of_attempt(one)) for one in plan)))
