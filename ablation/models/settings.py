"""The network's settings. Those that mean the same are normalised to one spelling, so they name the same run."""

import math
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from ablation.models.specs import (
    AttentionSpec,
    ConvolutionSpec,
    Count,
    NormSpec,
    Placed,
    Position,
    Spec,
    UserSpec,
    collapsed,
)
from ablation.settings import Section

Padding = Annotated[int, Field(ge=0, le=64, strict=True)]

_SHARED_FILES = (
    *("accelerate.py", "activation.py", "block.py", "convolution.py", "crnn.py", "cuda.py", "layers.py"),
    *("norms/batch.py", "randomness.py", "shape.py"),
    *(f"fast/{name}.py" for name in ("elementwise", "gemm", "gru", "launch", "linear", "norm", "paths", "simd")),
    *(f"fast/{name}.py" for name in ("ending", "stage", "stage_kernels", "threads", "winograd")),
)


class ModelSettings(Section):
    """A CRNN. Each block is convolution, norm, activation, dropout and pooling, with attention where it is put."""

    channels: Annotated[tuple[Count, ...], Field(min_length=1, max_length=64)] = (32, 64, 128, 256, 256, 256, 256)
    """The width of each block."""
    padding: tuple[Padding, ...] | Padding = 1
    """Each convolution's padding in time: one number, or one per block. In frequency it is always 1."""
    pooling: tuple[tuple[Count, Count], ...] = ((2, 2), (2, 2), (1, 2), (1, 2), (1, 2), (1, 2), (1, 2))
    """Each block's average pooling, as [time, frequency]."""
    convolution: ConvolutionSpec = Field(default="plain", validate_default=True)
    """`plain`, `fdy`, or your own as "module:Class"."""
    norm: NormSpec = Field(default="batch", validate_default=True)
    """`batch`, `group`, `instance`, `ssn`, or your own as "module:Class"."""
    activation: Literal["context_gating", "glu", "relu"] = "context_gating"
    """`x * sigmoid(Linear(x))`, `Linear(x) * sigmoid(x)` or `max(x, 0)`."""
    attention: Annotated[tuple[AttentionSpec, ...], Field(max_length=64)] = ()
    """In order: `se`, `tse`, `fwse`, `tfwse`, `c2d`, `pa`, `eca`, or your own as "module:Class"."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.5
    """The share of values that is dropped in every block and after the GRU."""
    rnn_width: Count = 256
    """Units in each direction of the GRU."""
    rnn_layers: Annotated[Count, Field(le=16)] = 2
    """Layers of the bidirectional GRU."""

    @field_validator("attention", mode="before")
    @classmethod
    def _is_a_list(cls, value: object) -> object:
        if isinstance(value, str | dict):
            raise ValueError(f"A block may have several attention modules. Write a list, as [{value}].")
        return value

    @model_validator(mode="after")
    def _normalise(self) -> Self:
        count, padding = len(self.channels), collapsed(self.padding)
        for name, values in (("pooling", self.pooling), ("padding", self.padding)):
            if isinstance(values, tuple) and len(values) != count:
                raise ValueError(f'"{name}" has {len(values)} entries, but "channels" has {count}. Give one per block.')
        # Order matters only among modules at the same position, and the sort is stable.
        attention = sorted(self.attention, key=lambda spec: get_args(Position).index(spec.position))
        # The instance is frozen to its users, not yet to its own validation.
        vars(self).update(padding=padding, attention=tuple(spec.normalised(count) for spec in attention))
        for name, spec in (("convolution", self.convolution), ("norm", self.norm)):
            if isinstance(spec, Placed):
                vars(self)[name] = spec.normalised(count)
        return self

    @property
    def paddings(self) -> tuple[int, ...]:
        """Each block's padding in time."""
        return (self.padding,) * len(self.channels) if isinstance(self.padding, int) else self.padding

    @property
    def time_pooling(self) -> int:
        """Input frames per output frame."""
        return math.prod(time for time, _ in self.pooling)

    def _specs(self) -> tuple[Spec, ...]:
        return (self.convolution, self.norm, *self.attention)

    def user_modules(self) -> tuple[str, ...]:
        """The user's own modules that this model names, each as "module:Class"."""
        return tuple(sorted({spec.kind for spec in self._specs() if isinstance(spec, UserSpec)}))

    def source_files(self) -> tuple[str, ...]:
        """The network code that this model runs, relative to the `ablation` package."""
        files = {*_SHARED_FILES, *(file for spec in self._specs() for file in spec.files)}
        return tuple(f"models/{file}" for file in sorted(files))
