"""The size of a feature map, as a module is told it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MapShape:
    """One clip's map. A module receives a batch of them: (batch, channels, frames, frequencies)."""

    channels: int
    frames: int
    frequencies: int

    def __str__(self) -> str:
        return f"{self.channels} channels x {self.frames} frames x {self.frequencies} frequencies"

    @property
    def size(self) -> int:
        """The number of values in the map."""
        return self.channels * self.frames * self.frequencies


class ShapeError(ValueError):
    """A module cannot work on its map. `{block}` in the message stands for the block that has it."""


def equal_groups(groups: int, size: int, unit: str) -> int:
    """How many equal groups `size` items form when `groups` are asked for: at most one per item."""
    if size % min(groups, size) == 0:
        return min(groups, size)
    fewer = max(count for count in range(1, groups) if size % count == 0)
    more = min(count for count in range(groups, size + 1) if size % count == 0)
    raise ShapeError(
        f"{groups} groups do not divide {{block}}'s {size} {unit}. The nearest counts that fit are {fewer} and {more}."
    )
