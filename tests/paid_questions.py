"""The questions whose replies stored/replies-1 holds. Release 0.1.0 asked them, of a scripted model."""

from media import episode, write_rows
from roboproctor import Critic
from roboproctor.critic import View

SERVER = "http://127.0.0.1:6398"
"""The address is part of a cache key. Nothing connects to it."""
RUBRIC = [{"criterion": "It goes for the right object", "required": True}, {"criterion": "It grasps"}]
CRITICS = {
    "openai-chat:scripted": {"base_url": f"{SERVER}/v1"},
    "openai:scripted": {"base_url": f"{SERVER}/v1", "effort": "low", "view": View(layout="montage")},
    "anthropic:scripted": {"base_url": SERVER, "structured": False, "view": View(frames=3, size=64)},
    "google:scripted": {"base_url": SERVER, "max_tokens": 500},
}


def ask_all(folder, out=None, **options):
    """Yield the result of each kind of question, with and without examples and a rubric."""
    judged = [episode(0, stages={"reach": "It is near", "lift": "It is up"}), episode(100)]
    labels = ("successful", "suboptimal", "failure")
    examples = [episode(200 + 100 * at, label=label) for at, label in enumerate(labels)]
    rubric = write_rows(folder / "rubric.jsonl", RUBRIC)
    for model, settings in CRITICS.items():
        critic = Critic(model, **settings, **options)
        for ask in (critic.score, critic.prefer, critic.progress, critic.diagnose):
            yield ask(judged, out)
            yield ask(judged, out, examples=examples)
        yield critic.score(judged, out, rubric=rubric)
        yield critic.diagnose(judged, out, rubric=rubric, first_frames="1,all")
        yield critic.prefer(judged, out, swap=True)
