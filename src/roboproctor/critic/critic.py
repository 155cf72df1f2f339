"""`Critic`: a model, how it is shown episodes, and the four questions that it can be asked."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextlib import aclosing, nullcontext
from dataclasses import KW_ONLY, asdict, dataclass, field
from functools import cached_property, partial
from itertools import chain
from typing import Any

from roboproctor.critic import diagnosing
from roboproctor.critic.backends.caller import Caller, DryCaller
from roboproctor.critic.backends.fitted import FittedModel
from roboproctor.critic.backends.hosted import HostedModel
from roboproctor.critic.backends.local import LocalModel
from roboproctor.critic.backends.model import Model
from roboproctor.critic.blocking import blocking
from roboproctor.critic.callbacks import OnProgress
from roboproctor.critic.episodes.sources import SourceLike, open_source
from roboproctor.critic.episodes.view import View
from roboproctor.critic.questions import pairs, questions
from roboproctor.critic.questions.examples import Examples
from roboproctor.critic.questions.preparation import Cuts, Preparation, read_cuts
from roboproctor.critic.questions.questions import Question, V
from roboproctor.critic.results import Result, forecast, summarise
from roboproctor.critic.scheduler import put_all
from roboproctor.critic.store.folder import SUMMARY, CriticFolder, ModelCall, Terms
from roboproctor.critic.store.verdicts import Diagnosis, Preference, ProgressCurve, Score
from roboproctor.errors import BadInput, require
from roboproctor.host.paths import PathLike
from roboproctor.host.storage import write_json
from roboproctor.llm.prices import Price, listed_price, no_price, stated_price
from roboproctor.llm.providers import Endpoint

SEED = 44


@dataclass(frozen=True)
class Critic:
    """A judge of robot videos. The attributes are the flags of `roboproctor critic score`.

    Each question blocks, and has an async twin whose name starts with `a`. Their common arguments:
        source: A path, a Hub id, or episodes.
        out: The folder in which to store replies and verdicts. The same call again resumes it.
        task: The instruction, for a source that holds none.
        examples: A source of labelled episodes to show first.
        prompt: A file, or a folder of them, to use in place of ours.
        first_frames: Such as "1,2,all": ask once for each, showing only that many of the frames.

    An outage or an unusable reply gives a verdict whose outcome is "no_verdict", and raises nothing.
    """

    model: str
    _: KW_ONLY
    view: View = field(default_factory=View)
    base_url: str | None = field(default=None, repr=False)
    effort: str | None = None
    max_tokens: int = 4096
    structured: bool = True
    jobs: int = 8
    timeout: float = 120.0
    retries: int = 5
    price: str | Sequence[float] | None = None
    budget: float | None = None
    cache: Sequence[PathLike] = ()
    dry_run: bool = False
    on_progress: OnProgress | None = None

    def __post_init__(self) -> None:
        require("--max-tokens", self.max_tokens, 1, 1_000_000)
        require("-j", self.jobs, 1, 1024)
        require("--timeout", self.timeout, 0.1, 86_400)
        require("--retries", self.retries, 0, 100)
        if self.budget is not None:
            require("--budget", self.budget, 0, 1_000_000)
        if self.tariff is None and self.budget is not None:
            raise no_price(self.model)

    @cached_property
    def judge(self) -> Model:
        if (kind := self.model.partition(":")[0]) in ("hf", "fit"):
            if self.base_url or self.effort or not self.structured:
                raise BadInput(f"--base-url, --effort and --no-structured do not apply to {kind}: models.")
            return (
                LocalModel(self.model, self.max_tokens)
                if kind == "hf"
                else FittedModel(self.model, self.view)
            )
        endpoint = Endpoint.find(self.model, self.base_url, self.effort)
        return HostedModel(
            self.model, endpoint, max_tokens=self.max_tokens, structured=self.structured, timeout=self.timeout
        )

    @cached_property
    def tariff(self) -> Price | None:
        listed = listed_price(self.judge.endpoint) if isinstance(self.judge, HostedModel) else None
        return listed if self.price is None else stated_price(self.price)

    async def ascore(
        self,
        source: SourceLike,
        out: PathLike | None = None,
        *,
        task: str | None = None,
        examples: SourceLike | None = None,
        rubric: PathLike | None = None,
        prompt: PathLike | None = None,
        first_frames: Cuts = None,
    ) -> Result[Score]:
        """A quality from 0 to 1 for each episode. With a `rubric` file, it is totalled from the criteria."""

        def prepare() -> tuple[Preparation, list[Question[Score]]]:
            ready = Preparation("score", open_source(source, task), self.view, examples, prompt)
            cuts = read_cuts(first_frames, self.view)
            ready.note(first_frames=cuts)
            framing = ready.framing("score", Examples.scored, rubric)
            return ready, [questions.score(e, framing, cut) for e in ready.source.episodes for cut in cuts]

        return await self.put(prepare, out)

    async def aprefer(
        self,
        source: SourceLike,
        out: PathLike | None = None,
        *,
        other: SourceLike | None = None,
        task: str | None = None,
        swap: bool = False,
        seed: int = SEED,
        max_pairs: int = pairs.MAX_PAIRS,
        examples: SourceLike | None = None,
        prompt: PathLike | None = None,
        first_frames: Cuts = None,
    ) -> Result[Preference]:
        """The better of each two episodes with the same task: within `source`, or against `other`.

        `seed` sets the slot order, and which pairs are drawn past `max_pairs`. `swap` asks both ways.
        """
        require("--max-pairs", max_pairs, 1, 1_000_000)

        def prepare() -> tuple[Preparation, list[Question[Preference]]]:
            ready = Preparation("prefer", open_source(source, task), self.view, examples, prompt)
            if other is None:
                chosen = pairs.pairs_within(ready.source.episodes, max_pairs, seed)
            else:
                theirs = open_source(other, task)
                ready.note(other=theirs.name)
                chosen = pairs.pairs_between(ready.source.episodes, theirs.episodes, max_pairs, seed)
            cuts = read_cuts(first_frames, self.view)
            ready.note(swap=swap, seed=seed, max_pairs=max_pairs, first_frames=cuts)
            framing = ready.framing("prefer", Examples.scored)
            return ready, [questions.prefer(p, framing, seed, swap, cut) for p in chosen for cut in cuts]

        return await self.put(prepare, out)

    async def aprogress(
        self,
        source: SourceLike,
        out: PathLike | None = None,
        *,
        task: str | None = None,
        steps: int = 4,
        examples: SourceLike | None = None,
        prompt: PathLike | None = None,
    ) -> Result[ProgressCurve]:
        """0, then `steps` estimates, each from the frames so far and the estimates before it."""
        require("--steps", steps, 1, 100)

        def prepare() -> tuple[Preparation, list[Question[ProgressCurve]]]:
            ready = Preparation("progress", open_source(source, task), self.view, examples, prompt)
            ready.note(steps=steps)
            framing = ready.framing("progress", Examples.staged)
            return ready, [questions.progress(episode, framing, steps) for episode in ready.source.episodes]

        return await self.put(prepare, out)

    async def adiagnose(
        self,
        source: SourceLike,
        out: PathLike | None = None,
        *,
        task: str | None = None,
        examples: SourceLike | None = None,
        rubric: PathLike | None = None,
        prompt: PathLike | None = None,
        first_frames: Cuts = None,
        passed_too: bool = False,
    ) -> Result[Diagnosis]:
        """Whether each episode succeeded, and if not, why. A `rubric`'s required criteria decide it.

        Of a run folder, only the failed attempts are asked about, unless `passed_too`. The answers are also
        left in the run, and the summary has their `agreement` with the true stages.
        """
        opened = diagnosing.episodes_to_diagnose(
            await asyncio.to_thread(open_source, source, task), passed_too
        )

        def assess(verdicts: Sequence[Diagnosis]) -> dict[str, Any]:
            return {} if out is None else diagnosing.store_in_source(opened, self.judge.name, verdicts)

        def prepare() -> tuple[Preparation, list[Question[Diagnosis]]]:
            ready = Preparation("diagnose", opened, self.view, examples, prompt)
            cuts = read_cuts(first_frames, self.view)
            ready.note(first_frames=cuts)
            framing = ready.framing("diagnose", Examples.diagnosed, rubric)
            if rubric and not any(criterion.required for criterion in framing.criteria):
                raise BadInput(
                    f"Success means that the required criteria are met, and {rubric} requires none."
                )
            ask = partial(questions.diagnose, framing=framing, free_text=not self.structured)
            return ready, [ask(episode, first=cut) for episode in ready.source.episodes for cut in cuts]

        return await self.put(prepare, out, assess)

    score = blocking(ascore)
    prefer = blocking(aprefer)
    progress = blocking(aprogress)
    diagnose = blocking(adiagnose)

    @property
    def _jobs(self) -> int:
        return min(self.jobs, self.judge.max_jobs or self.jobs)

    def caller(
        self, folder: CriticFolder | None, store: Callable[[ModelCall], None] | None, gives_up: bool = True
    ) -> Caller:
        """With the replies that `folder` and the caches hold. New ones go to `store`."""
        return (DryCaller if self.dry_run else Caller)(
            self.judge,
            jobs=self._jobs,
            retries=self.retries,
            price=self.tariff,
            budget=self.budget,
            own=folder.calls() if folder else (),
            borrowed=chain.from_iterable(CriticFolder(path).calls() for path in _listed(self.cache)),
            store=store or (lambda call: None),
            make_room=folder.make_room if folder and store else lambda: None,
            gives_up=gives_up,
        )

    async def put(
        self,
        prepare: Callable[[], tuple[Preparation, Sequence[Question[V]]]],
        out: PathLike | None,
        assess: Callable[[Sequence[V]], dict[str, Any]] = lambda verdicts: {},
    ) -> Result[V]:
        """Ask the questions that `prepare` makes, and store all in `out`. `assess` adds to the summary."""
        ready, asked = await asyncio.to_thread(prepare)
        if ready.has_words and not self.judge.reads_text:
            raise BadInput(
                f"{self.model} reads no text, so --prompt, --examples and --rubric would do nothing."
            )
        await ready.check(asked, self.on_progress)
        folder = None if out is None else CriticFolder(out)
        for path in _listed(self.cache):
            CriticFolder(path).terms()
        terms = Terms(
            command=ready.command,
            source=ready.source.name,
            source_kind=ready.source.kind,
            model=self.judge.identity,
            view=asdict(self.view),
            options=ready.options,
        )
        verdicts = [question.blank for question in asked]
        keep = None if self.dry_run else folder
        with keep.claim(terms) if keep else nullcontext() as store:
            ready.keep_frames_in = keep.path if keep else None
            caller = self.caller(folder, store)
            try:
                async with aclosing(caller):
                    await put_all(asked, caller, self._jobs, verdicts, self.on_progress)
            except asyncio.CancelledError:
                if keep and not keep.has_verdicts:  # Those of a finished pass are worth more.
                    keep.store_verdicts(terms, verdicts)
                raise
            if isinstance(caller, DryCaller):
                return Result([], forecast(verdicts, caller))
            if keep:
                keep.store_verdicts(terms, verdicts)
            summary = summarise(verdicts, caller) | assess(verdicts)
            if keep:
                write_json(keep.path / SUMMARY, summary)
        return Result(verdicts, summary)


def _listed(paths: PathLike | Iterable[PathLike]) -> Iterable[PathLike]:
    return paths if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
