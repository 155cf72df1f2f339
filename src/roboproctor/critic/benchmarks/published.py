"""Figures from the report "Beyond the Score" (Simple AI, 2026). They hold for the full official sets only."""

from typing import Any

CREDIT = 'As published in "Beyond the Score" (Simple AI, 2026), with its own prompts.'

RBM: dict[str, dict[str, dict[str, Any]]] = {
    "ranking": {
        "GPT-6-Astra": {"kendall_tau_a": 0.8166},
        "GPT-6-Astra, with examples": {"kendall_tau_a": 0.7953},
        "GPT-5.6-sol": {"kendall_tau_a": 0.75},
        "RynnValue-8B": {"kendall_tau_a": 0.675},
        "Robometer": {"kendall_tau_a": 0.655},
        "DeepSeek-V4.1-Flash": {"kendall_tau_a": 0.53},
    },
    "preference": {
        "GPT-6-Astra": {"accuracy": 0.924},
        "GPT-5.6-sol": {"accuracy": 0.907},
        "Robometer": {"accuracy": 0.825},
        "DeepSeek-V4.1-Flash": {"accuracy": 0.822},
    },
    "progress": {
        "Robometer": {"voc": 94.8},
        "GPT-6-Astra, with examples": {"voc": 94.2},
        "GPT-6-Astra": {"voc": 93.6},
        "GPT-5.6-sol": {"voc": 93.5},
        "DeepSeek-V4.1-Flash": {"voc": 89.7},
    },
}
RBM_ROWS = {
    "mit_franka": 304,
    "usc_koch": 150,
    "usc_xarm": 36,
    "utd_so101": 30,
    "usc_trossen": 27,
    "usc_franka": 24,
}
RBM_RANKED_ROWS, RBM_RANKED_TASKS = 567, 41

ROBOFAIL: dict[str, dict[str, Any]] = {
    "GPT-6-Astra, with examples": {
        "accuracy": 0.8596,
        "rouge_l": 0.499,
        "false_alarm_rate": 0.087,
        "miss_rate": 0.1765,
    },
    "AHA-13B": {"accuracy": 0.661, "rouge_l": 0.29},
    "GPT-6-Astra": {"accuracy": 0.6491, "rouge_l": 0.185, "false_alarm_rate": 0.7826, "miss_rate": 0.0588},
}
ROBOFAIL_DIGEST = "70bf8840d639b2fe"
"""The digest of the official 57 sub-tasks and their answers."""


def with_published(
    summary: dict[str, Any], rows: dict[str, dict[str, Any]], official: bool
) -> dict[str, Any]:
    """Add the published `rows` to a summary, if the set is official and every question has a verdict.

    Leaving out the hard questions would flatter the comparison.
    """
    return summary | {"published": rows} if official and summary["coverage"] == 1 else summary
