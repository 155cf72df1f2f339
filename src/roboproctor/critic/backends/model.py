"""What the critic needs of a model."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any

from roboproctor.critic.episodes.view import Part
from roboproctor.critic.questions.forms import Form
from roboproctor.llm.prices import Usage


@dataclass(frozen=True)
class Reply:
    text: str
    usage: Usage | None = None
    problem: str | None = None
    """Why the text is no answer, such as a refusal or a truncation."""
    served_by: str | None = None
    """The exact model that answered, where an alias was asked for."""


Send = Callable[[Sequence[Part], Form], Awaitable[Reply]]


class Model(ABC):
    name: str
    identity: dict[str, Any]
    """All settings that could change an answer. Part of the cache key, and stored, so it holds no secret."""
    max_tokens: int
    max_jobs: int | None = None
    reads_text = True
    """Whether prompts, examples and rubrics mean anything to it."""

    def closing(self, form: Form) -> str:
        """The last words of a request, which ask for the answer."""
        return form.request

    def vet(self, parts: Sequence[Part], form: Form) -> None:  # noqa: B027
        """Raise `NoVerdict` for a request that it knows it cannot answer. That is no outage, and no call."""

    def picture_tokens(self, width: int, height: int) -> int:
        """An estimate, for dry runs and budgets."""
        return width * height // 750

    @abstractmethod
    def connect(self) -> AbstractAsyncContextManager[Send]:
        """Import and start what is needed, or raise `BadInput`. It is not called while the cache has all."""
