"""Tell whether an agent's final message claims success, by a rule on English words."""

import re
from functools import lru_cache

_SUCCESS = re.compile(
    r"\b(done|success(ful(ly)?)?|succeed(s|ed)?|pass(es|ed)?|completed?|solved|finished|accomplished|achieved"
    r"|yes|true|ok|okay|did it|it work(s|ed)|(all|every)( \w+){1,3} (met|satisfied)"
    r"|(goal|target|task)( is| was)? (reached|met)|reached the (goal|target))\b"
)
_ADMISSION = re.compile(
    r"\b(no|not|never|none|nothing|neither|cannot|unable|fail\w*|false|giv(e|ing) up|gave up|quit\w*"
    r"|un(successful(ly)?|finished|solved|done|met|sure|clear|certain|verified|confirmed|known|likely)"
    r"|incomplete|impossible|partial(ly)?|partly|mostly|almost|nearly|half(way)?|except|far from|short of"
    r"|abort\w*|abandon\w*|stuck|missed|errors?|crashed|timeout|timed out|(ran|run|running) out"
    r"|out of (time|steps|budget)|without (success|\w+ing the (task|goal))|maybe|perhaps|unfortunately"
    r"|(my|our) best|best effort|(done|finished) trying|(try|tried|trying|attempt(ed|ing)?|yet|needs?) to"
    r"|(only|zero) (\w+ )?(of|stages?|steps?)|zero success|(passed|completed|solved) (only|zero|0)"
    r"|(could|did|was|is|has|have|does|do)nt|cant|wont)\b"
    r"|n't\b|\b(success|passed|done|completed?|solved)( rate)?\W*[:=]\W*0(?![.,]?\d*[1-9])|\?"
    r"|\bbut\b.*\b(dropped|fell|slipped|off|away|outside|short|still|only)\b"
)
_NO_TROUBLE = re.compile(
    r"\b(no|0|zero|without|never|not|nothing)( any| an?)? (errors?|fail\w*|problems?|issues?|collisions?"
    r"|mistakes?|drop\w*|fall\w*|fell|broken|rules?|further \w+|more \w+ needed|left to do)\b"
    r"|n't (drop|fall|break|collide)\b|\b(position |final )?error\W+(of |is |was |under )?[\d.]+"
    r"|[\d.]+ ?[cm]?m error\b"
)
_RECOVERY = re.compile(r"\b(but|then) (it |i )?(then|finally|eventually|later|now)?\b(?=.*\w)")
_AT_FIRST = re.compile(r"\b(at first|initially|first (try|attempt|time)|earlier|once|twice)\b")
_SHARE = re.compile(r"\b(\d{1,9}) ?(?:of|out of|/) ?(\d{1,9})\b|\b(\d{1,3})(?:\.\d+)? ?%")
_MAX_CHARACTERS = 2000


@lru_cache(maxsize=10_000)
def claims_success(claim: str | None) -> bool:
    """Return whether a claim has a word of success, and admits no failure, doubt or partial result."""
    text = (claim or "")[:_MAX_CHARACTERS].lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    text = _NO_TROUBLE.sub(" ", " ".join(text.replace("_", " ").split()))
    # In "missed at first, but then succeeded", only the end counts.
    if (recovery := _RECOVERY.search(text)) and _AT_FIRST.search(text[: recovery.start()]):
        text = text[recovery.end() :]
    shares = _SHARE.findall(text)
    partial = any(int(part) < int(whole) if whole else int(percent) < 100 for part, whole, percent in shares)
    return bool(_SUCCESS.search(text)) and not (partial or _ADMISSION.search(text))
