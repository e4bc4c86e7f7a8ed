"""Which runs may be pooled, and which runs of different rows belong together."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean

from ablation.analysis.evidence import Evidence, RunResult

Block = Mapping[str, tuple[RunResult, ...]]
"""Per row, the runs that rest on one set of seeds. Blocks share no seed, so they are independent."""


def score(run: RunResult, metric: str, label: str | None = None) -> float:
    """A run's test score, overall or in one class: the mean of its student and teacher."""
    return fmean(net.test[metric] if label is None else net.test_by_class[metric][label] for net in run.networks)


class Pairing:
    """A study's runs, sorted by test set and by seed."""

    def __init__(self, evidence: Evidence) -> None:
        self._rows = {row.name: row for row in evidence.rows}
        self._seed_of = {run_id: run.seed for run in evidence.runs for run_id in run.run_ids}
        done = {row.name: [run for run in row.runs if run.state == "done"] for row in evidence.rows}
        usage = Counter(run.test_set for runs in done.values() for run in runs)
        preferred = [test_set for test_set, _ in usage.most_common()]
        self.test_set = {
            name: min((run.test_set for run in runs), key=preferred.index) for name, runs in done.items() if runs
        }
        self.apart = tuple(name for name, test_set in self.test_set.items() if test_set != preferred[0])
        self.pooled = {
            name: tuple(run for run in runs if run.test_set == self.test_set[name]) for name, runs in done.items()
        }
        """Per row, its finished runs on one test set: the study's most common one that the row has."""

    def share_test_set(self, names: Sequence[str]) -> bool:
        return len({self.test_set[name] for name in names if name in self.test_set}) <= 1

    def blocks(self, names: Sequence[str]) -> list[Block]:
        """The blocks in which every run of these rows is pooled or has diverged.

        Among variants a block is one seed. An ensemble over seeds 0 to 2 is no repeat of seed 0 alone:
        its block holds seeds 0 to 2 of the other rows too, and those are averaged.
        """
        if not self.share_test_set(names):
            return []
        groups: list[set[int]] = []
        for run in (run for name in names for run in self._rows[name].runs):
            seeds = {run.seed, *(self._seed_of.get(run_id, run.seed) for run_id in run.run_ids)}
            apart = [group for group in groups if not group & seeds]
            groups = [*apart, seeds.union(*(group for group in groups if group & seeds))]
        blocks: list[Block] = [
            {name: tuple(run for run in self._rows[name].runs if run.seed in group) for name in names}
            for group in sorted(groups, key=min)
        ]
        return [block for block in blocks if all(self._settled(name, runs) for name, runs in block.items())]

    def _settled(self, name: str, runs: Sequence[RunResult]) -> bool:
        return bool(runs) and all(
            run.state == "diverged" or (run.state == "done" and run.test_set == self.test_set[name]) for run in runs
        )
