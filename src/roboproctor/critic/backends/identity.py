"""Digest what decides a plug-in's answers, so that a changed model never gets another's cached ones."""

import hashlib
import inspect
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path


def digest_of_file(kind: type) -> str | None:
    """Return a digest of the file that defines a class, or None if it has none, as in a notebook."""
    try:
        return digest(Path(inspect.getfile(kind)).read_bytes())
    except (OSError, TypeError):
        return None


def digest_of_arguments(arguments: Sequence[object], options: Mapping[str, object]) -> str:
    """Return a digest of a constructor's arguments, which starts with "?" if some could not be compared.

    Only plain data and paths can be. Of any other object, only the type counts.
    """
    opaque = []

    def encode(value: object) -> str:
        if isinstance(value, os.PathLike):
            return os.fsdecode(value)
        opaque.append(value)
        return type(value).__qualname__

    try:
        text = json.dumps([arguments, options], sort_keys=True, default=encode)
    except (TypeError, ValueError, RecursionError):  # Keys that JSON lacks, or a circle.
        return "?"
    return "?" * bool(opaque) + digest(text.encode())


def digest(content: bytes) -> str:
    """Return a short hash."""
    return hashlib.sha256(content).hexdigest()[:16]
