"""The estimate of one seed-paired difference, before any adjustment or verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from statistics import fmean

import numpy as np

from ablation.analysis.evidence import RunResult
from ablation.analysis.inference import Sample, correlation, widened
from ablation.analysis.pairing import Block, Pairing, score
from ablation.analysis.wording import counted, listed


@dataclass(frozen=True)
class Contrast:
    """`variant - against`, or with two `parts` the interaction `variant - a - b + against`."""

    variant: str
    against: str
    parts: tuple[str, ...] = ()

    @property
    def terms(self) -> list[tuple[str, int]]:
        return [(self.variant, 1), *((part, -1) for part in self.parts), (self.against, 1 if self.parts else -1)]


@dataclass(frozen=True)
class Estimate:
    differences: tuple[float, ...]
    """One per pair that every side finished."""
    sample: Sample | None = None
    """None below two pairs, and then nothing is tested."""
    p_different: float = 1.0
    p_equivalent: float = 1.0
    clips_half_width: float | None = None
    correlation: float | None = None


class Paired:
    """A contrast with its runs paired up, ready to be estimated in any metric."""

    def __init__(self, contrast: Contrast, pairing: Pairing) -> None:
        self.contrast = contrast
        names = [name for name, _ in contrast.terms]
        self._finished = [run for name in names for run in pairing.pooled[name]]
        self._blocks = pairing.blocks(names)
        self._complete = [block for block in self._blocks if not _diverged(block)]
        self.diverged = len(self._blocks) - len(self._complete)
        self.runs_per_pair = max((len(runs) for block in self._blocks for runs in block.values()), default=1)
        unlike = _unlike(self._complete)
        self.unlike = list(unlike)
        self.flags = [f"the sides differ in {what} ({listed(sorted(values))})" for what, values in unlike.items()]
        if not pairing.share_test_set(names):
            self.unlike.append("test clips")
            self.flags.append("the sides were scored on different test clips, so they are not compared")
        if self.diverged:
            self.flags.append(f"divergence cost {counted(self.diverged, 'pair')}")

    def estimate(self, metric: str, margin: float, label: str | None = None) -> Estimate:
        def mean(runs: Sequence[RunResult], fill: float = 0.0) -> float:
            return fmean(score(run, metric, label) if run.state == "done" else fill for run in runs)

        terms = self.contrast.terms
        sides = [[mean(block[name]) for block in self._complete] for name, _ in terms]
        differences = tuple(
            sum(weight * value for (_, weight), value in zip(terms, pair, strict=True))
            for pair in zip(*sides, strict=True)
        )
        if len(differences) < 2:
            return Estimate(differences)
        sample = Sample.of(differences)
        side = 1 if sample.mean > 0 else -1

        # A claim must hold on the finished pairs, and again when the seeds that diverged count against it.
        def with_diverged(losing: int) -> Sample:
            """Adds the pairs in which a term of this sign diverged, at the worst score that was observed."""
            lost = [b for b in self._blocks if _diverged({name: b[name] for name, w in terms if w == losing})]
            if not lost:
                return sample
            worst = min(score(run, metric, label) for run in self._finished)
            return Sample.of([*differences, *(sum(w * mean(b[name], worst) for name, w in terms) for b in lost)])

        p_different = min(1.0, 2 * max(each.p_beyond(0, side) for each in (sample, with_diverged(side))))
        p_equivalent = max(each.p_within(margin) for each in (sample, with_diverged(1), with_diverged(-1)))
        return Estimate(
            differences,
            sample,
            p_different,
            # Systems that detect nothing agree perfectly, which says nothing about the systems.
            p_equivalent if any(map(any, sides)) else 1.0,
            self._with_clips(sample, metric) if label is None else None,
            None if self.contrast.parts else correlation(*sides),
        )

    def _with_clips(self, sample: Sample, metric: str) -> float | None:
        """All networks share the resamples, so the difference stays paired by clip as well as by seed."""
        key = metric.removesuffix("_exact")
        weighted = [
            (weight / (len(block[name]) * len(run.networks) * len(self._complete)), network.resampled.get(key, ()))
            for block in self._complete
            for name, weight in self.contrast.terms
            for run in block[name]
            for network in run.networks
        ]
        if any(len(scores) < 2 for _, scores in weighted):
            return None
        difference_R = np.array([weight for weight, _ in weighted]) @ np.array([scores for _, scores in weighted])
        # A resample can lack every reference event, and then has no score.
        difference_R = difference_R[np.isfinite(difference_R)]
        return widened(sample.half_width, float(difference_R.std(ddof=1))) if len(difference_R) > 1 else None


def _diverged(block: Block) -> bool:
    return any(run.state == "diverged" for runs in block.values() for run in runs)


def _unlike(blocks: Sequence[Block]) -> dict[str, set[str]]:
    """What differs, beside the settings, between runs that are subtracted from each other."""
    found: dict[str, set[str]] = {"code": set(), "precision": set(), "device": set()}
    for block in blocks:
        for left, right in combinations(block.values(), 2):
            for a, b in product((run.conditions for run in left), (run.conditions for run in right)):
                if a and b:
                    found["code"] |= {file for file, digest in a.code.items() if b.code.get(file, digest) != digest}
                    if a.precision != b.precision:
                        found["precision"] |= {a.precision, b.precision}
                    if a.device != b.device:
                        found["device"] |= {a.device, b.device}
    return {what: values for what, values in found.items() if values}
