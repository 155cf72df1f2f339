"""Strike keys, local paths and host names from text that is to leave this machine.

A path or a host becomes a label with a short hash, so that two which differed still differ. A key becomes
"[key]". Striking text twice changes nothing more.
"""

import hashlib
import os
import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

from roboproctor.exam.attempt.record import Record
from roboproctor.host.scratch import PREFIX as SCRATCH
from roboproctor.llm.providers import PROVIDERS

KEY = "[key]"
_MIN_SECRET, _MIN_SECRET_START = 8, 12
_SECRET_VARIABLE = re.compile(
    r"(^|_)(\w*KEY|TOKEN|SECRET|PASSW(OR)?D|CREDENTIALS?|HEADERS)(_|$)", re.IGNORECASE
)
_START = r"(?:(?<![\w-])|(?<=\\[nrt])|(?<=\dm))"
"""The start of a word. In a log, it may follow an escaped line break or a colour code."""
_KEYS = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----(?:[\w+/=\s\\:,]|-(?!----))*+(?:-----END [A-Z ]{0,40}-----)?"
    rf"|{_START}(?:(?:sk|xai|glpat|xox[a-z])-(?=[\w-]{{0,200}}[\dA-Z])[\w-]{{16,}}"
    r"|(?:hf|gsk|gh[opsur]|github_pat)_(?=\w{0,200}[\dA-Z])\w{20,}|AIza[\w-]{30,}|A[KS]IA[A-Z\d]{16}"
    r"|eyJ[\w-]{10,300}+\.[\w-]{10,}+\.[\w-]{10,})"
)
_NAMED_KEYS = re.compile(
    r"""((?:key|token|secret|passw(?:or)?d|signature|\bsig)(?:\\?["'])?[ \t]{0,3}[:=][ \t]{0,3}(?:\\?["'])?"""
    r"|--(?:api-key|key|token|password) |\b(?:Bearer|Basic) )"
    r"(?=[\w+/=%~-]{0,200}\d)[\w+/=%~-]{12,200}+(?![(\[])(?:\.?[\w+/=%~-]++)*+",
    re.IGNORECASE,
)
_URL = re.compile(r"""(https?|wss?|ssh|s?ftp|grpc|ray|redis|tcp|s3|gs)://[^\s"'`<>\\{}]++""")
_PUBLIC_HOSTS = (
    *(urlsplit(provider.url).netloc for provider in PROVIDERS.values()),
    *("github.com", "huggingface.co", "arxiv.org", "python.org", "numpy.org", "scipy.org"),
    *("readthedocs.io", "wikipedia.org", "w3.org", "openai.com", "anthropic.com", "claude.com"),
)
_STRUCK_HOST = re.compile(r"host-[0-9a-f]{8}\.invalid")
_PLAIN_LOOPBACK = re.compile(r"\w+://(?:127\.0\.0\.1|localhost)(?::\d+)?(?:/(?:v\d\w{0,6}|[a-z]{0,12}))*")
_PORT_AND_PATH = r"(?::\d{1,5}\b)?(?:/[\w~%-]++(?:\.[\w-]++)*+)*+"
"""What may follow a host in an address that has no scheme, as an agent's label has none."""
_PRIVATE_HOSTS = re.compile(
    rf"{_START}(?<!\.)(?<!==)(?:"
    r"(?:(?:10|127)\.\d{1,3}|192\.168|169\.254|172\.(?:1[6-9]|2\d|3[01]))\.\d{1,3}\.\d{1,3}|localhost"
    r"|(?!self\.)(?:[a-z\d-]{1,63}+\.){1,8}(?:edu|gov|internal|intranet|localdomain|lan|corp|ac\.[a-z]{2})"
    # `threading.local` and `body.com` are code, so these need a hyphen too.
    r"|[a-z\d]{1,63}+-(?:[a-z\d-]{1,63}+\.){1,8}(?:local|(?<=\.)[a-z\d-]{1,63}+\.(?:com|org|net|io))"
    rf")(?![\w(-]|\.\w){_PORT_AND_PATH}"
)
_NAME = r"[\w.@+%~=-]++"
_SYSTEM_PATH = re.compile(
    r"/(?:usr/(?:local/)?)?s?bin(?:/[\w.-]+)?|/dev/\w+|/(?:opt/robot|v\d(?:alpha|beta)?\d?|chat)/[\w./-]*"
    # Some hosts have a /workspace of their own. And a harness may name a folder after a path, as -home-al.
    r"|/workspace/(?:(?:frames|handin)(?:/[\w.-]+)?|\w+\.\w+)|/home/examinee(?:/\.?\w[\w.-]*)*"
)
"""What is the same on every machine or in every sandbox, and the routes of models' APIs."""
_SCRATCH_PATH = re.compile(rf"(?:(?<![\w./\\-])|(?<=\\[nrt]))[\w./-]{{0,200}}?{SCRATCH}[\w./-]*+")
"""A path through an attempt's folder in TMPDIR, which a harness may write as relative, or with dashes."""
_FILE_NAME = re.compile(
    r"[\w.-]+\.(?:py|sh|md|txt|log|jsonl?|ya?ml|toml|xml|csv|np[yz]|png|jpg|mp4|sock|whl)"
)
_ORDINARY_WORDS = {
    *Record.__struct_fields__,
    "user",
    "system",
    "main",
    "name",
    "time",
    "step",
    "extra",
    "text",
}


