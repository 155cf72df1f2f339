"""Which reasoning efforts a model has. Both halves refuse any other before the first call."""

from roboproctor.errors import BadInput

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


def check_effort(maker: str, model: str, effort: str) -> None:
    """Raise `BadInput` if `model` is known to lack `effort`, which would be refused or quietly changed."""
    if effort not in (known := efforts_of(maker, model)):
        raise BadInput(f"{model} has no effort {effort}. Choose from: {', '.join(known)}.")


def efforts_of(maker: str, model: str) -> list[str]:
    """List the efforts that a model may have, by pydantic-ai's profile of it.

    OpenAI's format is spoken by servers of any model, so there all are allowed, and the server decides.
    """
    lacking: set[str] = set()
    if maker == "google" and model.startswith("gemini-"):
        from pydantic_ai.profiles.google import google_model_profile

        gemini: dict[str, object] = dict(google_model_profile(model) or {})
        lacking = {"xhigh", "max"}
        if isinstance(levels := gemini.get("google_thinking_levels"), frozenset):
            lacking = set(EFFORTS) - {level.lower() for level in levels}
        if gemini.get("google_supports_thinking_level") or gemini.get("thinking_always_enabled"):
            lacking.add("none")
    elif maker == "anthropic" and model.startswith("claude-"):
        from pydantic_ai.profiles.anthropic import anthropic_model_profile

        claude: dict[str, object] = dict(anthropic_model_profile(model) or {})
        if claude.get("anthropic_supports_effort"):
            lacking = {"minimal"}
            lacking |= {top for top in ("xhigh", "max") if not claude.get(f"anthropic_supports_{top}_effort")}
        if claude.get("thinking_always_enabled"):
            lacking.add("none")
    return [effort for effort in EFFORTS if effort not in lacking]
