"""Find agents, harnesses, back ends and readers by name: ours, and those that other packages plug in."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from typing import Generic, TypeVar, cast

from roboproctor.errors import BadInput

T = TypeVar("T")


@dataclass(frozen=True)
class Registry(Generic[T]):
    """Things of one kind by name, each imported only when it is asked for.

    Attributes:
        kind: What they are called in messages, such as "back end".
        group: The entry-point group by which other packages add theirs. They cannot replace ours.
        shipped: Ours, each as "module:attribute".
    """

    kind: str
    group: str
    shipped: Mapping[str, str]

    def names(self) -> list[str]:
        """List ours in their order, and then the plug-ins alphabetically."""
        return list(dict.fromkeys([*self.shipped, *sorted(metadata.entry_points(group=self.group).names)]))

    def __contains__(self, name: str) -> bool:
        return name in self.shipped or name in self.names()

    def load(self, name: str) -> T:
        """Import and return what is registered as `name`.

        Raises:
            BadInput: If there is none, or it is a plug-in that cannot be imported.
        """
        if name in self.shipped:
            return cast(T, pkgutil.resolve_name(self.shipped[name]))
        if name not in self:
            raise BadInput(f"There is no {self.kind} {name!r}. Choose from: {', '.join(self.names())}.")
        try:
            return cast(T, metadata.entry_points(group=self.group)[name].load())
        except Exception as error:
            raise BadInput(
                f"The plug-in {name} cannot be loaded ({error!r}). Mend or uninstall it."
            ) from error
