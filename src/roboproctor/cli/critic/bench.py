"""The commands that run the public benchmarks."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from roboproctor.cli.critic import options, show
from roboproctor.cli.critic.metrics import show_metrics
from roboproctor.cli.options import Json

if TYPE_CHECKING:
    from roboproctor.critic import Critic

Data = Annotated[str, Argument(metavar="PATH", help="The official data, or any labelled source.")]


@options.with_critic
def rbm(
    critic: "Critic | None",
    path: Data,
    out: options.Out = None,
    only: Annotated[
        str, Option(metavar="PART,...", help="Which parts to run.")
    ] = "ranking,preference,progress",
    seed: options.Seed = 44,
    max_tasks: Annotated[int, Option(metavar="N", help="Ranked tasks per source; 0 for all.")] = 20,
    per_label: Annotated[
        int, Option(metavar="N", help="Ranked episodes per task and label; 0 for all.")
    ] = 1000,
    max_pairs: Annotated[int, Option(metavar="N", help="Pairs per source; 0 for all.")] = 500,
    pairs_per_task: Annotated[int, Option(metavar="N", help="Pairs per task; 0 for all.")] = 0,
    max_progress: Annotated[int, Option(metavar="N", help="Progress episodes per source; 0 for all.")] = 30,
    swap: options.Swap = False,
    examples: options.Examples = None,
    prompt: options.Prompt = None,
    json: Json = False,
) -> None:
    """Run RBM-EVAL-OOD: ranking, preference and progress."""
    from roboproctor.critic.benchmarks.rbm import PARTS, bench_rbm

    with show.running(critic, out) as critic:
        result = bench_rbm(
            critic,
            path,
            out,
            only=only,
            seed=seed,
            max_tasks=max_tasks,
            per_label=per_label,
            max_pairs=max_pairs,
            pairs_per_task=pairs_per_task,
            max_progress=max_progress,
            swap=swap,
            examples=examples,
            prompt=prompt,
        )
    parts = {part: result.summary[part] for part in PARTS if part in result.summary}
    show.finish(result, out, json, lambda _: show_metrics(parts))


@options.with_critic
def robofail(
    critic: "Critic | None",
    path: Data,
    out: options.Out = None,
    examples: options.Examples = None,
    prompt: options.Prompt = None,
    json: Json = False,
) -> None:
    """Run RoboFail: detect failures, and explain them."""
    from roboproctor.critic import bench_robofail

    with show.running(critic, out) as critic:
        result = bench_robofail(critic, path, out, examples=examples, prompt=prompt)
    parsers = {f"{p} parser": result.summary[p] for p in ("strict", "lenient") if p in result.summary}
    if parsers and result.summary["strict"] | {"parser": "lenient"} == result.summary["lenient"]:
        parsers = {"strict and lenient parser": result.summary["strict"]}
    show.finish(result, out, json, lambda _: show_metrics(parsers))
