"""Report an exception from a plug-in's code in one line, since users are shown no traceback."""

import sysconfig
import traceback
from pathlib import Path

FAULTS = (Exception, SystemExit)
"""What is caught around a plug-in's code. Research code often calls `sys.exit` on an error."""

_OURS = f"{Path(__file__).parents[1]}/"
_MAX_LENGTH = 500


def describe(error: BaseException) -> str:
    """Return the exception's type and message, and the plug-in's line that led to it."""
    text = f"{type(error).__name__}: {error}".removesuffix(": ")[:_MAX_LENGTH]
    standard = sysconfig.get_path("stdlib")
    theirs = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((_OURS, "<frozen"))
        if "-packages" in frame.filename or not frame.filename.startswith(standard)
    ]
    # The first such file is the plug-in's own. Later ones are libraries that it called.
    if own := [frame for frame in theirs if frame.filename == theirs[0].filename]:
        text += f", at {Path(own[-1].filename).name}:{own[-1].lineno}"
    return text.encode(errors="replace").decode()
