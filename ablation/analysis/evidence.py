"""Everything that a report may say about a study, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class NetworkResult:
    """The scores of one network: a run's student or teacher, or an ensemble of either."""

    network: Literal["student", "teacher"]
    epoch: int | None
    """The scored checkpoint, counted from 1; None for an ensemble."""
    test: Mapping[str, float]
    """psds1, psds2, psds1_exact, psds2_exact, collar_f1, intersection_f1 and segment_f1."""
    test_by_class: Mapping[str, Mapping[str, float]]
    """Metric, then class. A class without reference events is absent."""
    validation: Mapping[str, float]
    """The metrics of `test`, on the validation clips."""
    resampled: Mapping[str, Floats]
    """Each test metric on bootstrap resamples of the test clips, which all networks share.

    The exact kinds of PSDS are absent: their spread is that of the 50-threshold kind.
    """
    roc: Mapping[str, Floats]
    """For psds1 and psds2, the PSD-ROC at 101 equal steps from 0 to the scenario's highest rate."""


@dataclass(frozen=True)
class Conditions:
    """What a run was trained on, which is no part of its identity."""

    code: Mapping[str, str]
    """A digest per source file. Two runs differ in code when a file that both used differs."""
    precision: str
    device: str
    threads: int
    neighbours: int
    """How many other runs shared the GPU, or on a CPU the machine."""
    contended: bool = False
    """Whether other processes took enough of its cores to make its training time meaningless."""


@dataclass(frozen=True)
class RunResult:
    """One repeat of a row: the unit of evidence."""

    seed: int
    """For an ensemble over seeds, the lowest seed of its group."""
    state: Literal["done", "diverged", "failed", "pending", "running"]
    run_ids: tuple[str, ...] = ()
    networks: tuple[NetworkResult, ...] = ()
    """Student and teacher when done, and otherwise empty."""
    test_set: str = ""
    """A digest of the clips and labels that it was scored on."""
    seconds: float | None = None
    conditions: Conditions | None = None
    history: tuple[Mapping[str, float], ...] = ()
    """Per epoch: epoch, loss, student_validation and teacher_validation (the selection score), and more."""
    error: str | None = None

    @property
    def has_ended(self) -> bool:
        """A run that failed has not: it will be tried again."""
        return self.state in ("done", "diverged")


@dataclass(frozen=True)
class Row:
    """One row of the table: a variant or an ensemble, with every planned repeat."""

    name: str
    runs: tuple[RunResult, ...]
    parameters: int
    macs: int
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The resolved settings: features, data, model, training and evaluation."""
    changes: Mapping[str, str] = field(default_factory=dict)
    """What differs from the baseline: dotted setting to readable value."""
    axes: Mapping[str, str] = field(default_factory=dict)
    """For a point of a grid: dotted setting to readable value."""
    ensemble: str | None = None
    """For an ensemble, a phrase that says what is averaged."""
    ranked: bool = False
    """A grid point or a post-processing variant, to be ranked on validation clips."""
    published: Mapping[str, float] = field(default_factory=dict)
    """The paper's figures. Empty unless they may stand beside ours."""


@dataclass(frozen=True)
class Example:
    """A test clip with its truth and some rows' detections, as (class, onset, offset)."""

    clip: str
    seconds: float
    decibels_TF: NDArray[np.float32]
    truth: tuple[tuple[str, float, float], ...]
    detections: Mapping[str, tuple[tuple[str, float, float], ...]]


@dataclass(frozen=True)
class CorpusFacts:
    name: str
    synthetic_demo: bool
    classes: tuple[str, ...]
    clips: Mapping[str, int]
    """The clips used, per part."""
    test_scored: int
    test_listed: int
    notes: tuple[str, ...] = ()
    """Sentences on what was skipped, dropped or merged."""
    credit: str | None = None


@dataclass(frozen=True)
class Evidence:
    study: str
    title: str
    baseline: str
    rows: tuple[Row, ...]
    corpus: CorpusFacts
    methods: str
    """Sentences on features, network, training and post-processing. The report adds the statistics."""
    description: str = ""
    profile: str = "paper"
    overrides: tuple[str, ...] = ()
    """Each `--set KEY=VALUE`, as typed."""
    primary: str = "psds1"
    margin: float = 0.01
    pairs: tuple[tuple[str, str], ...] = ()
    """Named comparisons beside those with the baseline: (variant, against)."""
    interactions: tuple[tuple[str, str, str], ...] = ()
    """(a, b, both): is `both - a - b + baseline` other than zero?"""
    earlier_looks: tuple[int, ...] = ()
    """The runs per variant in each earlier finished report, to which runs have since been added."""
    published_source: str | None = None
    published_best_of: int | None = None
    """The number of networks of which each published figure is the best; None where the paper does not say."""
    roc_limits: Mapping[str, float] = field(default_factory=lambda: {"psds1": 100.0, "psds2": 100.0})
    examples: tuple[Example, ...] = ()
    refereeing: tuple[str, ...] = ()
    """Sentences on what psds_eval and sed_eval rescored, and what they did not."""
    provenance: Mapping[str, str] = field(default_factory=dict)
    """Label to value: version, commit, libraries, devices, the command."""
    notes: tuple[str, ...] = ()

    @property
    def runs(self) -> list[RunResult]:
        """The planned runs of all variants. An ensemble has none of its own."""
        return [run for row in self.rows if row.ensemble is None for run in row.runs]

    @property
    def looks(self) -> int:
        """At the data, this one included."""
        return 1 + len(self.earlier_looks)
