"""The host's GPUs, for an agent that is to have them."""

import os
import re
from glob import glob
from pathlib import Path

from roboproctor.errors import BadInput

DEVICES = ("/dev/nvidia*", "/dev/kfd", "/dev/dri/renderD*", "/dev/dxg")
_VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


def devices() -> list[Path]:
    if not (found := sorted(Path(name) for pattern in DEVICES for name in glob(pattern))):  # noqa: PTH207
        raise BadInput("--gpu was given, and this machine has no GPU device. Leave it out.")
    return found


def describe() -> str:
    """Their models where the driver tells them, and otherwise their devices."""
    cards = sorted(Path("/proc/driver/nvidia/gpus").glob("*/information"))
    models = [model for card in cards for model in re.findall(r"Model:\s*(.+)", card.read_text())]
    return ", ".join(models or (device.name for device in devices()))


def variables(allowed: bool) -> dict[str, str]:
    """A scheduler's choice of GPUs is passed on. With no sandbox, only these keep an agent off them."""
    return (
        {name: os.environ[name] for name in _VARIABLES if name in os.environ}
        if allowed
        else dict.fromkeys(_VARIABLES, "")
    )