class Redactor:
    """Strikes what docs/publishing.md lists from text. Call it with the text.

    Args:
        named: Texts that name servers by URL and files by absolute path, such as records' `base_url` and
            `source`. Those hosts and folders are then known wherever they appear, as are this machine's.
        ordinary: Text that is public anyway, such as briefs. A host whose name is a word in it, as "panda"
            may be, is struck only from URLs, and before a port.
        loopback: Whether to strike this machine's loopback address too.
    """

    def __init__(self, named: Iterable[str] = (), ordinary: str = "", loopback: bool = True) -> None:
        self._loopback = loopback
        texts = {*named, *(os.environ.get(provider.url_variable, "") for provider in PROVIDERS.values())}
        machine = socket.gethostname().lower()
        hosts, secrets = {machine, machine.partition(".")[0]}, set(_secrets_in_environment())
        for url in (match[0] for text in texts for match in _URL.finditer(text)):
            with suppress(ValueError):
                parts = urlsplit(url)
                secrets.add(parts.password or "")
                if parts.hostname and not _is_public(parts.hostname):
                    hosts.add(parts.hostname)
        hosts -= {"", "localhost", "127.0.0.1"}
        words = hosts & {*_ORDINARY_WORDS, *re.findall(r"\w+", ordinary.lower())}
        self._hosts = re.compile(
            rf"{_START}(?:{_any_of(hosts - words)}|(?:{_any_of(words)})(?=:\d{{4,5}}(?![\d.])))"
            rf"(?![\w-])(?:\.[a-z][\w-]+)*{_PORT_AND_PATH}",
            re.IGNORECASE,
        )
        self._secrets = sorted((one for one in secrets if len(one) >= _MIN_SECRET), key=len, reverse=True)
        local = [Path.home(), Path.cwd(), *(Path(text) for text in texts if text.startswith("/"))]
        # Only a known folder can be told from the words around it if its name has a space.
        folders = {str(one) for path in local for one in (path, *path.parents) if len(one.parts) > 2}
        self._paths = re.compile(
            rf"(?:file://|(?<![\w.)\]}}/*<~])|(?<=\\[nrt])|(?<=\dm)|(?<=-[IL]))"
            rf"(?:(?:{_any_of(folders)})(?![\w-])|(?<=[\"'])/{_NAME}(?:/[\w .@+-]{{1,80}}+(?=/))+/{_NAME}"
            rf"|(?:~[a-z]{{0,32}}|/(?=[^\W\d]){_NAME})/{_NAME}|/root\b)(?:/{_NAME})*+"
            rf"|(?:(?<![\w./-])|(?<=\.\./))(?:{_any_of(one[1:] for one in folders)})(?:/{_NAME})++"
            rf"|/(?:home|Users)(?:\\?/{_NAME})++|\b[A-Z]:(?:\\{{1,2}}{_NAME}){{2,}}+"
        )
        self._strike_short = lru_cache(maxsize=10_000)(self._strike)
        self._strike_long = lru_cache(maxsize=200)(self._strike)  # Briefs and system prompts recur.

    def __call__(self, text: str) -> str:
        if len(text) < 500:
            return self._strike_short(text)
        return self._strike_long(text) if len(text) < 50_000 else self._strike(text)

    def names(self, names: Iterable[str]) -> dict[str, str]:
        """Return each name with its struck form. Those that would become equal get a number."""
        struck = {name: self(name) for name in sorted(set(names))}
        taken = {name for name, new in struck.items() if name == new}
        for name, new in struck.items():
            if name != new:
                choices = (new + f" ({number})" * (number > 1) for number in range(1, len(struck) + 2))
                struck[name] = next(choice for choice in choices if choice not in taken)
                taken.add(struck[name])
        return struck

    def _strike(self, text: str) -> str:
        for secret in self._secrets:
            if secret[:_MIN_SECRET_START] in text:  # A message may have been cut in the middle of it.
                for length in range(len(secret), min(len(secret), _MIN_SECRET_START) - 1, -1):
                    text = text.replace(secret[:length], KEY)
        text = _URL.sub(self._strike_url, text)
        text = _NAMED_KEYS.sub(rf"\1{KEY}", _KEYS.sub(KEY, text))
        text = self._paths.sub(_strike_path, text)
        if SCRATCH in text:
            text = _SCRATCH_PATH.sub(_strike_path, text)
        return self._hosts.sub(self._strike_host, _PRIVATE_HOSTS.sub(self._strike_host, text))

    def _strike_url(self, match: re.Match[str]) -> str:
        """Keep a public address without its credentials. Of any other, keep only a hash."""
        url = match[0].rstrip(".,;:)]")
        if not self._loopback and _PLAIN_LOOPBACK.fullmatch(url):
            return match[0]
        authority, rest = re.match(r"([^/?#]*)(.*)", url.partition("://")[2]).groups()  # type: ignore[union-attr]
        address = authority.rpartition("@")[2].lower()
        if not _is_public(address):
            address, rest = _host_label(address + re.split("[?#]", rest)[0].rstrip("/")), ""
        return f"{match[1]}://{address}{rest}{match[0][len(url) :]}"

    def _strike_host(self, match: re.Match[str]) -> str:
        host = re.split("[:/]", match[0])[0]
        kept = _is_public(host) or (not self._loopback and host in ("localhost", "127.0.0.1"))
        return match[0] if kept else _host_label(match[0].lower())


def _secrets_in_environment() -> Iterable[str]:
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name) and not value.startswith("/"):
            # A variable of headers has "Name: value" on each line.
            yield from (line.split()[-1] for line in value.splitlines() if line.strip())


def _is_public(host: str) -> bool:
    return bool(_STRUCK_HOST.fullmatch(host)) or f".{host}".endswith(
        tuple(f".{one}" for one in _PUBLIC_HOSTS)
    )


def _any_of(texts: Iterable[str]) -> str:
    """Return a pattern for any of the texts, the longest first. With none, it matches nothing."""
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def _host_label(host: str) -> str:
    return f"host-{_hash(host)}.invalid"


def _strike_path(match: re.Match[str]) -> str:
    """Replace a path, but for the name of its file, which tracebacks need."""
    path = match[0].rstrip(".")
    if _SYSTEM_PATH.fullmatch(path):
        return match[0]
    folder, _, name = path.rpartition("/")
    label = f"[path-{_hash(folder)}]/{name}" if _FILE_NAME.fullmatch(name) else f"[path-{_hash(path)}]"
    return label + match[0][len(path) :]
