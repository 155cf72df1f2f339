"""Identify agents and attempts, so that each is recognised in any run folder or table."""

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
"""Stands for what a source does not state. None, in contrast, means that the agent has no such thing."""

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

    def matches(self, other: "Identity") -> bool:
        """Return whether the two are equal in every field that both know."""
        return self == other or all(
            ours == theirs or UNKNOWN in (ours, theirs) for ours, theirs in zip(self, other, strict=True)
        )


def short_hash(*values: object) -> str:
    """Return 16 hexadecimal digits that identify some JSON values."""
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]


def attempt_id(record: Record) -> str:
    """Return an id that every copy of an attempt shares.

    Two attempts at one scene get different ids, since they differ at least in when they started.
    """
    r = record
    text = f"{r.task} {r.agent!a} {r.setting} {r.seed} {r.repeat} {r.outcome} {r.started_at!r} {r.seconds!r}"
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def served_by(provider: str | None, base_url: str | None) -> str | None:
    """Return who served a model: the provider's name, or the address if it was another server.

    Credentials and the query are left out. Any part of the path that could be a secret is replaced by its
    hash.
    """
    if not base_url or any(base_url.rstrip("/") == known.url for known in PROVIDERS.values()):
        return provider
    try:
        parts = urlsplit(base_url)
    except ValueError:
        return short_hash(base_url)
    path = (p if _PLAIN_PATH.fullmatch(p) else short_hash(p)[:6] for p in parts.path.rstrip("/").split("/"))
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{'/'.join(path)}"


def fill_from_manifest(record: Record, manifest: Manifest) -> Record:
    """Return a record with the agent's program, effort and limits filled in from its manifest.

    Only records of exam version 1 lack them. Any other is returned unchanged.
    """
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
        package_hashes=_hash_local_package_urls(str(options.get("with", ""))),
    )


@lru_cache(maxsize=100)
def _hash_local_package_urls(requirements: str) -> dict[str, str]:
    """Hash each local package's URL, since exam version 1 did not record its content."""
    return {name or "local": short_hash(url) for name, url in _LOCAL_PACKAGE.findall(requirements)}


def identity_of(record: Record, manifest: Manifest | None = None) -> Identity:
    """Return the identity of a record's agent. Pass the record through `fill_from_manifest` first."""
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
        packages=join_pairs(r.packages, "==") if packages_known else UNKNOWN,
        package_content=join_pairs(r.package_hashes, "=") if packages_known else UNKNOWN,
        gpu=r.gpu,
        memory_limit=r.memory_limit,
        process_limit=r.process_limit,
        attempt_budget=r.attempt_budget and float(r.attempt_budget),
        time_limit=float(r.time_limit),
    )


@lru_cache(maxsize=10_000)
def _identity(name: str | None, provider: str | None, base_url: str | None, **fields: Any) -> Identity:
    """Build an identity with its fingerprint.

    `name` goes into the fingerprint. It is given only if nothing else says what runs, as for a shell command.
    """
    identity = Identity(server=served_by(provider, base_url), **fields)
    if identity.packages == UNKNOWN:
        return identity
    return identity._replace(fingerprint=short_hash(name, *identity[:-1]))


def join_pairs(values: Mapping[str, str], sign: str) -> str | None:
    """Join a mapping into text such as "jax==0.10 numpy==2.1", or return None if it is empty."""
    return " ".join(f"{name}{sign}{value}" for name, value in values.items()) if values else None
