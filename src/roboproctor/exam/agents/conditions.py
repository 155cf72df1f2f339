"""What a command gives all its agents, and the line to a model that it makes for each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from roboproctor.errors import BadInput, require
from roboproctor.exam.attempt.agent import AttemptContext
from roboproctor.exam.gateway.run_budget import RunBudget
from roboproctor.exam.sandbox import local_packages
from roboproctor.exam.sandbox.examinee_python import local_sources
from roboproctor.exam.sandbox.isolation import Limits
from roboproctor.llm.prices import Price, listed_price, no_price, stated_price
from roboproctor.llm.providers import Endpoint

if TYPE_CHECKING:
    from roboproctor.exam.gateway.server import Gateway


@dataclass(frozen=True, kw_only=True)
class Conditions:
    isolation: str | None = None
    limits: Limits = field(default_factory=Limits)
    packages: Sequence[str] = ()
    gpu: bool = False
    model: str | None = None
    base_url: str | None = field(default=None, repr=False)
    effort: str | None = None
    prices: Sequence[str] = ()
    """Each "IN,OUT[,CACHED[,WRITE]]" for every model, or with "MODEL=" before it for one."""
    attempt_budget: float | None = None
    run_budget: RunBudget | None = None

    def __post_init__(self) -> None:
        require("--memory-limit", self.limits.memory_mb, 64, 2**24)
        require("--process-limit", self.limits.processes, 4, 2**16)
        for flag, dollars in self._budgets.items():
            require(flag, dollars, 0.000001, 10_000_000)
        for package in self.packages:
            if not (package[:1].isalnum() or package.startswith((".", "/", "~"))) or "\0" in package:
                raise BadInput(
                    f"--with takes a package, such as torch, jax==0.10.2 or ./mine, and not {package!r}."
                )
        object.__setattr__(self, "packages", [local_packages.absolute(package) for package in self.packages])

    @cached_property
    def _local(self) -> tuple[dict[str, str], dict[str, str]]:
        """Read once, so that editing a package during a run changes nothing."""
        for package in self.packages:
            local_packages.require_present(package)
        return local_sources(self.packages)

    @property
    def local_sources(self) -> dict[str, str]:
        """The hash of each local package's files, by address. Asking for it builds them."""
        return self._local[0]

    @property
    def package_names(self) -> list[str]:
        """The packages as they were asked for, but the local ones by name, with no path of the host."""
        return [*(one for one in self.packages if not local_packages.address_of(one)), *self._local[1]]

    @property
    def _budgets(self) -> dict[str, float]:
        given = {
            "--attempt-budget": self.attempt_budget,
            "--budget": self.run_budget.limit if self.run_budget else None,
        }
        return {flag: dollars for flag, dollars in given.items() if dollars is not None}

    def options(self) -> dict[str, float | str]:
        """Those that change results, by flag."""
        hashes = self._local[1]
        packages = (
            f"{name} (content {hashes[name]})" if name in hashes else name for name in self.package_names
        )
        return {
            "memory-limit": self.limits.memory_mb,
            "process-limit": self.limits.processes,
            "attempt-budget": self.attempt_budget or "none",
            "with": " ".join(sorted(packages)) or "none",
            "gpu": "on" if self.gpu else "off",
        }

    def connection(self, endpoint: Endpoint) -> "ModelConnection":
        stated = {name: rates for name, _, rates in (price.rpartition("=") for price in self.prices)}
        rates = stated.get(endpoint.model, stated.get(""))
        price = listed_price(endpoint) if rates is None else stated_price(rates)
        if price is None and self._budgets:
            raise no_price(endpoint.model)
        assert self.run_budget
        return ModelConnection(endpoint, price, self.attempt_budget, self.run_budget)

    def refuse_unused(self, models: Sequence[str]) -> None:
        """`models` are those that the agents use."""
        given = {
            "-m": self.model,
            "--base-url": self.base_url,
            "--effort": self.effort,
            "--price": self.prices,
        }
        if not models and (
            flag := next((flag for flag, value in (given | self._budgets).items() if value), None)
        ):
            raise BadInput(
                f"{flag} was given, and no agent uses a model. Name one with -m, or as codex:MODEL."
            )
        for name in (price.rpartition("=")[0] for price in self.prices):
            if name and name not in models:
                raise BadInput(f"--price names {name}, and the models are: {', '.join(models)}.")


@dataclass(frozen=True)
class ModelConnection:
    """One agent's way to its model."""

    endpoint: Endpoint
    price: Price | None
    attempt_budget: float | None
    run_budget: RunBudget

    @property
    def facts(self) -> dict[str, Any]:
        """Fields of the record."""
        endpoint = self.endpoint
        where = {"provider": endpoint.provider.maker, "base_url": endpoint.public_url}
        return {
            "model": endpoint.model,
            "effort": endpoint.effort,
            "asked_effort": endpoint.effort,
            "attempt_budget": self.attempt_budget,
            **where,
        }

    def open(self, context: AttemptContext) -> "Gateway":
        from roboproctor.exam.gateway.meter import Meter
        from roboproctor.exam.gateway.server import Gateway
        from roboproctor.exam.gateway.transcript import Transcript

        meter = Meter(
            self.endpoint.model, self.price, self.attempt_budget, self.run_budget, context.time_limit
        )
        return Gateway(self.endpoint, meter, Transcript(context.output.parent, context.started_at))
