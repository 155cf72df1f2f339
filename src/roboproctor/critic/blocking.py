"""Give a coroutine function a blocking twin."""

from collections.abc import Awaitable, Callable
from functools import partial, wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def blocking(coroutine: Callable[P, Awaitable[T]]) -> Callable[P, T]:
    """Wrap a coroutine function named `aNAME` as a blocking one named `NAME`.

    It runs on a loop of its own, so it also works where a loop is running already, as in a notebook.
    """

    @wraps(coroutine)
    def twin(*arguments: P.args, **options: P.kwargs) -> T:
        from anyio.from_thread import start_blocking_portal

        with start_blocking_portal() as portal:
            return portal.call(partial(coroutine, *arguments, **options))

    twin.__name__ = coroutine.__name__.removeprefix("a")
    return twin
