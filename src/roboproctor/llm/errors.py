"""The ways in which a call to a model can fail."""


class Rejected(Exception):
    """The provider will not take this request. Asking again would not help."""


class Outage(Exception):
    """A fault that may pass. `wait` is how many seconds the provider asked for."""

    def __init__(self, cause: str, wait: float | None = None, *, rate_limit: bool = False) -> None:
        super().__init__(cause)
        self.wait, self.rate_limit = wait, rate_limit


class FatalModelError(Exception):
    """No request can succeed, as with a bad key."""
