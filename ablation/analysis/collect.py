"""Reads a study's run folders into the rows of its table."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ablation.analysis.evidence import Conditions, NetworkResult, Row, RunResult
from ablation.analysis.scores import Scoring
from ablation.data.parallel import Progress, in_threads
from ablation.files import digest
from ablation.runs.folder import NETWORKS, NetworkName, Result, State
from ablation.study.costs import VariantCost
from ablation.study.naming import differences, spell
from ablation.study.plan import Lineup, Plan, PlannedRun

RESAMPLES = 200
MOST_WAITED = 0.1  # the coordinator and its mirror take a few per cent of a full machine
WORST_FIRST: tuple[State, ...] = ("diverged", "failed", "pending", "running", "done")

Repeat = tuple[PlannedRun, ...]


class Collector:
    def __init__(self, plan: Plan, cache: Path) -> None:
        self.plan, self.cache = plan, cache

    def scoring(self, lineup: Lineup, repeat: Repeat, network: NetworkName, part_name: str) -> Scoring:
        first = lineup.variants[0]
        part, is_test = getattr(first.selection, part_name), part_name == "test"
        files = (
            folder.scores(part.audio_digest, network, epoch) for folder, epoch in lineup.checkpoints(repeat, network)
        )
        exact = is_test or self.plan.study.spec.primary.endswith("_exact")
        evaluation = first.variant.settings.evaluation
        return Scoring(tuple(files), part, evaluation, self.cache, RESAMPLES if is_test else 0, exact)

    def rows(self, costs: Mapping[str, VariantCost], on_desed: bool, progress: Progress | None) -> tuple[Row, ...]:
        lineups = self.plan.lineups.values()
        work = [(lineup, repeat) for lineup in lineups for repeat in lineup.repeats]
        results = iter(list(in_threads(lambda item: self._result(*item), work, "Scoring", progress)))
        published = self.plan.study.published() if on_desed else {}
        return tuple(
            self._row(lineup, tuple(next(results) for _ in lineup.repeats), costs, published.get(lineup.name, {}))
            for lineup in lineups
        )

    def _row(
        self,
        lineup: Lineup,
        runs: tuple[RunResult, ...],
        costs: Mapping[str, VariantCost],
        published: Mapping[str, float],
    ) -> Row:
        first, baseline = lineup.variants[0], self.plan.baseline
        copies = len(lineup.repeats[0]) // len(lineup.variants) * lineup.top
        changes = {} if lineup.is_ensemble else differences(first.variant.settings, baseline.variant.settings)
        decodes_apart = any(
            own.training == first.training and own.key != first.key for own in self.plan.variants.values()
        )
        return Row(
            name=lineup.name,
            runs=runs,
            parameters=copies * sum(costs[own.name].parameters for own in lineup.variants),
            macs=copies * sum(costs[own.name].macs for own in lineup.variants),
            settings=first.resolved,
            changes={key: spell(value) for key, value in changes.items()},
            axes={} if lineup.is_ensemble else first.variant.axes,
            ensemble=_members(lineup) if lineup.is_ensemble else None,
            ranked=not lineup.is_ensemble and (bool(first.variant.axes) or decodes_apart),
            published=published,
        )

    def _result(self, lineup: Lineup, repeat: Repeat) -> RunResult:
        folders = list(dict.fromkeys(run.folder for run in repeat))
        state = min((folder.state() for folder in folders), key=WORST_FIRST.index)
        error = next((failure.cause for folder in folders if (failure := folder.failure())), None)
        networks: tuple[NetworkResult, ...] = ()
        if state == "done":
            try:
                networks, error = tuple(self._network(lineup, repeat, network) for network in NETWORKS), None
            except FileNotFoundError:  # trained, but its inference is under way or has failed
                state = "failed" if error else "pending"
        test = lineup.variants[0].selection.test
        results = [result for folder in folders if (result := folder.result())]
        return RunResult(
            seed=repeat[0].seed,
            state=state,
            run_ids=tuple(folder.id for folder in folders),
            networks=networks,
            test_set=digest([test.audio_digest, test.label_digest]),
            seconds=sum(result.seconds for result in results) if networks else None,
            conditions=conditions([attempt for folder in folders for attempt in folder.attempts()], results),
            history=() if lineup.is_ensemble else tuple(folders[0].history()),
            error=error,
        )

    def _network(self, lineup: Lineup, repeat: Repeat, network: NetworkName) -> NetworkResult:
        test = self.scoring(lineup, repeat, network, "test").scores()
        return NetworkResult(
            network=network,
            epoch=None if lineup.is_ensemble else lineup.checkpoints(repeat, network)[0][1],
            test=test.overall,
            test_by_class=test.by_class,
            validation=self.scoring(lineup, repeat, network, "validation").scores().overall
            if lineup.validated_alike
            else {},
            resampled=test.resampled,
            roc=test.roc,
        )


def conditions(attempts: Sequence[Mapping[str, Any]], results: Sequence[Result]) -> Conditions | None:
    """A run that was resumed under other conditions had them all, and so differs from a run that had any one."""
    if not attempts:
        return None

    def all_of(values: set[str]) -> str:
        return " and ".join(sorted(values))

    files = {name for attempt in attempts for name in attempt["code"]}
    return Conditions(
        code={name: all_of({a["code"][name] for a in attempts if name in a["code"]}) for name in sorted(files)},
        precision=all_of({attempt["precision"] for attempt in attempts}),
        device=all_of({attempt["device"] for attempt in attempts}),
        threads=attempts[0]["threads"],
        neighbours=max(attempt["neighbours"] for attempt in attempts),
        contended=any(result.waited > MOST_WAITED for result in results),
    )


def _members(lineup: Lineup) -> str:
    seeds = len(lineup.repeats[0]) // len(lineup.variants)
    phrase = ", ".join(own.name for own in lineup.variants)
    if seeds > 1:
        phrase = f"{seeds} seeds of {phrase}"
    return f"the {lineup.top} best epochs of {phrase}" if lineup.top > 1 else phrase
