"""Training times, compared only among runs on like hardware under like load."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from ablation.analysis.evidence import Conditions, Row


@dataclass(frozen=True)
class Setup:
    device: str
    precision: str
    threads: int
    neighbours: int


@dataclass(frozen=True)
class Timing:
    seconds: float
    """The median over the row's runs in the common setup, or over all its runs if it has none there."""
    comparable: bool


def _setup(conditions: Conditions | None) -> Setup | None:
    if conditions is None or conditions.contended:
        return None
    return Setup(conditions.device, conditions.precision, conditions.threads, conditions.neighbours)


def timings(rows: Sequence[Row]) -> tuple[Setup | None, dict[str, Timing]]:
    """The setup that most rows trained in, and the time of each row that has one."""
    timed = {
        row.name: [
            (run.seconds, _setup(run.conditions)) for run in row.runs if run.state == "done" and run.seconds is not None
        ]
        for row in rows
    }
    runs_in = Counter(setup for runs in timed.values() for _, setup in runs if setup)
    rows_in = Counter(setup for runs in timed.values() for setup in {setup for _, setup in runs})
    common = max(runs_in, key=lambda setup: (rows_in[setup], runs_in[setup]), default=None)
    result = {}
    for name, runs in timed.items():
        if runs:
            alike = [seconds for seconds, setup in runs if common and setup == common]
            result[name] = Timing(median(alike or [seconds for seconds, _ in runs]), bool(alike))
    return common, result
