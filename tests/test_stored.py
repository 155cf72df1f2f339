"""Folders written by earlier releases open whole. The files under stored/ are never edited."""

import roboproctor
from paid_questions import ask_all
from roboproctor.critic import measure, select
from roboproctor.critic.store.folder import CriticFolder
from roboproctor.critic.training.stored import read_about
from support import ROOT

STORED = ROOT / "tests" / "stored"


def test_a_run_of_format_1():
    rows = roboproctor.export(STORED / "run-1")
    assert [(row["agent"], row["outcome"], row["failed_stage"]) for row in rows] == [
        ("noop", "failed", "reach"),
        ("reference", "passed", None),
    ]
    assert [rate["rate"] for rate in roboproctor.report(STORED / "run-1")["rates"]] == [0, 1]


def test_a_run_of_format_1_replays_to_the_bit():
    replays = roboproctor.verify(STORED / "run-1")
    assert [(replay.replayed, replay.exact, replay.faults) for replay in replays] == [(True, True, ())] * 2


def test_replies_that_were_paid_for_are_found_again(tmp_path):
    """A changed prompt, picture or cache key would make the dry run count a call."""
    forecasts = [r.summary for r in ask_all(tmp_path, cache=[STORED / "replies-1"], dry_run=True)]
    assert len(forecasts) == 44
    assert all(forecast["calls"] == 0 < forecast["reused"] for forecast in forecasts), forecasts


def test_options_that_a_local_model_once_took_are_still_taken(caplog):
    fitted = roboproctor.Critic(f"fit:{STORED / 'fit-1'}", max_tokens=9, timeout=9, price="0,0", budget=1)
    assert (fitted.tariff is not None, fitted.judge.name) == (True, fitted.model)
    roboproctor.Critic("hf:some/model", timeout=9)
    assert "no effect on hf:some/model: --timeout" in caplog.text


def test_a_critics_output_of_format_1(tmp_path):
    """Its answers were scripted."""
    stored = CriticFolder(STORED / "critic-1")
    kinds = [type(verdict).__name__ for verdict in stored.verdicts()]
    assert kinds == ["Score"] * 3 + ["Preference"] * 3 + ["ProgressCurve"]
    assert [v.success for v in CriticFolder(stored.path / "earlier/1").verdicts()] == [True, True, None]
    assert len(list(stored.calls())) == 13
    assert measure("ranking", stored.path)["kendall_tau_a"] == 1
    chosen = select(stored.path, tmp_path)
    assert (chosen["threshold"], chosen["keep"], chosen["review"]) == (0.55, ["from-0"], ["from-200"])


def test_a_fitted_model_of_format_1():
    """test_fitted.py loads its weights too."""
    assert read_about(STORED / "fit-1").tasks == {"Move the square to the right": ["start", "arrive"]}
