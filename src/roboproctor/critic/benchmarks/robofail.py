"""Run RoboFail: tell failure from success, and say what went wrong."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from roboproctor.critic.benchmarks import published
from roboproctor.critic.blocking import blocking
from roboproctor.critic.critic import Critic
from roboproctor.critic.episodes.sources import SourceLike, open_source
from roboproctor.critic.metrics import as_rows, find_metric
from roboproctor.critic.questions import questions, yes_no
from roboproctor.critic.questions.examples import Examples
from roboproctor.critic.questions.preparation import Preparation
from roboproctor.critic.questions.questions import Question
from roboproctor.critic.results import Result
from roboproctor.critic.store.verdicts import Diagnosis
from roboproctor.errors import BadInput
from roboproctor.host.paths import PathLike


async def abench_robofail(
    critic: Critic,
    source: SourceLike,
    out: PathLike | None = None,
    *,
    examples: SourceLike | None = None,
    prompt: PathLike | None = None,
) -> Result[Diagnosis]:
    """Run the RoboFail benchmark, and score it as AHA does.

    Args:
        critic: The critic to measure.
        source: RoboFail's JSON file or its folder, or any source whose episodes have an `answer` or a label.
        out: The folder in which to store replies and verdicts. The same call again resumes it.
        examples: A source of labelled episodes to show first.
        prompt: A file, or a folder of them, to use in place of our prompt.

    Returns:
        The verdicts. The summary has the metrics under each parser, as `strict` and `lenient`, and whether
        the set is `official`.
    """
    critic.backend.require("diagnose", text=(examples, prompt))

    def prepare() -> tuple[Preparation, list[Question[Diagnosis]]]:
        prepared = Preparation("bench robofail", open_source(source), critic.view, examples, prompt)
        context = prepared.context("diagnose", Examples.for_diagnosis)
        asked = [questions.diagnose(episode, context) for episode in prepared.source.episodes]
        if not (known := [question for question in asked if question.blank.reference]):
            raise BadInput(
                "The benchmark needs an `answer`, or a `label` of successful or failure, for episodes."
            )
        return prepared, known

    return await critic.ask_all(prepare, out, _assess)


bench_robofail = blocking(abench_robofail)


def _assess(verdicts: Sequence[Diagnosis]) -> dict[str, Any]:
    rows = as_rows(verdicts)
    official = digest(verdicts) == published.ROBOFAIL_DIGEST
    summaries = {parser: find_metric("robofail", parser).summary(rows) for parser in yes_no.PARSERS}
    by_parser = {
        name: published.with_published(one, published.ROBOFAIL, official) for name, one in summaries.items()
    }
    return {"official": official, **by_parser}


def digest(verdicts: Sequence[Diagnosis]) -> str:
    """Hash the questions and their known answers, by which the official set is recognised."""
    references = sorted((verdict.task, verdict.reference) for verdict in verdicts)
    return hashlib.sha256(json.dumps(references).encode()).hexdigest()[:16]
