"""Have a vision-language model judge robot videos, and measure how far it can be trusted.

The names in `__all__` are the critic's public API.
"""

from roboproctor.critic.bench.rbm import abench_rbm, bench_rbm
from roboproctor.critic.bench.robofail import abench_robofail, bench_robofail
from roboproctor.critic.calibration import calibrate
from roboproctor.critic.comparison import compare
from roboproctor.critic.fitted.fitting import fit
from roboproctor.critic.frames import write_frames
from roboproctor.critic.judge import Critic
from roboproctor.critic.metrics import measure
from roboproctor.critic.probing.asking import aprobe, probe
from roboproctor.critic.results import Result
from roboproctor.critic.selection import select
from roboproctor.critic.verdicts import Diagnosis, Preference, ProgressCurve, Score, Verdict
from roboproctor.critic.view import View
from roboproctor.episodes.episode import Episode
from roboproctor.episodes.sources import read_episodes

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
