"""What a study file may say."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from ablation.data.settings import DataSettings
from ablation.runs.folder import KEPT_EPOCHS
from ablation.scoring.settings import Evaluation, Metric
from ablation.settings import Section
from ablation.training.settings import RunSettings

Choices = Annotated[list[Any], Field(min_length=1)]


class Settings(RunSettings):
    """A recipe or a variant in full."""

    clips: DataSettings = DataSettings()
    evaluation: Evaluation = Evaluation()


class Worded(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # a variant may be named 4


class Placements(Section):
    """One variant for each place of an attention module."""

    module: str | dict[str, Any]
    blocks: Literal["each"] | list[PositiveInt | list[PositiveInt]] | None = None
    """The sets of blocks to try, or `each` for one block at a time."""
    positions: list[Literal["convolution", "norm", "activation"]] | None = None
    """The layers that it may follow."""

    @model_validator(mode="after")
    def _has_places(self) -> Self:
        if not (self.blocks or self.positions):
            raise ValueError("give blocks, positions or both")
        return self


class Ensemble(Worded):
    """Averages the frame scores of several students, and of their teachers."""

    variants: tuple[str, ...] = Field(min_length=1)
    seeds: PositiveInt = 1
    """How many seeds make one ensemble. The runs are split into disjoint groups of this size."""
    top: int = Field(default=1, ge=1, le=KEPT_EPOCHS)
    """How many of each run's best epochs on the validation clips take part."""

    @model_validator(mode="after")
    def _has_members(self) -> Self:
        if len(set(self.variants)) < len(self.variants):
            raise ValueError("a variant is named twice")
        if len(self.variants) * self.seeds * self.top < 2:
            raise ValueError("an ensemble needs several variants, or seeds or top above 1")
        return self


class Published(Section):
    """A paper's figures. They appear only on DESED, and only beside the very settings that they are of."""

    source: str
    best_of: PositiveInt | None = None
    """The number of networks of which each figure is the best."""
    figures: dict[str, dict[Metric, float]]
    settings: dict[str, str]
    """For each of those rows, the digest of its settings, as `ablation plan --json` gives it."""


class StudyFile(Worded):
    """One question, as variants of a recipe."""

    title: str | None = None
    description: str = ""
    extends: str = "nam2023"
    """A recipe, a shipped study, or the path of another study file."""
    inherit: Literal["all", "settings"] = "all"
    """With `settings`, the variants, comparisons and search of the extended study are left behind."""
    data: str | None = None
    """The corpus folder, relative to this file. `--data` takes its place."""
    test: str | None = None
    """Another test set: a part of the corpus, such as `public`, or the folder of another corpus."""
    runs: PositiveInt = 12
    """Seeds per variant. Each run gives a student and a teacher."""
    first_seed: int = Field(default=0, ge=0, lt=2**31)

    features: dict[str, Any] | None = None
    clips: dict[str, Any] | None = None
    model: dict[str, Any] | None = None
    training: dict[str, Any] | None = None
    evaluation: dict[str, Any] | None = None

    baseline: str | None = None
    """The variant that all others are compared with: by default the one named `baseline`, or else the first."""
    variants: dict[str, dict[str, Any] | None] = Field(default_factory=dict)
    """Each name with the settings that it changes."""
    grid: dict[str, Choices] = Field(default_factory=dict)
    """Dotted settings with their values: one variant for each combination."""
    orderings: list[str | dict[str, Any]] = Field(default_factory=list)
    """Attention modules: one variant for each order."""
    placements: Placements | list[Placements] = Field(default_factory=list)
    leave_one_out: list[str] = Field(default_factory=list)
    """Augmentations, attention kinds or dotted settings: one variant of the baseline without each."""
    ensembles: dict[str, Ensemble] = Field(default_factory=dict)
    only: tuple[str, ...] | None = None
    """Keep just these variants, beside the baseline."""

    pinned: dict[str, dict[str, dict[str, Any]]] = Field(default_factory=dict)
    """By profile and variant, values that take the place of the scaled ones. No other file inherits them."""

    primary: Metric = "psds1"
    """The metric that the answer rests on."""
    margin: PositiveFloat = 0.01
    """Differences within this margin are of no practical interest."""
    compare: list[tuple[str, str]] = Field(default_factory=list)
    """[variant, against] pairs, beside the comparisons with the baseline."""
    interactions: list[tuple[str, str, str]] = Field(default_factory=list)
    """[a, b, both]: do the two changes together gain more than the sum of their gains?"""
    published: Published | None = None

    resources: dict[str, Any] = Field(default_factory=dict)
    """Jobs, threads and Slurm's settings. They are no part of a run's identity."""
    tune: dict[str, Any] | None = None
    """The search that `ablation tune` makes."""
