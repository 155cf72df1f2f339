"""Read the errors that pydantic-ai raises."""

import re

from roboproctor.llm.errors import FatalModelError, Outage, Rejected
from roboproctor.llm.providers import Endpoint

_TOO_MANY_IMAGES = re.compile(
    r"(at most|only|more than|maximum of|up to|limit of) (\d+|one) image|(too many|multiple|single) image",
    re.IGNORECASE,
)


def from_sdk_error(error: Exception, endpoint: Endpoint, timeout: float) -> Exception:
    from pydantic_ai import exceptions as kinds

    status = getattr(error, "status_code", None)
    said = endpoint.redacted(f"HTTP {status}: {getattr(error, 'body', '')}" if status else str(error))[:300]
    if isinstance(error, TimeoutError | kinds.ModelTimeoutError):
        return Outage(f"no answer in {timeout:g} s; raise --timeout if the model is slow")
    if isinstance(error, kinds.ModelAuthenticationError) or status in (401, 403):
        return FatalModelError(f"the key was rejected ({said}). Check {endpoint.provider.key_variables[0]}")
    if isinstance(error, kinds.ModelQuotaExceededError):
        return FatalModelError(f"the account's quota is used up ({said})")
    if isinstance(error, kinds.ModelNotFoundError) or status == 404:
        hint = (
            "; most other servers need openai-chat:" if endpoint.provider.wire == "openai-responses" else ""
        )
        return FatalModelError(f"the model was not found ({said}). Check its name and --base-url{hint}")
    if status != 429 and _TOO_MANY_IMAGES.search(said):
        return FatalModelError(
            f"too many images for this server ({said}). Use --layout montage, without examples"
        )
    if isinstance(error, kinds.ContentFilterError):
        return Rejected(f"the provider refused to answer ({said})")
    if status and 400 <= status < 500 and status not in (408, 409, 429):
        hint = ". Try --no-structured" if re.search("response_format|json_schema", said) else ""
        return Rejected(f"the request was rejected ({said}){hint}")
    wait = getattr(error, "retry_after", None)
    return Outage(f"the provider failed ({said or type(error).__name__})", wait, rate_limit=status == 429)
