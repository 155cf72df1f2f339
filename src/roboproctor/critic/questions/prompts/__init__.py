"""Load the prompts, which are plain text files.

A chat model is sent the prompt first, and then the task, the frames and the form of the reply.
"""

from pathlib import Path

from roboproctor.errors import BadInput
from roboproctor.host.paths import PathLike, user_path
from roboproctor.tables import read_text

SHIPPED = {path.name: path for path in sorted(Path(__file__).parent.glob("*.md"))}
MAX_BYTES = 100_000


def load_prompt(name: str, replacement: PathLike | None) -> str:
    """Return the prompt called `name`, such as "score".

    Args:
        replacement: A file to use in place of ours, or a folder whose NAME.md is used if it has one.
    """
    path = SHIPPED[f"{name}.md"]
    if replacement is not None:
        given = user_path(replacement)
        if not given.is_dir():
            path = given
        elif (given / path.name).exists():
            path = given / path.name
        elif not any((given / other).exists() for other in SHIPPED):
            raise BadInput(f"{given} holds no prompt. Their names are: {', '.join(SHIPPED)}.")
    return read_prompt(path)


def read_prompt(path: Path) -> str:
    """Return a prompt file's text, with its line endings normalised so that they change no cache key."""
    if not (text := "\n".join(read_text(path, MAX_BYTES).splitlines()).strip()):
        raise BadInput(f"The prompt {path} is empty.")
    return text


def require_folder(replacement: PathLike | None) -> None:
    """Refuse a single prompt file, for a command that asks several kinds of question."""
    if replacement is not None and not user_path(replacement).is_dir():
        raise BadInput(
            "This asks several kinds of question, so --prompt must be a folder. See `critic prompts`."
        )


def copy_prompts(folder: Path) -> list[Path]:
    """Copy our prompts into `folder` to be edited, and return their paths. No file is overwritten."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, path in SHIPPED.items():
        if not (folder / name).exists():
            (folder / name).write_bytes(path.read_bytes())
    return [folder / name for name in SHIPPED]
