"""Verdicts on a family of estimates, adjusted together."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from ablation.analysis.contrasts import Paired
from ablation.analysis.inference import ALPHA, holm, pairs_needed

Verdict = Literal["better", "worse", "equivalent", "not resolved", "interim"]
Question = tuple[Paired, str, str | None]
"""A contrast, a metric, and a class or None for the overall score."""


@dataclass(frozen=True)
class Comparison:
    variant: str
    against: str
    metric: str
    pairs: int
    difference: float | None
    low: float | None
    high: float | None
    """The unadjusted 95 % interval over seeds."""
    p_adjusted: float | None
    verdict: Verdict
    exploratory: bool
    """The verdict is outside the study's promise of at most 5 % false answers."""
    p_equivalent: float | None
    """The adjusted p-value of the equivalence test."""
    clips_low: float | None
    clips_high: float | None
    """The 95 % interval over seeds and test clips."""
    correlation: float | None
    runs_needed: int | None
    """If not resolved, about how many runs per variant would resolve a gap of the margin."""
    diverged: int
    """The pairs that were lost to divergence."""
    differences: tuple[float, ...]
    unlike: tuple[str, ...]
    """Which of code, precision, device and test clips differ between the sides."""
    flags: tuple[str, ...]
    """What a reader must know about this comparison, as clauses."""
    parts: tuple[str, ...]
    """For an interaction, the two variants that `variant` combines."""
    label: str | None
    """For a class-wise comparison, the class."""

    @property
    def differs(self) -> bool:
        return self.verdict in ("better", "worse")

    @property
    def may_not_transfer(self) -> bool:
        """The gap is real on these test clips, but its interval over other clips includes zero."""
        if not self.differs or self.clips_low is None or self.clips_high is None:
            return False
        return self.clips_low <= 0 <= self.clips_high


def decide(
    family: Sequence[Question], *, margin: float, finished: bool, looks: int, exploratory: bool
) -> tuple[Comparison, ...]:
    """Holm-adjusts the tests of difference among themselves, and likewise the tests of equivalence."""
    estimates = [paired.estimate(metric, margin, label) for paired, metric, label in family]
    different = holm([looks * estimate.p_different for estimate in estimates])
    equivalent = holm([looks * estimate.p_equivalent for estimate in estimates])
    comparisons = []
    for (paired, metric, label), estimate, p, p_equivalent in zip(
        family, estimates, different, equivalent, strict=True
    ):
        sample, wide = estimate.sample, estimate.clips_half_width
        verdict: Verdict = "not resolved" if finished else "interim"
        flags, needed = list(paired.flags), None
        if finished and sample:
            if p_equivalent < ALPHA:
                verdict = "equivalent"
                if p < ALPHA:
                    flags.append("the gap is real, but smaller than the margin")
            elif p < ALPHA:
                verdict = "better" if sample.mean > 0 else "worse"
            elif margin > 0 and sample.sd > 0:
                pairs = max(sample.size + 1, pairs_needed(sample.sd, margin, ALPHA / len(family)))
                needed = pairs * paired.runs_per_pair
        if sample and sample.sd == 0:
            flags.append("every pair has the same difference, so the sign test stands in for the t test")
        comparisons.append(
            Comparison(
                variant=paired.contrast.variant,
                against=paired.contrast.against,
                metric=metric,
                pairs=len(estimate.differences),
                difference=fmean(estimate.differences) if estimate.differences else None,
                low=sample.mean - sample.half_width if sample else None,
                high=sample.mean + sample.half_width if sample else None,
                p_adjusted=p if sample else None,
                verdict=verdict,
                exploratory=exploratory or looks > 1,
                p_equivalent=p_equivalent if sample else None,
                clips_low=sample.mean - wide if sample and wide is not None else None,
                clips_high=sample.mean + wide if sample and wide is not None else None,
                correlation=estimate.correlation,
                runs_needed=needed,
                diverged=paired.diverged,
                differences=estimate.differences,
                unlike=tuple(paired.unlike),
                flags=tuple(flags),
                parts=paired.contrast.parts,
                label=label,
            )
        )
    return tuple(comparisons)
