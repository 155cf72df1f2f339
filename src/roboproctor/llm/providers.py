"""Hosted models: whose API a name stands for, where it is, and with which key."""

import os
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

from roboproctor.errors import BadInput

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


class Provider(NamedTuple):
    """A provider's API, and the environment variables that hold its key and address."""

    wire: str
    """The format of its requests, by pydantic-ai's name."""
    maker: str
    key_variables: tuple[str, ...]
    url_variable: str
    url: str

    @property
    def key(self) -> str | None:
        """The first of its key variables that is set."""
        return next(filter(None, (os.environ.get(name, "").strip() for name in self.key_variables)), None)


_OPENAI = ("openai", ("OPENAI_API_KEY",), "OPENAI_BASE_URL", "https://api.openai.com/v1")
_GOOGLE = Provider(
    "google",
    "google",
    ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "GOOGLE_GEMINI_BASE_URL",
    "https://generativelanguage.googleapis.com",
)
PROVIDERS = {
    "openai": Provider("openai-responses", *_OPENAI),
    "openai-responses": Provider("openai-responses", *_OPENAI),
    "openai-chat": Provider("openai-chat", *_OPENAI),
    "anthropic": Provider(
        "anthropic", "anthropic", ("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL", "https://api.anthropic.com"
    ),
    "google": _GOOGLE,
    "gemini": _GOOGLE,
}


@dataclass(frozen=True)
class Endpoint:
    """One model at one provider. `base_url` is None for the provider's own address."""

    provider: Provider
    model: str
    base_url: str | None = field(default=None, repr=False)
    effort: str | None = None

    @classmethod
    def find(cls, name: str, base_url: str | None = None, effort: str | None = None) -> "Endpoint":
        """Make the endpoint for a model named as PROVIDER:MODEL.

        Raises:
            BadInput: If the provider, the effort or the address is not valid.
        """
        prefix, _, model = name.partition(":")
        if prefix not in PROVIDERS or not model.strip() or not model.isprintable():
            raise BadInput(
                f"A model is PROVIDER:NAME, not {name!r}. The providers are {', '.join(PROVIDERS)}. "
                "For any OpenAI-compatible server, use openai-chat:NAME with --base-url."
            )
        if effort not in (None, *EFFORTS):
            raise BadInput(f"There is no effort {effort!r}. Choose from: {', '.join(EFFORTS)}.")
        provider = PROVIDERS[prefix]
        if base_url := base_url or os.environ.get(provider.url_variable) or None:
            _check(base_url)
            if provider.maker != "openai":  # Only OpenAI's clients expect the version in the address.
                base_url = base_url.rstrip("/").removesuffix("/v1").removesuffix("/v1beta")
        return cls(provider, model, base_url, effort)

    @property
    def public_url(self) -> str | None:
        """`base_url` without any secret in it."""
        if self.base_url is None:
            return None
        parts = urlsplit(self.base_url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"

    @property
    def key(self) -> str | None:
        return self.provider.key

    def require_key(self) -> None:
        """Raise `BadInput` unless a usable key is set. A server of the user's own may do without."""
        variables = " or ".join(self.provider.key_variables)
        if not (self.key or self.base_url):
            raise BadInput(f"{self.model} needs a key. Set {variables}.")
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            raise BadInput(f"{variables} holds characters that no key has. Set it again.")

    @property
    def secrets(self) -> list[str]:
        """The key and any password. One of under 8 characters is left out, as it could be any word."""
        found = (self.key, self.base_url and urlsplit(self.base_url).password)
        return [secret for secret in found if secret and len(secret) >= 8]

    def redacted(self, text: str) -> str:
        """Return `text` with the secrets struck out."""
        for secret in self.secrets:
            text = text.replace(secret, "[key]")
        return text.encode(errors="replace").decode()


def _check(url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise BadInput("--base-url must be an address such as http://localhost:8000/v1.")
