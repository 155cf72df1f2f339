"""Turn what pydantic-ai raises into our errors, with advice on how to fix each."""

import re

from roboproctor.llm.errors import FatalModelError, Outage, Rejected, read_error
from roboproctor.llm.providers import Endpoint

_TOO_MANY_IMAGES = re.compile(
    r"(at most|only|more than|maximum of|up to|limit of) (\d+|one) image|(too many|multiple|single) image",
    re.IGNORECASE,
)


def from_sdk_error(error: Exception, endpoint: Endpoint, timeout: float) -> Exception:
    """Return the `Outage`, `Rejected` or `FatalModelError` that an error of the SDK stands for.

    Args:
        error: Whatever the call raised. A server's junk can surface as any error of the code that parses it.
        endpoint: Where the call went. Its secrets are struck from the message.
        timeout: The seconds for which the call could wait.
    """
    from pydantic_ai.exceptions import ContentFilterError, ModelTimeoutError

    status, body = getattr(error, "status_code", None), getattr(error, "body", None)
    said = endpoint.redacted(f"HTTP {status}: {body or ''}" if status else str(error))[:300]
    if isinstance(error, TimeoutError | ModelTimeoutError):
        return Outage(f"no answer in {timeout:g} s; raise --timeout if the model is slow")
    cause = "moderation" if isinstance(error, ContentFilterError) else read_error(status, body).cause
    match cause:
        case "key":
            variable = endpoint.provider.key_variables[0]
            return FatalModelError(f"the key was rejected ({said}). Check {variable}")
        case "quota":
            return FatalModelError(f"the account's quota is used up ({said})")
        case "model":
            hint = "; most other servers need openai-chat:" * (endpoint.provider.wire == "openai-responses")
            return FatalModelError(f"the model was not found ({said}). Check its name and --base-url{hint}")
        case "request" | "outage" if _TOO_MANY_IMAGES.search(said):
            fix = "Use --layout montage, without examples"
            return FatalModelError(f"too many images for this server ({said}). {fix}")
        case "moderation":
            return Rejected(f"the provider refused to answer ({said})")
        case "request":
            hint = ". Try --no-structured" if re.search("response_format|json_schema", said) else ""
            return Rejected(f"the request was rejected ({said}){hint}")
    wait, limited = getattr(error, "retry_after", None), cause == "rate_limit"
    return Outage(f"the provider failed ({said or type(error).__name__})", wait, rate_limit=limited)
