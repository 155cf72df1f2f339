"""Name a site's files by their content, so that an address outlasts changes to the rest of the site."""

import hashlib
import re


def hash_of(*values: object) -> str:
    """Return a short hash of some plain values."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:20]


def file_stem(text: str, identity: object) -> str:
    """Return a name that is safe in files and URLs, begins like `text`, and is unique to `identity`."""
    start = re.sub(r"[^a-z0-9]+", "-", text.lower())[:50].strip("-")
    return f"{start}-{hash_of(identity)[:10]}".lstrip("-")
