"""Student's t on a sample of independent values, and Holm's adjustment."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

ALPHA = 0.05
POWER = 0.8
ROUNDING = 1e-12
"""Scores lie in [0, 1], so a gap or a spread below this is floating-point noise."""


@dataclass(frozen=True)
class Sample:
    """At least two independent values, as their count, mean and standard deviation."""

    size: int
    mean: float
    sd: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Sample":
        mean = math.fsum(values) / len(values)
        sd = math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1))
        return cls(len(values), mean, sd if sd > ROUNDING else 0.0)

    @property
    def half_width(self) -> float:
        """Of the 95 % interval of the mean."""
        return float(special.stdtrit(self.size - 1, 1 - ALPHA / 2)) * self.sd / math.sqrt(self.size)

    def p_beyond(self, bound: float, side: int) -> float:
        """The one-sided p-value for a mean above `bound` (side 1) or below it (side -1)."""
        gap = side * (self.mean - bound)
        if self.sd == 0:
            # Without spread t is infinite, and two equal values would prove anything. The sign test stays exact.
            return 0.5**self.size if gap > ROUNDING else 1.0
        return float(special.stdtr(self.size - 1, -gap * math.sqrt(self.size) / self.sd))

    def p_within(self, margin: float) -> float:
        """The p-value of two one-sided tests (TOST) for a mean inside (-margin, margin)."""
        return max(self.p_beyond(-margin, 1), self.p_beyond(margin, -1))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted p-values that bound the chance of any false rejection, whatever the tests' dependence."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return [min(1.0, float(p)) for p in adjusted]


def pairs_needed(sd: float, gap: float, alpha: float) -> int:
    """About how many pairs a two-sided test at `alpha` needs to find a true `gap` four times in five."""
    # The normal approximation, plus a term for not knowing the standard deviation.
    z_alpha, z_power = special.ndtri([1 - alpha / 2, POWER])
    return max(2, math.ceil(((z_alpha + z_power) * sd / gap) ** 2 + z_alpha**2 / 2))


def widened(half_width: float, resampled_sd: float) -> float:
    """A 95 % half-width with a second, independent source of error added in quadrature."""
    return math.hypot(half_width, float(special.ndtri(1 - ALPHA / 2)) * resampled_sd)


def correlation(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Pearson's r. Two points always give 1 or -1, so it takes three."""
    if len(first) < 3 or min(np.std(first), np.std(second)) <= ROUNDING:
        return None
    return float(np.corrcoef(first, second)[0, 1])
