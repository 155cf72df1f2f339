"""Say what a lasting fault of a provider's means, and how to fix it."""

from roboproctor.llm.errors import Cause
from roboproctor.llm.providers import Endpoint


def explain(cause: Cause, said: str, endpoint: Endpoint) -> str:
    """Describe a fault that will last, with the provider's words in `said`. It has no final full stop."""
    provider = endpoint.provider
    match cause:
        case "key":
            return f"the key was rejected ({said}). Check {provider.key_variables[0]}"
        case "quota":
            return f"the account's quota is used up ({said})"
        case "tier":
            return f"one request is over the account's rate limit, so its tier is too low ({said})"
        case "model":
            hint = "; most other servers need openai-chat:" * (provider.wire == "openai-responses")
            return f"the model was not found ({said}). Check its name and --base-url{hint}"
        case "network":
            return (
                f"the provider cannot be reached ({said}). Check HTTPS_PROXY, and name your "
                "company's certificates in SSL_CERT_FILE"
            )
    if provider.maker == "anthropic" and "workspace" in said:
        return f"the account was refused ({said}). Set ANTHROPIC_WORKSPACE_ID"
    return f"the provider refuses this account, model or effort ({said})"
