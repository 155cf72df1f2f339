"""Turn what pydantic-ai raises, and errors inside its replies, into our errors with advice."""

import re

from roboproctor.llm.advice import explain
from roboproctor.llm.errors import FatalModelError, Outage, ProviderError, Rejected, read_error
from roboproctor.llm.network import read_connection_error
from roboproctor.llm.providers import Endpoint


def from_sdk_error(error: Exception, endpoint: Endpoint, timeout: float, began_well: bool) -> Exception:
    """Return the `Outage`, `Rejected` or `FatalModelError` that an error of the SDK stands for.

    Args:
        error: Whatever the call raised. A server's junk can surface as any error of the code that parses it.
        endpoint: Where the call went. Its secrets are struck from the message.
        timeout: The seconds for which the call could wait.
        began_well: Whether the provider answered with a success, and so may bill for the call.
    """
    from pydantic_ai.exceptions import ContentFilterError, ModelTimeoutError

    if isinstance(error, TimeoutError | ModelTimeoutError):
        return Outage(f"no answer in {timeout:g} s; raise --timeout if the model is slow", may_be_billed=True)
    status = getattr(error, "status_code", None)
    if status and not began_well:
        reported = read_error(status, getattr(error, "body", None) or "")
        said = f"HTTP {status}: {reported.message}"
    else:
        filtered = isinstance(error, ContentFilterError)
        words = " ".join(str(error).split())[:300] or type(error).__name__
        reported = read_connection_error(error) or ProviderError(
            "moderation" if filtered else "outage", words
        )
        said = reported.message
    return from_provider_error(reported, said, endpoint, getattr(error, "retry_after", None), began_well)


def from_provider_error(
    error: ProviderError, said: str, endpoint: Endpoint, wait: float | None = None, billed: bool = False
) -> Exception:
    """Return the exception for a provider's error, which quotes `said`.

    A guessed cause is good enough here, since no fault of any kind becomes a verdict.
    """
    said = endpoint.redacted(said)
    if error.fatal:
        return FatalModelError(explain(error.cause, said, endpoint))
    match error.cause:
        case "pictures":
            fix = "Use --layout montage, without examples"
            return FatalModelError(f"too many images for this server ({said}). {fix}")
        case "moderation":
            return Rejected(f"the provider refused to answer ({said})")
        case "context":
            return Rejected(f"the request is too long for the model ({said}). Lower --frames or --size")
        case "request":
            hint = ". Try --no-structured" if re.search("response_format|json_schema", said) else ""
            return Rejected(f"the request was rejected ({said}){hint}")
    limited = error.cause == "rate_limit"
    return Outage(f"the provider failed ({said})", wait, rate_limit=limited, may_be_billed=billed)
