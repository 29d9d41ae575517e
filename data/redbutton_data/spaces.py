"""A plain-data description of the observations or actions of an environment."""

import msgspec

MOST_VALUES = 1 << 23
"""In one observation: more than a 1920x1080 picture has."""


class Space(msgspec.Struct, frozen=True, omit_defaults=True):
    """How values of a space look once flattened to one vector.

    Dictionaries are flattened in the order of their sorted keys, and text is left out.
    """

    size: int
    dtype: str
    shape: tuple[int, ...] = ()
    """The shape before flattening, where the space is a single array."""
    counts: tuple[int, ...] | None = None
    """For a discrete space, the number of choices of each value."""
    low: tuple[float | None, ...] = ()
    high: tuple[float | None, ...] = ()
    """Bounds of each value, None where there is none. Empty for images."""
    names: tuple[str, ...] = ()
    grid: tuple[int, int] | None = None
    """Rows and columns, where the one value is the index of a cell."""
    tiles: tuple[int, ...] = ()
    """On such a grid, what each cell looks like, as a `Tile`."""

    def __post_init__(self) -> None:
        if self.grid and min(self.grid) < 1:
            raise ValueError(f"a grid cannot have {self.grid[0]} rows and {self.grid[1]} columns")

    @property
    def discrete(self) -> bool:
        return self.counts is not None

    @property
    def is_image(self) -> bool:
        return len(self.shape) in (2, 3) and sorted(self.shape)[-2] >= 16

    def name(self, index: int) -> str:
        return self.names[index] if index < len(self.names) else f"state[{index}]"

    def __str__(self) -> str:
        if self.counts is not None:
            return " x ".join(map(str, self.counts)) + " discrete states"
        return "1 continuous value" if self.size == 1 else f"{self.size} continuous values"
