"""The two kinds of error that reach a user as a message, without a traceback."""


class BadInput(ValueError):
    """The user's arguments or files are wrong. The message names the cause and the fix."""


class HostError(RuntimeError):
    """This machine, or roboproctor itself, failed. Never the examinee's fault, so never a score."""


def require(flag: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise BadInput(f"{flag} is {value}, but must be from {low} to {high}.")
