"""Measure AHA's accuracy and composite ROUGE-L, and the confusion counts. The positive class is failure."""

from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache, partial
from typing import Any

from roboproctor.critic.metrics.means import GroupedMean
from roboproctor.critic.metrics.metric import Metric, source_of
from roboproctor.critic.questions import yes_no
from roboproctor.errors import BadInput
from roboproctor.tables import Row

MAX_TEXT_LENGTH = 20_000
_STOCK_ANSWERS_TRIED = 10


@cache
def scorer() -> Any:
    """Return the ROUGE-L scorer, with stemming."""
    from rouge_score import rouge_scorer, tokenizers

    # Given its tokenizer, it does not set up the root logger to announce the default one.
    return rouge_scorer.RougeScorer(["rougeL"], tokenizer=tokenizers.DefaultTokenizer(use_stemmer=True))


@lru_cache(4096)
def _rouge_l(reference: str, answer: str) -> float:
    return float(scorer().score(reference, answer)["rougeL"].fmeasure)


def _parse_rows(parser: str, rows: Sequence[Row]) -> list[tuple[Row, tuple[bool, str], yes_no.YesNo]]:
    """Return each row that has a reference, with that and its answer parsed. A repeated `id` is skipped."""
    found, seen = [], set()
    for row in rows:
        reference, answer, name = row.text("reference"), row.text("answer") or "", row.text("id")
        if reference is None or (name and (source_of(row), name) in seen):
            continue
        seen.add((source_of(row), name))
        if max(len(reference), len(answer)) > MAX_TEXT_LENGTH:
            row.refuse(f"a text is over the limit of {MAX_TEXT_LENGTH} characters.")
        truth = yes_no.lenient(reference) or row.refuse('the reference must begin with "Yes," or "No,".')
        found.append((row, truth, yes_no.PARSERS[parser](answer)))
    return found


def _aggregate(parser: str, rows: Sequence[Row]) -> GroupedMean:
    """Count an unparsed answer as wrong: a miss on a failure, and a false alarm on a success."""
    totals = GroupedMean(
        "accuracy",
        "rouge_l",
        "success_term",
        "explanation_term",
        "failure_recall",
        "miss_rate",
        "false_alarm_rate",
    )
    for row, (succeeded, why), said in _parse_rows(parser, rows):
        right = said is not None and said[0] == succeeded
        explanation = _rouge_l(why, said[1]) if said and right and not succeeded else 0.0
        success = float(right and succeeded)
        totals.add(
            source_of(row),
            row.text("recording") or row.text("episode") or f"row {row.position}",
            accuracy=right,
            rouge_l=success + explanation,
            success_term=success,
            explanation_term=explanation,
            **(
                {"false_alarm_rate": not right}
                if succeeded
                else {"failure_recall": right, "miss_rate": not right}
            ),
        )
    return totals


def _extras(parser: str, rows: Sequence[Row]) -> dict[str, Any]:
    def always(answer: str) -> dict[str, Any]:
        return {
            **_aggregate(parser, [row.with_cells(answer=answer) for row in rows]).means(),
            "answer": answer,
        }

    parsed = _parse_rows(parser, rows)
    cells = Counter((truth[0], said is not None and said[0] == truth[0]) for _, truth, said in parsed)
    stock = Counter(f"No, {why.strip()}" for _, (succeeded, why), _ in parsed if not succeeded)
    failures = [always(answer) for answer, _ in stock.most_common(_STOCK_ANSWERS_TRIED)] or [always("No,")]
    return {
        "parser": parser,
        "confusion": {
            "tp": cells[False, True],
            "fn": cells[False, False],
            "tn": cells[True, True],
            "fp": cells[True, False],
        },
        "unparsed": sum(said is None for _, _, said in parsed),
        "left_out": len(rows) - len(parsed),
        "baselines": {
            "always yes": always("Yes,"),
            "always fail": max(failures, key=lambda b: b["rouge_l"] or 0),
        },
    }


def robofail(parser: str) -> Metric:
    """Return the metric under one parser.

    A missing answer is wrong, as it is officially. Only a row marked `no_verdict` is left out.
    """
    if parser not in yes_no.PARSERS:
        raise BadInput(f"There is no parser {parser!r}. Choose from: {', '.join(yes_no.PARSERS)}.")
    return Metric(
        "diagnose",
        ["reference", "answer"],
        partial(_aggregate, parser),
        partial(_extras, parser),
        lambda row: True,
        "a row with a `reference`",
    )
