"""A model with a shell and a way to see pictures, until it stops calling them: `basic WIRE MODEL PROMPT`."""

import asyncio
import mimetypes
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from pydantic_ai import Agent, BinaryContent, UsageLimits
from pydantic_ai.exceptions import (
    ModelConnectionError,
    ModelRateLimitError,
    ModelServerError,
    ModelUnavailableError,
)
from pydantic_ai.models import infer_model
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.providers import infer_provider_class

INSTRUCTIONS = (
    "You work in a Linux shell. Act through your tools, and reply without one only when you are done."
)
MAX_OUTPUT = 20_000
MAX_IMAGE_BYTES = 3_500_000


def shell(command: str, timeout: float = 300) -> str:
    """Run a bash command in the working folder, and return its output. Each starts a new shell.

    Args:
        command: The command.
        timeout: Seconds after which it is stopped.
    """
    with tempfile.TemporaryFile() as output:  # Not a pipe, which a job in the background would hold open.
        limit = ["timeout", "--kill-after=2", str(timeout)]
        status = subprocess.call(
            [*limit, "bash", "-c", command.replace("\0", "")], stdout=output, stderr=output
        )
        output.seek(0)
        text = output.read().decode(errors="replace")
    if len(text) > MAX_OUTPUT:
        text = f"{text[: MAX_OUTPUT // 2]}\n[cut]\n{text[-MAX_OUTPUT // 2 :]}"
    print(f"$ {command}\n{text}")
    return f"{text}\n[{'timed out' if status == 124 else f'exit status {status}'}]"


def view_image(path: str) -> BinaryContent | str:
    """Look at a PNG or JPEG file.

    Args:
        path: The file.
    """
    kind, file = mimetypes.guess_type(path)[0], Path(path)
    if kind not in ("image/png", "image/jpeg") or not file.is_file() or file.stat().st_size > MAX_IMAGE_BYTES:
        return f"{path} is not a PNG or JPEG file of at most {MAX_IMAGE_BYTES} bytes."
    return BinaryContent(file.read_bytes(), media_type=kind)


class Patient(WrapperModel):
    """Waits out a provider's faults. The gateway ends the attempt if they go on."""

    async def request(self, *arguments: Any, **options: Any) -> Any:
        for wait in (0.5, 1, 2, 4, 8, *[15] * 20):
            try:
                return await super().request(*arguments, **options)
            except (
                ModelRateLimitError,
                ModelServerError,
                ModelUnavailableError,
                ModelConnectionError,
            ) as error:
                print(f"Trying again in {wait} s: {error}")
                await asyncio.sleep(wait)
        return await super().request(*arguments, **options)


if __name__ == "__main__":
    wire, name, prompt = sys.argv[1:]
    maker: Any = infer_provider_class(wire.partition("-")[0])
    provider = maker(api_key=os.environ["MODEL_KEY"], base_url=os.environ["MODEL_URL"])
    model = Patient(infer_model(f"{wire}:{name}", lambda _: provider))
    agent = Agent(
        model, instructions=INSTRUCTIONS, retries=5, model_settings={"max_retries": 0, "cache": True}
    )
    for tool in (shell, view_image):
        agent.tool_plain(sequential=True)(tool)
    print(agent.run_sync(prompt, usage_limits=UsageLimits(request_limit=None)).output)
