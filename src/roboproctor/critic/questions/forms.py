"""The forms that an answer takes: how to ask for each, and how to check what comes back."""

import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from roboproctor.critic.questions import yes_no

MAX_REASON_LENGTH = 4000
NO_STAGE = "none"


class NoVerdict(Exception):
    """A question got no usable answer. The message says why."""


class Answer(NamedTuple):
    value: Any
    """A float from 0 to 1, "A" or "B", a bool or a method, by the form's kind."""
    reason: str
    object: str | None = None
    text: str | None = None
    """The model's own words, where it answered in free text."""
    stage: str | None = None


_KINDS: dict[str, tuple[dict[str, Any], str]] = {
    "fraction": ({"type": "number", "minimum": 0, "maximum": 1}, "a number from 0 to 1"),
    "letter": ({"type": "string", "enum": ["A", "B"]}, '"A" or "B"'),
    "flag": ({"type": "boolean"}, "true or false"),
}


@dataclass(frozen=True)
class Form:
    field: str
    kind: Literal["fraction", "letter", "flag", "choice"]
    question: str
    names_object: bool = False
    free_text: bool = False
    """Answered "Yes, ..." or "No, ...", as RoboFail asks, and not in JSON."""
    stages: tuple[str, ...] = ()
    """Of these, the answer is to name the first that was not met."""
    choices: tuple[str, ...] = ()

    @property
    def _value(self) -> tuple[dict[str, Any], str]:
        """The JSON schema of the answer's value, and the same in words."""
        if self.kind == "choice":
            return {"type": "string", "enum": list(self.choices)}, f"one of: {', '.join(self.choices)}"
        return _KINDS[self.kind]

    @property
    def schema(self) -> dict[str, Any]:
        """The reason comes first, so that a model looks before it commits."""
        fields = {"reason": {"type": "string"}, self.field: self._value[0]}
        if self.names_object:
            fields["object"] = {"type": "string"}
        if self.stages:
            fields["stage"] = {"type": "string", "enum": [*self.stages, NO_STAGE]}
        return {"type": "object", "properties": fields, "required": [*fields], "additionalProperties": False}

    @property
    def naming(self) -> str:
        """Asks for the stage, where the answer is in words."""
        return " If it failed, name the first stage that was not met." * bool(self.stages)

    @property
    def request(self) -> str:
        if self.free_text:
            how = 'Begin with "Yes," or "No," and give the reason in one sentence.'
            return f"{self.question} {how}{self.naming}"
        extra = ', and "object" (the object that it went wrong with, or "")' if self.names_object else ""
        extra += f', and "stage" (the first stage that was not met, or "{NO_STAGE}")' * bool(self.stages)
        return (
            f'{self.question} Reply with only a JSON object that has "reason" (one or two sentences) '
            f'and "{self.field}" ({self._value[1]}){extra}.'
        )

    def read(self, text: str) -> Answer:
        """Raises `NoVerdict` for anything but a valid answer. Nothing is clamped or guessed."""
        fields = yes_no.json_object(text) or {}
        if self.field not in fields:
            if self.free_text and (reading := yes_no.lenient(text)):
                return Answer(reading[0], _tidy(reading[1]), text=text, stage=self._stage_in(reading[1]))
            raise NoVerdict(f"the reply has no {self.field} in the form asked for: {text[:80]!r}")
        value: Any
        match self.kind, fields[self.field]:
            case "flag", bool(value):
                pass
            case "fraction", int(value) | float(value) if not isinstance(value, bool) and 0 <= value <= 1:
                value = float(value)
            case "letter", str(letter) if letter.upper() in ("A", "B"):
                value = letter.upper()
            case "choice", str(value) if value in self.choices:
                pass
            case _, wrong:
                raise NoVerdict(f"the reply's {self.field} is {str(wrong)[:40]!r}, not {self._value[1]}")
        reason, stage = _tidy(fields.get("reason")), _tidy(fields.get("stage"))
        named = stage if stage in self.stages else self._stage_in(stage or reason)
        return Answer(value, reason, _tidy(fields.get("object")) or None, stage=named)

    def _stage_in(self, text: str) -> str | None:
        """The one stage that `text` names. With several there is no telling which is meant."""
        named = [
            name for name in self.stages if re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text, re.I)
        ]
        return named[0] if len(named) == 1 else None

    @property
    def stand_in(self) -> Answer:
        """For a dry run, in which later questions quote earlier answers."""
        return Answer({"fraction": 0.5, "letter": "A", "flag": True}[self.kind], "")


def _tidy(text: object) -> str:
    return str(text or "").strip()[:MAX_REASON_LENGTH].encode(errors="replace").decode()


SCORE = Form("score", "fraction", "How much of the task was achieved?")
PROGRESS = Form("progress", "fraction", "How much of the task is done in the last frame?")
WINNER = Form("winner", "letter", "Which video shows the better attempt?")
SUCCESS = Form("success", "flag", "Did the robot succeed?", names_object=True)
MET = Form("met", "flag", "Is the criterion met?")
