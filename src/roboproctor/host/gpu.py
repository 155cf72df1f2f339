"""Find this machine's GPUs, for an agent that is to have them."""

import os
import re
from glob import glob
from pathlib import Path

from roboproctor.errors import BadInput

DEVICES = ("/dev/nvidia*", "/dev/kfd", "/dev/dri/renderD*", "/dev/dxg")
_VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


def devices() -> list[Path]:
    """Return the GPUs' device files, or raise `BadInput` if there are none."""
    if not (found := sorted(Path(name) for pattern in DEVICES for name in glob(pattern))):  # noqa: PTH207
        raise BadInput("--gpu was given, and this machine has no GPU device. Leave it out.")
    return found


def describe() -> str:
    """Name the GPUs for the record: by model if the driver tells it, and otherwise by device."""
    cards = sorted(Path("/proc/driver/nvidia/gpus").glob("*/information"))
    models = [model for card in cards for model in re.findall(r"Model:\s*(.+)", card.read_text())]
    return ", ".join(models or (device.name for device in devices()))


def variables(allowed: bool) -> dict[str, str]:
    """Return the environment variables that show an agent the GPUs, or hide them from it.

    If `allowed`, a scheduler's choice of GPUs is passed on. If not, each variable is empty, which is all
    that keeps an agent off them when there is no sandbox.
    """
    return (
        {name: os.environ[name] for name in _VARIABLES if name in os.environ}
        if allowed
        else dict.fromkeys(_VARIABLES, "")
    )
