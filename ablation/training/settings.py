"""How a network is trained. The defaults are those of Nam et al. 2023."""

from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from ablation.data.settings import Features
from ablation.models.settings import ModelSettings
from ablation.scoring.settings import Decoding
from ablation.settings import Section, switched


class BatchSizes(Section):
    """Clips per step from each stream. A stream that the corpus lacks is left out."""

    strong: NonNegativeInt = 12
    weak: NonNegativeInt = 12
    unlabelled: NonNegativeInt = 24

    @property
    def total(self) -> int:
        return self.strong + self.weak + self.unlabelled

    @model_validator(mode="after")
    def _has_labels(self) -> Self:
        if self.strong + self.weak == 0:
            raise ValueError("a batch needs strong or weak clips")
        return self


class TimeShift(Section):
    sigma: PositiveFloat = 90.0
    """The standard deviation of each clip's circular shift, in input frames."""


class Mixup(Section):
    alpha: PositiveFloat = 0.2
    """A clip's share is drawn from Beta(alpha, alpha)."""
    probability: float = Field(default=1.0, gt=0, le=1)
    """The share of steps that are mixed."""


class TimeMask(Section):
    """One stretch of the strong clips and their labels is silenced. Lengths are shares of the clip."""

    shortest: float = Field(default=0.05, ge=0, le=1)
    longest: float = Field(default=0.2, gt=0, le=1)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.shortest > self.longest:
            raise ValueError("shortest is above longest")
        return self


class FilterAugment(Section):
    """Random gains in random frequency bands, drawn apart for student and teacher."""

    bands: tuple[PositiveInt, PositiveInt] = (2, 4)
    """The fewest and the most bands."""
    narrowest: PositiveInt = 4
    """The least width of a band, in mel bins."""
    decibels: tuple[float, float] = (-4.5, 6.0)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.bands[0] > self.bands[1] or self.decibels[0] > self.decibels[1]:
            raise ValueError("bands and decibels each run from low to high")
        return self


class FrequencyMask(Section):
    """One band of each clip is silenced, for the student alone."""

    widest: PositiveInt = 8
    """In mel bins."""


class Augmentation(Section):
    """Applied in this order. `false` turns one off, and `true` turns it on with its defaults."""

    time_shift: TimeShift | None = TimeShift()
    mixup: Mixup | None = Mixup()
    time_mask: TimeMask | None = TimeMask()
    filter_augment: FilterAugment | None = FilterAugment()
    frequency_mask: FrequencyMask | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        return switched(value)


class Training(Section):
    epochs: PositiveInt = 200
    steps_per_epoch: PositiveInt | None = None
    """By default, the steps until the baseline's shortest stream ends."""
    batch: BatchSizes = BatchSizes()
    learning_rate: PositiveFloat = 1e-3
    ramp_epochs: NonNegativeFloat = 50.0
    """The learning rate and the consistency weight rise over this many epochs."""
    weak_weight: NonNegativeFloat = 0.5
    consistency_weight: NonNegativeFloat = 2.0
    teacher_decay: float = Field(default=0.999, ge=0, lt=1)
    scaling: Literal["band", "clip"] = "band"
    """Min-max scaling of decibels: per mel band over the batch, or per clip."""
    augmentation: Augmentation = Augmentation()
    validation: Decoding = Decoding(weak_masking=False)
    """The post-processing by which epochs are chosen. Changing it makes a new run."""
    selection: Literal["each", "student"] = "each"
    """Whose validation score chooses the teacher's epoch: its own, or the student's."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """`auto` is bfloat16 on a GPU that has it natively, and float32 elsewhere."""


class RunSettings(Section):
    """All that a worker needs to know."""

    features: Features = Features()
    model: ModelSettings = ModelSettings()
    training: Training = Training()

    @property
    def frame_samples(self) -> int:
        """The length of one output frame."""
        return self.features.hop * self.model.time_pooling

    @model_validator(mode="after")
    def _bands_fit(self) -> Self:
        augment, mels = self.training.augmentation.filter_augment, self.features.mels
        if augment and augment.bands[1] * augment.narrowest > mels:
            raise ValueError(
                f"filter_augment's {augment.bands[1]} bands of {augment.narrowest} bins do not fit in {mels} mel bins"
            )
        return self
