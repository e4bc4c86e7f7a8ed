"""How a workflow tells its caller what is going on."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Activity:
    label: str
    share: float
    epoch: int
    epochs: int


@dataclass(frozen=True)
class Standing:
    """A study's runs at one moment."""

    ended: int
    total: int
    share: float
    seconds_left: float | None
    active: Sequence[Activity]


class Observer:
    """Silent. The command line overrides it."""

    def note(self, text: str) -> None:
        """A sentence that the user should see."""

    def progress(self, task: str, done: int, total: int) -> None:
        """Preparation or scoring has come this far."""

    def training(self, standing: Standing) -> None:
        """Called about once a second while runs train."""
