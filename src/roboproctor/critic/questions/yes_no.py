"""Read "Yes, ..." and "No, ..." out of free text. Each parser gives (success, explanation), or None."""

import json
import re
from collections.abc import Callable
from contextlib import suppress

YesNo = tuple[bool, str] | None

_REASONING_BEGINS = re.compile(
    r"<(?:\w+:)?(?:think|thinking|thought|reasoning)>|\[THINK]|◁think▷", re.IGNORECASE
)
_REASONING_ENDS = re.compile(
    r"</(?:\w+:)?(?:think|thinking|thought|reasoning)>|\[/THINK]|◁/think▷|<\|channel\|>final<\|message\|>",
    re.IGNORECASE,
)
_LEAD = re.compile(
    r"[\W_]{0,20}(?:(?:final answer|answer|verdict|success)[\W_]{1,20})?(yes|no)[*_\"'`\]”’]{0,9}"  # noqa: RUF001
    r"[ \t]{0,9}(?:$|[,.:;!\n(，。–—]|- )(.*)",  # noqa: RUF001
    re.IGNORECASE | re.DOTALL,
)


def without_reasoning(text: str) -> str:
    """Return what follows a model's reasoning, which is "" if that never ends.

    A server with no reasoning parser leaves it in the text, and the opening tag may be in the prompt.
    """
    with suppress(ValueError, RecursionError):
        json.loads(text)
        return text.strip()  # Any tag in it is quoted.
    text = _REASONING_ENDS.split(text)[-1]
    return _REASONING_BEGINS.split(text)[0].strip()


def strict(text: str) -> YesNo:
    """Parse by AHA's rule: all before the first comma must be yes or no. "No. It slipped" is no answer."""
    verdict, _, explanation = text.partition(",")
    return {"yes": (True, explanation), "no": (False, explanation)}.get(verdict.strip().lower())


def lenient(text: str) -> YesNo:
    """Parse as `strict` does, but also take other punctuation, Markdown, quotes, "Answer:" and JSON."""
    if reading := strict(text):
        return reading
    fields = json_object(text) or {}
    for name in ("success", "answer", "verdict"):
        said = {"true": "yes", "false": "no"}.get(word := str(fields.get(name)).lower(), word)
        if lead := _LEAD.match(said):
            return lead[1] == "yes", str(fields.get("reason") or fields.get("explanation") or lead[2])
    return (lead[1].lower() == "yes", lead[2]) if (lead := _LEAD.match(text)) else None


def json_object(text: str) -> dict[str, object] | None:
    """Return the one JSON object in `text`, which may stand in a code fence or among words, or None."""
    try:
        found: dict[str, object] = json.loads(text[text.index("{") : text.rindex("}") + 1])
    except (ValueError, RecursionError):
        return None
    return found


PARSERS: dict[str, Callable[[str], YesNo]] = {"strict": strict, "lenient": lenient}
