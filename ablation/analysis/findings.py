"""From a study's evidence to what may be concluded from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from ablation.analysis.answer import answer
from ablation.analysis.contrasts import Contrast, Paired
from ablation.analysis.evidence import Evidence, RunResult
from ablation.analysis.pairing import Pairing
from ablation.analysis.summaries import Summary, summarise
from ablation.analysis.timing import Setup, Timing, timings
from ablation.analysis.verdicts import Comparison, decide
from ablation.analysis.wording import METRICS, counted

CLASS_METRIC = "collar_f1"


@dataclass(frozen=True)
class Findings:
    answer: str
    finished: bool
    """Every planned run is done or has diverged. A run that failed will be tried again."""
    summaries: Mapping[str, Mapping[str, Summary]]
    """Row, then metric."""
    comparisons: tuple[Comparison, ...]
    interactions: tuple[Comparison, ...]
    """With `comparisons`, the primary family: the two are adjusted together."""
    other_metrics: tuple[Comparison, ...]
    by_class: tuple[Comparison, ...]
    """With `other_metrics`, the two exploratory families."""
    ranking: tuple[str, ...]
    """The ranked rows by mean validation score in the primary metric, best first."""
    pooled: Mapping[str, tuple[RunResult, ...]]
    """Per row, the runs behind its summaries."""
    apart: tuple[str, ...]
    """The rows that were scored only on other test clips than the rest."""
    classes: tuple[str, ...]
    """The classes in which every pooled network has a score."""
    setup: Setup | None
    timings: Mapping[str, Timing]
    notes: tuple[str, ...]
    """Sentences on runs that were left out, or that cannot stand beside the others."""

    @property
    def family(self) -> tuple[Comparison, ...]:
        return (*self.comparisons, *self.interactions)

    @property
    def claims(self) -> tuple[Comparison, ...]:
        """The differences that the answer asserts. With no true difference, at most 5 % of studies have any."""
        return tuple(c for c in self.family if c.differs and not c.exploratory)


def judge(evidence: Evidence) -> Findings:
    pairing = Pairing(evidence)
    networks = [network for runs in pairing.pooled.values() for run in runs for network in run.networks]
    metrics = [metric for metric in METRICS if all(metric in network.test for network in networks)]
    classes = tuple(
        label
        for label in evidence.corpus.classes
        if networks and all(label in network.test_by_class.get(CLASS_METRIC, {}) for network in networks)
    )
    summaries = {name: {metric: summarise(runs, metric) for metric in metrics} for name, runs in pairing.pooled.items()}
    finished = all(run.has_ended for row in evidence.rows for run in row.runs)

    planned = [Paired(contrast, pairing) for contrast in _contrasts(evidence)]
    direct = [each for each in planned if each.contrast.against == evidence.baseline and not each.contrast.parts]
    adjusted = partial(decide, margin=evidence.margin, finished=finished, looks=evidence.looks)
    family = adjusted([(each, evidence.primary, None) for each in planned], exploratory=False)
    others = [(each, metric, None) for metric in metrics if metric != evidence.primary for each in planned]

    primary = {name: by_metric[evidence.primary] for name, by_metric in summaries.items()}
    ranking = by_validation([row.name for row in evidence.rows if row.ranked], primary)
    setup, times = timings(evidence.rows)
    return Findings(
        answer=answer(evidence, family, primary, ranking, finished),
        finished=finished,
        summaries=summaries,
        comparisons=tuple(c for c in family if not c.parts),
        interactions=tuple(c for c in family if c.parts),
        other_metrics=adjusted(others, exploratory=True),
        by_class=adjusted([(each, CLASS_METRIC, label) for each in direct for label in classes], exploratory=True),
        ranking=ranking,
        pooled=pairing.pooled,
        apart=pairing.apart,
        classes=classes,
        setup=setup,
        timings=times,
        notes=_notes(evidence, pairing),
    )


def by_validation(names: Sequence[str], summaries: Mapping[str, Summary]) -> tuple[str, ...]:
    """Best first, without the rows that have no score. Ties keep the study's order."""
    scores = {name: score for name in names if (score := summaries[name].validation) is not None}
    return tuple(sorted(scores, key=lambda name: -scores[name]))


def _contrasts(evidence: Evidence) -> list[Contrast]:
    """The primary family. It follows from the study file alone, never from a result."""
    repeating = [row.name for row in evidence.rows if row.ensemble is None or len(row.runs) > 1]
    unique: dict[frozenset[str], Contrast] = {}
    for variant, against in [*((name, evidence.baseline) for name in repeating), *evidence.pairs]:
        if variant != against:
            unique.setdefault(frozenset((variant, against)), Contrast(variant, against))
    interactions = (Contrast(both, evidence.baseline, (a, b)) for a, b, both in evidence.interactions)
    return [*unique.values(), *dict.fromkeys(interactions)]


def _notes(evidence: Evidence, pairing: Pairing) -> tuple[str, ...]:
    notes = []
    for row in evidence.rows:
        if left_out := sum(run.state == "done" for run in row.runs) - len(pairing.pooled[row.name]):
            notes.append(f"Left out of {row.name}: {counted(left_out, 'run')} scored on other test clips.")
        if row.name in pairing.apart:
            notes.append(f"The scores of {row.name} are from other test clips, and cannot stand beside the rest.")
        if diverged := sum(run.state == "diverged" for run in row.runs):
            notes.append(
                f"Of {counted(len(row.runs), 'run')} of {row.name}, {diverged} diverged; "
                "its scores leave those out, and so may flatter it."
            )
    return tuple(notes)
