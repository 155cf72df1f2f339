"""Tell a provider's fault, which must not become a score, from a request's, which must not earn a retry."""

import json
from contextlib import suppress
from typing import Any, Literal

from roboproctor.exam.gateway.listening import MALFORMED

Blame = Literal["request", "passing", "lasting"]

# Faults of the account that come with the status of a bad request or a rate limit.
_ACCOUNT_CODES = ("insufficient_quota", "billing_error", "invalid_api_key", "billing_hard_limit_reached")
_ACCOUNT_MESSAGES = (
    "Your credit balance is too low",
    "API key not valid",
    "API key expired",
    "You have reached your specified",
)
_REQUEST_WORDS = ("invalid", "context", "policy", "too_large")


def error_of(body: bytes) -> Any:
    with suppress(*MALFORMED):
        parsed = json.loads(body)
        parsed = parsed[0] if isinstance(parsed, list) else parsed
        return parsed.get("error") or parsed
    return body.decode(errors="replace")


def message_of(error: Any) -> str:
    return " ".join(str(error.get("message") or error if isinstance(error, dict) else error).split())[:300]


def blame(status: int | None, error: Any, ever_answered: bool) -> Blame:
    """`status` is None for an error inside a stream. Once a model has answered, it exists and is allowed."""
    codes = (
        [str(error.get(name)).lower() for name in ("code", "type", "status")]
        if isinstance(error, dict)
        else []
    )
    if (
        status in (401, 402)
        or set(codes) & {*_ACCOUNT_CODES}
        or message_of(error).startswith(_ACCOUNT_MESSAGES)
    ):
        return "lasting"
    if status is None:
        return "request" if any(word in code for code in codes for word in _REQUEST_WORDS) else "passing"
    if status < 400 or (status in (403, 404, 405) and not ever_answered):
        return "lasting"
    return "passing" if status in (408, 429) or status >= 500 else "request"
