"""The two kinds of error that reach a user as a message, without a traceback."""


class BadInput(ValueError):
    """An argument or a file that the user gave is wrong.

    The message names the cause and the fix. A command prints it without a traceback, and exits with status 2.
    This is a `ValueError`.
    """


class HostError(RuntimeError):
    """This machine, or roboproctor itself, failed at something that the input did not cause.

    Examples are an environment that cannot be built, and a simulator process that dies. It is never the
    examinee's fault, so it never becomes a score: an attempt that it interrupts has no verdict. When it stops
    a whole command, that prints the message without a traceback, and exits with status 1. This is a
    `RuntimeError`.
    """


def require(flag: str, value: float, low: float, high: float) -> None:
    """Raise `BadInput`, naming `flag`, unless `value` is from `low` to `high` inclusive. NaN is refused."""
    if not low <= value <= high:
        raise BadInput(f"{flag} is {value}, but must be from {low} to {high}.")
