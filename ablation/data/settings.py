"""Which clips a run uses, and how they become features."""

from typing import Self

from pydantic import Field, model_validator

from ablation.settings import Section


class Features(Section):
    """Linear mel magnitudes of one window of audio."""

    sample_rate: int = Field(default=16_000, ge=1000, le=192_000)
    clip_seconds: float = Field(default=10.0, gt=0, le=600)
    """The network's window. Shorter clips are padded with silence, longer ones cut into windows."""
    n_fft: int = Field(default=2048, ge=16, le=65_536)
    hop: int = Field(default=256, ge=8)
    mels: int = Field(default=128, ge=1, le=1024)
    f_min: float = Field(default=0.0, ge=0)
    f_max: float | None = None
    """The top of the highest mel band in Hz; half the sample rate by default."""
    peak_normalise: bool = True

    @model_validator(mode="after")
    def _bands_are_audible(self) -> Self:
        if not self.f_min < self.top <= self.sample_rate / 2:
            raise ValueError(
                f"the mel bands span {self.f_min:g} to {self.top:g} Hz. "
                f"Keep f_min below f_max, and f_max at most {self.sample_rate / 2:g}, half the sample rate."
            )
        return self

    @property
    def top(self) -> float:
        return self.sample_rate / 2 if self.f_max is None else self.f_max

    @property
    def samples(self) -> int:
        return round(self.clip_seconds * self.sample_rate)

    @property
    def frames(self) -> int:
        return self.samples // self.hop + 1


class DataSettings(Section):
    """The choice of training and validation clips."""

    classes: tuple[str, ...] | None = None
    """The classes to detect; all that the training labels name, by default."""
    real_strong: bool = False
    """Pool the real strong clips with the synthetic ones."""
    validation_share: float = Field(default=0.1, gt=0, lt=1)
    """The share of weak clips held out, and of strong clips where the corpus has no validation part."""
    split_seed: int = 42
    """Chooses the held-out clips. It is independent of the runs' seeds."""
