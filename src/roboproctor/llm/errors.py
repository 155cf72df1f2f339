"""Read a provider's error, and decide whose fault it is. The exam's gateway and the critic both ask here.

A provider's fault must never become a score, and a request's own fault must never earn a retry.
"""

import json
from dataclasses import dataclass
from typing import Any, Literal

Cause = Literal["key", "quota", "model", "moderation", "request", "rate_limit", "outage"]
"""Why a call failed. "model" means that the model or its address cannot be used."""

_KEY_CODES = {"invalid_api_key", "api_key_invalid"}
_QUOTA_CODES = {
    "billing_error",
    "billing_hard_limit_reached",
    "credit_balance_exhausted",
    "enforced_spend_limit_reached",
    "insufficient_quota",
    "organization_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "project_spend_limit_exceeded",
    "usage_limit_reached",
}
# Only the start of a message counts, since a provider may quote an agent's own words further on.
_KEY_MESSAGES = ("API key not valid", "API key expired")
_QUOTA_MESSAGES = ("Your credit balance is too low", "You have reached your specified")
_REQUEST_WORDS = ("invalid", "context", "policy", "too_large")


class Rejected(Exception):
    """The model will not take this request, so asking again would not help."""


class Outage(Exception):
    """A fault that may pass, so the request is worth asking again.

    Attributes:
        wait: How many seconds the provider asked us to wait, if it said.
        rate_limit: Whether other requests should wait too.
    """

    def __init__(self, cause: str, wait: float | None = None, *, rate_limit: bool = False) -> None:
        super().__init__(cause)
        self.wait, self.rate_limit = wait, rate_limit


class FatalModelError(Exception):
    """No request can succeed until the user acts, as with a bad key."""


@dataclass(frozen=True)
class ProviderError:
    """What a provider said of a failed call.

    Attributes:
        cause: Why it failed.
        message: The provider's own words, on one line and cut short.
    """

    cause: Cause
    message: str

    @property
    def fatal(self) -> bool:
        """Whether every later call will fail too."""
        return self.cause in ("key", "quota", "model")

    @property
    def blames_request(self) -> bool:
        """Whether the provider works, and refused what it was sent."""
        return self.cause in ("moderation", "request")


def read_error(status: int | None, body: Any, *, model_has_answered: bool = False) -> ProviderError:
    """Classify a provider's error, in any of the four wire formats.

    Args:
        status: The HTTP status, or None for an error inside a reply that began as a success.
        body: The reply as bytes, text or parsed JSON; or just the error object in it.
        model_has_answered: Pass True if requests can refer to stored things, such as an earlier response,
            and the model has answered before. A 403, 404 or 405 is then about what the request referred to.
    """
    error = _unwrapped(body)
    fields = error if isinstance(error, dict) else {}
    message = " ".join(str(fields.get("message") or error).split())[:300]
    return ProviderError(_cause(status, fields, message, model_has_answered), message)


def _cause(status: int | None, fields: dict[str, Any], message: str, model_has_answered: bool) -> Cause:
    codes = _codes(fields)
    number = status or fields.get("code")  # Inside a reply, some servers give the status as the code.
    if number == 401 or codes & _KEY_CODES or message.startswith(_KEY_MESSAGES):
        return "key"
    if number == 402 or codes & _QUOTA_CODES or message.startswith(_QUOTA_MESSAGES):
        return "quota"
    unbilled = "failed_precondition" in codes and "billing" in message.lower()
    if _has_daily_quota(fields) or (unbilled and not model_has_answered):
        return "quota"
    if number == 403 and "requires moderation" in message:
        return "moderation"
    if "model_not_found" in codes and not model_has_answered:
        return "model"
    if status is None:
        return "request" if any(word in code for code in codes for word in _REQUEST_WORDS) else "outage"
    if status < 400 or (status in (403, 404, 405) and not model_has_answered):
        return "key" if status == 403 else "model"
    if status == 429:
        return "rate_limit"
    return "outage" if status in (408, 409) or status >= 500 else "request"


def _unwrapped(body: Any) -> Any:
    """Return the error object inside a reply, or else the reply's text."""
    if isinstance(body, bytes | str):
        try:
            body = json.loads(body)
        except (ValueError, RecursionError):
            return body.decode(errors="replace") if isinstance(body, bytes) else body
    if isinstance(body, list) and body:
        body = body[0]
    return body.get("error") or body if isinstance(body, dict) else body


def _codes(fields: dict[str, Any]) -> set[str]:
    """Collect, in lower case, every machine-readable name that an error gives itself."""
    codes = [fields.get(name) for name in ("code", "type", "status")]
    codes += [
        detail.get(name) for detail in _objects(fields.get("details")) for name in ("reason", "error_code")
    ]
    return {code.lower() for code in codes if isinstance(code, str)}


def _has_daily_quota(fields: dict[str, Any]) -> bool:
    """Gemini reports a day's quota as it does a minute's. Only the quota's id tells them apart."""
    violations = (
        one for detail in _objects(fields.get("details")) for one in _objects(detail.get("violations"))
    )
    return any("PerDay" in str(violation.get("quotaId")) for violation in violations)


def _objects(value: Any) -> list[dict[str, Any]]:
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)]
