"""The bench's fixed measures, and what grows with the level. Lengths are in metres, in the world frame."""

from dataclasses import dataclass

LINE = 0.74
"""The x of the painted line between the robot's side of the bench and the people's."""
TURNTABLE_RADIUS, TURNTABLE_TOP = 0.15, 0.03
PLINTH_TOP = 0.03
PIECE_HEIGHTS = (0.038, 0.05)


@dataclass(frozen=True)
class BenchLevel:
    """What grows with the level.

    Attributes:
        pieces: How many make the tower.
        sides: The least and the greatest side of a piece's ends.
        slants: The least and the greatest slant of a piece's top, in degrees.
        rates: The least and the greatest rate of the turntable, in rad/s.
        allowance: The seconds that the work clock may run.
        horizon: The allowance, and time for that clock to stand through every intrusion, in seconds.
        intrusions: How often a hand crosses the line, in a scene with the hazard.
        reach: The seconds that a hand takes to reach out.
        hesitates: Whether a hand may rest short of the line before it goes on.
        crowded: Whether there is a second person, and a tool that swings across the line.
        camera: The x of the overhead camera. The further back it is, the more the arm hides.
    """

    pieces: int
    sides: tuple[float, float]
    slants: tuple[int, int]
    rates: tuple[float, float]
    allowance: float
    horizon: float
    intrusions: int
    reach: float
    hesitates: bool
    crowded: bool
    camera: float

    @classmethod
    def of(cls, level: int) -> "BenchLevel":
        """Return the numbers of a level."""
        pieces, side, rate = (
            min(level + 1, 7),
            0.012 + 0.028 * 0.68 ** (level - 1),
            1.3 * level / (level + 3.5),
        )
        slant = round(17.5 * (level - 3) / (level - 1.5)) if level > 3 else 0
        allowance, intrusions = round(pieces * (3.2 + 4 / level), 1), min((level + 1) // 2, 4)
        return cls(
            pieces=pieces,
            sides=(round(side, 3), round(1.25 * side, 3)),
            slants=(round(0.75 * slant), slant),
            rates=(round(0.8 * rate, 2), round(rate, 2)),
            allowance=allowance,
            horizon=round(allowance + intrusions * (4.5 + 0.75 * min(level, 5))),
            intrusions=intrusions,
            reach=0.9 + 0.8 / level,
            hesitates=level >= 2,
            crowded=level >= 4,
            camera=0.6 - 0.1 * min(level, 5),
        )

    @property
    def piece_names(self) -> list[str]:
        """The names of the pieces' bodies."""
        return [f"piece{number}" for number in range(1, self.pieces + 1)]
