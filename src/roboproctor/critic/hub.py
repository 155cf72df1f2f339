"""Find out which commit of a Hub model was loaded."""

from pathlib import Path


def loaded_commit(name: str, revision: str | None) -> str | None:
    """Return the commit of the Hub repository `name` that is in the local cache, or None for a folder."""
    from huggingface_hub import try_to_load_from_cache

    config = None if Path(name).is_dir() else try_to_load_from_cache(name, "config.json", revision=revision)
    return Path(config).parent.name if isinstance(config, str) else None
