"""Which clips a run uses, and how they become features."""

from pydantic import Field, PositiveInt

from ablation.settings import Section


class Features(Section):
    """Linear mel magnitudes of one window of audio."""

    sample_rate: PositiveInt = 16_000
    clip_seconds: float = Field(default=10.0, gt=0)
    """The network's window. Shorter clips are padded with silence, longer ones cut into windows."""
    n_fft: PositiveInt = 2048
    hop: PositiveInt = 256
    mels: PositiveInt = 128
    f_min: float = Field(default=0.0, ge=0)
    f_max: float | None = None
    """The top of the highest mel band in Hz; half the sample rate by default."""
    peak_normalise: bool = True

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
