"""Which version of an open model was loaded."""

from pathlib import Path


def loaded_commit(name: str, revision: str | None) -> str | None:
    """Of the Hub repository `name`, once it has been fetched. A folder has none."""
    from huggingface_hub import try_to_load_from_cache

    config = None if Path(name).is_dir() else try_to_load_from_cache(name, "config.json", revision=revision)
    return Path(config).parent.name if isinstance(config, str) else None
