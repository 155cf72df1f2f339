"""Who made an attempt, and the ids by which an agent and an attempt are known in any source."""

import hashlib
import json
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace

from roboproctor.exam.attempt.record import Record
from roboproctor.exam.runs.manifest import Manifest
from roboproctor.llm.providers import PROVIDERS

UNKNOWN: Any = "\0unknown"
"""Stands for what a source does not tell. None, in contrast, means that the agent has no such thing."""

_PLAIN_PATH = re.compile(r"(v\d{1,2}(alpha|beta)?\d?|api|openai|anthropic|google|gemini|inference)?")
_LOCAL_PACKAGE = re.compile(r"(?:([\w.-]+)(?:\[[^]]*\])? *@ *)?((?:git\+)?file:\S+)")


class Identity(NamedTuple):
    """All that decides an agent's actions, besides its name. Any field may be `UNKNOWN`."""

    harness: str | None = UNKNOWN
    harness_version: str | None = UNKNOWN
    program: str | None = UNKNOWN
    model: str | None = UNKNOWN
    effort: str | None = UNKNOWN
    server: str | None = UNKNOWN
    packages: str | None = UNKNOWN
    package_content: str | None = UNKNOWN
    gpu: str | None = UNKNOWN
    memory_limit: float | None = UNKNOWN
    process_limit: float | None = UNKNOWN
    attempt_budget: float | None = UNKNOWN
    time_limit: float | None = UNKNOWN
    fingerprint: str | None = UNKNOWN
    """A hash of the others, which a table may give without them."""

    def may_be(self, other: "Identity") -> bool:
        """Whether the two agree on all that both tell."""
        return self == other or all(
            ours == theirs or UNKNOWN in (ours, theirs) for ours, theirs in zip(self, other, strict=True)
        )


def short_hash(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]


def attempt_id(record: Record) -> str:
    """The same for every copy of an attempt. Two attempts at one scene differ in their start, at least."""
    r = record
    text = f"{r.task} {r.agent!a} {r.setting} {r.seed} {r.repeat} {r.outcome} {r.started_at!r} {r.seconds!r}"
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def served_by(provider: str | None, base_url: str | None) -> str | None:
    """The provider's name, or the address of another server.

    A part of the path that could be a secret is replaced by its hash.
    """
    if not base_url or any(base_url.rstrip("/") == known.url for known in PROVIDERS.values()):
        return provider
    try:
        parts = urlsplit(base_url)
    except ValueError:
        return short_hash(base_url)
    path = (p if _PLAIN_PATH.fullmatch(p) else short_hash(p)[:6] for p in parts.path.rstrip("/").split("/"))
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{'/'.join(path)}"


def completed(record: Record, manifest: Manifest) -> Record:
    """The record with what, in exam version 1, only its run's manifest said of the agent."""
    terms, options = manifest.agents.get(record.agent), manifest.options
    if record.exam_version > 1 or record.ceiling:
        return record
    memory, processes = options.get("memory-limit"), options.get("process-limit")
    return replace(
        record,
        program_hash=terms.fingerprint or None if terms and not record.harness else None,
        asked_effort=terms.effort if terms else record.effort,
        memory_limit=int(memory) if isinstance(memory, int | float) else None,
        process_limit=int(processes) if isinstance(processes, int | float) else None,
        package_hashes=_places_of_local_packages(str(options.get("with", ""))),
    )


@lru_cache(maxsize=100)
def _places_of_local_packages(asked: str) -> dict[str, str]:
    """Their content was not recorded, so where they came from is all that tells two apart."""
    return {name or "local": short_hash(url) for name, url in _LOCAL_PACKAGE.findall(asked)}


def identity_of(record: Record, manifest: Manifest | None = None) -> Identity:
    """The identity of a `completed` record's agent."""
    r = record
    # An agent that was never started has no record of its packages.
    packages_known = r.ended_by or r.ceiling or (manifest and manifest.options.get("with", "none") == "none")
    return _identity(
        None if r.program_hash or r.harness else r.agent.strip(),
        r.provider,
        r.base_url,
        harness=r.harness,
        harness_version=r.harness_version,
        program=r.program_hash,
        model=r.model,
        effort=r.asked_effort,
        packages=listed(r.packages, "==") if packages_known else UNKNOWN,
        package_content=listed(r.package_hashes, "=") if packages_known else UNKNOWN,
        gpu=r.gpu,
        memory_limit=r.memory_limit,
        process_limit=r.process_limit,
        attempt_budget=r.attempt_budget and float(r.attempt_budget),
        time_limit=float(r.time_limit),
    )


@lru_cache(maxsize=10_000)
def _identity(name: str | None, provider: str | None, base_url: str | None, **fields: Any) -> Identity:
    """`name` is given where nothing else says what the agent runs, as for a shell command."""
    identity = Identity(server=served_by(provider, base_url), **fields)
    if identity.packages == UNKNOWN:
        return identity
    return identity._replace(fingerprint=short_hash(name, *identity[:-1]))


def listed(values: Mapping[str, str], sign: str) -> str | None:
    return " ".join(f"{name}{sign}{value}" for name, value in values.items()) if values else None
