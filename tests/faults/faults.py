"""The faults. Each takes a trial, runs its command once, and says whether it found something to hit."""

import os
import signal
import time
from contextlib import suppress

import psutil

import roboproctor
from providers import Raw
from scenarios import JOBS, broken_off
from support import eventually


def _signal(trial, wanted, number=signal.SIGKILL):
    """To one process below the command, of those that `wanted` picks by their line and their parent's."""
    process, hit = trial.under_way(), False
    while not hit and process.poll() is None:
        with suppress(psutil.Error):
            lines = {
                child: (" ".join(child.cmdline()), " ".join(child.parent().cmdline()))
                for child in process.children(recursive=True)
            }
            if victims := [child for child, line in lines.items() if wanted(*line)]:
                trial.draw.choice(victims).send_signal(number)
                hit = True
        time.sleep(0.005)
    trial.wait(process)
    return hit


def _is_worker(line, parent):
    return "boot.py" in line and "boot.py" in parent


def kill_runner(trial):
    """The gateway is a thread of it."""
    process = trial.under_way()
    if alive := process.poll() is None:
        process.kill()
        trial.in_flight += JOBS
    trial.wait(process)
    return alive


def stop_runner(trial):
    """As a scheduler does."""
    process = trial.under_way()
    if alive := process.poll() is None:
        process.terminate()
        trial.in_flight += JOBS
    trial.wait(process)
    return alive


def kill_worker(trial):
    return _signal(trial, _is_worker)


def kill_fork_server(trial):
    return _signal(trial, lambda line, parent: "boot.py" in line and "boot.py" not in parent)


def kill_supervisor(trial):
    return _signal(trial, lambda line, parent: line.endswith("supervisor_process.py"))


def kill_sandbox(trial):
    return _signal(
        trial, lambda line, parent: "bwrap" in line.split(" ")[0] and parent.endswith("supervisor_process.py")
    )


def kill_agent(trial):
    trial.crashes += (hit := _signal(trial, lambda line, parent: line == "python ./agent.py"))
    return hit


def hang_simulator(trial):
    return _signal(trial, _is_worker, signal.SIGSTOP)


def fill_disk(trial):
    """For a moment, or until the command has ended."""
    process, ballast = trial.under_way(), trial.half.disk / "ballast"
    alive = process.poll() is None
    with ballast.open("wb", buffering=0) as file:
        deadline = time.monotonic() + trial.draw.choice([0.1, 0.5, 60])
        while time.monotonic() < deadline and process.poll() is None:
            with suppress(OSError):
                file.write(bytes(2**20))
                continue
            time.sleep(0.002)
    ballast.unlink()
    if trial.wait(process) and trial.half.name == "exam":
        trial.in_flight += JOBS  # The run ends at the first attempt that it cannot store.
    return alive


def truncate_record(trial):
    def one_is_stored():
        with suppress(FileNotFoundError):  # A resume moves attempts that have no verdict.
            return trial.half.finished(trial.folder)

    if not trial.kept:
        process = trial.start()
        eventually(one_is_stored)
        process.terminate()
        trial.in_flight += JOBS
        trial.wait(process)
    finished = trial.half.finished(trial.folder)
    if trial.half.name == "exam":
        name = file = trial.draw.choice(sorted(finished))
        size = trial.draw.randrange(file.stat().st_size - 2)
    else:
        file = trial.folder / "replies.jsonl"
        size = file.stat().st_size - trial.draw.randrange(2, 100)
    os.truncate(file, size)
    for name in finished.keys() - trial.half.finished(trial.folder).keys():
        trial.kept.pop(name, None)
        trial.cut += trial.half.name == "critic"
    return True


def second_run_on_the_folder(trial):
    first, second = trial.start(), trial.start()
    statuses = []
    for process in (first, second):
        statuses.append(trial.wait(process))
        assert statuses[-1] == 0 or "Another command is writing" in trial.said, trial.said
    assert 0 in statuses
    return 2 in statuses


def _trouble(trial, reply):
    half, process = trial.half, trial.under_way()
    before, half.trouble = half.troubled, reply
    time.sleep(trial.draw.uniform(0.1, 1))
    half.trouble = None
    trial.wait(process)
    return half.troubled > before


def provider_breaks_off(trial):
    return _trouble(trial, broken_off)


def provider_is_down(trial):
    return _trouble(trial, lambda reply: Raw(503))


def _hostile(trial, program, endings):
    """It sits beside the usual agent, in a run of its own, and must not disturb it."""
    folder = trial.folder.with_name("hostile")
    hostile = trial.start(trial.half.arguments(folder, f"cmd:python -c '{program}'"))
    usual = trial.start()
    assert trial.wait(hostile) == 0 == trial.wait(usual), trial.said
    (row,) = roboproctor.export(folder)
    assert (row["outcome"], row["ended_by"] in endings) == ("failed", True), row
    assert sum(file.stat().st_size for file in folder.rglob("*")) < 9 * 2**20
    psutil.Popen(["rm", "-r", folder]).wait()
    return True


def agent_floods_output(trial):
    return _hostile(trial, "for _ in range(3000): print(65536 * chr(120))", ["exit", "time_limit"])


def agent_forks_without_end(trial):
    return _hostile(trial, "import os, time\nwhile os.fork(): pass\ntime.sleep(99)", ["process_limit"])


def agent_eats_memory(trial):
    return _hostile(trial, "held = []\nwhile True: held.append(bytes([1]) * 2**22)", ["memory_limit"])


OF_THE_CRITIC = [kill_runner, stop_runner, fill_disk, truncate_record, second_run_on_the_folder]
OF_THE_CRITIC += [provider_breaks_off, provider_is_down]
OF_THE_EXAM = [
    *OF_THE_CRITIC,
    kill_worker,
    kill_fork_server,
    kill_supervisor,
    kill_sandbox,
    kill_agent,
    hang_simulator,
]
OF_THE_EXAM += [agent_floods_output, agent_forks_without_end, agent_eats_memory]
