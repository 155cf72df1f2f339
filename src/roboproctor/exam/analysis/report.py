"""The public `report`: from a run's index if that is current, or else from the attempts."""

from roboproctor.exam.analysis import report_index
from roboproctor.exam.analysis.source_paths import Sources, paths_of
from roboproctor.json_types import Json


def report(run: Sources) -> Json:
    """Analyse the attempts of one or more runs: rates, repeats, failures, control methods and cost.

    Copies of an attempt count once, and agents or conditions that differ are never pooled. docs/analysis.md
    describes each analysis. The report of one large run is kept in an index in its folder, and is reused
    until anything that it was made from changes.

    Args:
        run: The path of a run folder or of a table such as `roboproctor export` writes, or several such
            paths.

    Returns:
        What `roboproctor report --json` prints, which `write_report` takes. Rates are from 0 to 1, and come
        with the `low` and `high` of a 95% interval. The keys are:

        - `attempts`, `tasks`, `families`: how many there are.
        - `rates`: the leaderboard, with a row for each agent and setting.
        - `by_task`, `by_suite`, `by_embodiment`: the same, broken down.
        - `mean_level`, `by_level`, `level_reached`: for tasks that have levels, how far up each agent got.
        - `safety`: for tasks with hazards, how often it did no harm, beside how often it passed.
        - `transfer`: how the programs that were handed in did on unseen scenes.
        - `no_verdict`, `missing`, `crashes`, `blow_ups`, `passes_blind`: what limits those rates.
        - `model_endings`: the attempts that a safety filter or a full context ended.
        - `other_models`: the agents that were served by another model than they asked for.
        - `repeats`, `ladder`: what further attempts and further privileges gain.
        - `concentration`, `stage_agreement`, `stage_failures`, `failure_habits`: where attempts fail.
        - `diagnoses`: how well critics explained the failures.
        - `overlap`, `unpassed`: which scenes the agents pass in common, and which tasks none does.
        - `methods`, `method_by_attempt`: how the agents controlled the robot.
        - `costs`: dollars, tokens and seconds against success.
        - `left_out`: each analysis that the data cannot support, with what it would need.
        - `notes`: warnings, as sentences.

    Raises:
        BadInput: If a path is neither a run folder nor a table that can be read.
    """
    paths = paths_of(run)
    if len(paths) == 1 and (stored := report_index.current_report(paths[0])) is not None:
        return stored
    # Importing these takes longer than loading an index.
    from roboproctor.exam.analysis import report_inputs, reporting, sources

    def from_records() -> Json:
        return reporting.analyse(*sources.read_attempts(paths))

    if len(paths) == 1 and report_inputs.may_have_index(paths[0]):
        return report_index.make_and_store(paths[0], from_records, report_inputs.watches)
    return from_records()
