"""Settings, which say what an examinee may do and how time passes: a clock, and switches on one session."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from roboproctor.errors import BadInput

SWITCHES = ("practice", "resets", "state", "verdict")


@dataclass(frozen=True)
class Setting:
    """What the examinee may do, and how time passes. `Setting.parse(setting.name)` gives it back.

    Attributes:
        base: "standard", "realtime" or "privileged".
        allowed: The `SWITCHES` that are on, those of the base included.
        max_resets: How many calls of `reset` and `load` are allowed in all; None for any number.
        noise: Whether the sensors are noisy.
    """

    base: str
    allowed: frozenset[str]
    max_resets: int | None = None
    noise: bool = False

    @classmethod
    def parse(cls, name: str, allow: Iterable[str] = ()) -> "Setting":
        """Read a name such as "standard" or "realtime+noise+resets=3", and add the switches in `allow`."""
        base, *added = (part.strip().lower() for part in [*name.split("+"), *allow])
        if base not in _BASES:
            raise BadInput(f"There is no setting {base!r}. Choose from: {', '.join(_BASES)}.")
        setting = _BASES[base]
        for switch in added:
            setting = setting._with(switch)
        return setting

    def _with(self, switch: str) -> "Setting":
        if switch == "noise":
            return replace(self, noise=True)
        limited = re.fullmatch(r"resets=([1-9][0-9]{0,8})", switch)
        if not limited and switch not in SWITCHES:
            raise BadInput(
                f"There is no switch {switch!r}. Choose from: {', '.join(SWITCHES)}, resets=N (N > 0), noise."
            )
        if not switch.startswith("resets"):
            return replace(self, allowed=self.allowed | {switch})
        limit = int(limited[1]) if limited else None
        if "resets" in _BASES[self.base].allowed:
            return self  # Switches only add, and this setting has resets without limit.
        if "resets" in self.allowed and limit != self.max_resets:
            raise BadInput("resets is allowed twice, with different limits. Give one.")
        return replace(self, allowed=self.allowed | {"resets"}, max_resets=limit)

    @property
    def name(self) -> str:
        """The one spelling of this setting: its base and what was added, such as "standard+resets=3"."""
        added = sorted([*self.allowed - _BASES[self.base].allowed, *["noise"] * self.noise])
        return "+".join(
            [
                self.base,
                *(f"{s}={self.max_resets}" if s == "resets" and self.max_resets else s for s in added),
            ]
        )

    @property
    def realtime(self) -> bool:
        return self.base == "realtime"

    def with_every_switch(self) -> "Setting":
        """Return the same clock with nothing withheld and no noise, as a reference solution gets it."""
        return Setting(self.base, frozenset(SWITCHES))


_BASES = {
    "standard": Setting("standard", frozenset()),
    "realtime": Setting("realtime", frozenset()),
    "privileged": Setting("privileged", frozenset(SWITCHES)),
}
