"""Have a vision-language model judge robot videos, and measure how far it can be trusted.

The names in `__all__` are the critic's public API.
"""

from roboproctor.bridge.probe.asking import aprobe, probe
from roboproctor.critic.benchmarks.rbm import abench_rbm, bench_rbm
from roboproctor.critic.benchmarks.robofail import abench_robofail, bench_robofail
from roboproctor.critic.curation.calibration import calibrate
from roboproctor.critic.curation.comparison import compare
from roboproctor.critic.curation.selection import select
from roboproctor.critic.episodes.episode import Episode
from roboproctor.critic.episodes.sources import read_episodes
from roboproctor.critic.frames import write_frames
from roboproctor.critic.judge import Critic
from roboproctor.critic.metrics import measure
from roboproctor.critic.questions.view import View
from roboproctor.critic.results import Result
from roboproctor.critic.store.verdicts import Diagnosis, Preference, ProgressCurve, Score, Verdict
from roboproctor.critic.training.fitting import fit

__all__ = [
    "Critic",
    "Diagnosis",
    "Episode",
    "Preference",
    "ProgressCurve",
    "Result",
    "Score",
    "Verdict",
    "View",
    "abench_rbm",
    "abench_robofail",
    "aprobe",
    "bench_rbm",
    "bench_robofail",
    "calibrate",
    "compare",
    "fit",
    "measure",
    "probe",
    "read_episodes",
    "select",
    "write_frames",
]
