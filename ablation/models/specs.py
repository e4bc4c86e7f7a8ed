"""How a study names a module: its kind, the blocks that have it, and its own settings."""

import re
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    JsonValue,
    StringConstraints,
    Tag,
    model_validator,
)

from ablation.errors import suggest
from ablation.settings import Section

Count = Annotated[int, Field(ge=1, le=8192, strict=True)]
Position = Literal["convolution", "norm", "activation"]
_IMPORT_PATH = r"^[^\W\d]\w*(\.[^\W\d]\w*)*:[^\W\d]\w*$"
ImportPath = Annotated[str, StringConstraints(pattern=_IMPORT_PATH)]

_REWEIGHTING = ("attention/reweighting.py", "fast/attention.py")


def collapsed(values: tuple[int, ...] | int) -> tuple[int, ...] | int:
    """One number in place of a list that repeats it."""
    return values[0] if isinstance(values, tuple) and len(set(values)) == 1 else values


class Spec(Section):
    """A module's settings."""

    kind: str
    files: ClassVar[tuple[str, ...]] = ()  # under models/: the code that only this kind runs


class Placed(Spec):
    """A module that some blocks have."""

    blocks: Annotated[tuple[Count, ...], Field(min_length=1)] | None = None
    """The blocks that have it, counted from 1. By default: attention in all but the last, `fdy` in all but the
    first, any other module in all."""

    def default_blocks(self, count: int) -> range:
        return range(1, count + 1)

    def chosen_blocks(self, count: int) -> tuple[int, ...]:
        """The blocks that have this module, in a network of `count` blocks."""
        return self.blocks or tuple(self.default_blocks(count))

    def normalised(self, count: int) -> Self:
        """The one spelling of these settings, in a network of `count` blocks."""
        blocks = tuple(sorted(self.chosen_blocks(count)))
        if not blocks:
            raise ValueError(f'"{self.kind}" is by default in no block of a one-block network. Give it blocks: [1].')
        if blocks[-1] > count:
            raise ValueError(f'"{self.kind}" names block {blocks[-1]}, but the blocks are 1 to {count}.')
        if len(set(blocks)) < len(blocks):
            raise ValueError(f'"{self.kind}" names a block twice in {list(blocks)}. Name each block once.')
        return self.model_copy(update={"blocks": None if blocks == tuple(self.default_blocks(count)) else blocks})


class Attention(Placed):
    """A module that is added to a block and keeps its map's shape."""

    position: Position = "activation"
    """The layer of the block that it follows."""

    def default_blocks(self, count: int) -> range:
        return range(1, count)


class SqueezeExciteSpec(Attention):
    """Squeeze and excitation, with one weight per channel (`se`), channel and frame (`tse`), frequency (`fwse`),
    or frequency and frame (`tfwse`)."""

    kind: Literal["se", "tse", "fwse", "tfwse"]
    reduction: Count = 4
    """The hidden layer has max(4, size // reduction) units."""
    files = (*_REWEIGHTING, "attention/squeeze_excite.py")


class C2dSpec(Attention):
    """Convolutional attention on the channel x frequency plane."""

    kind: Literal["c2d"]
    hidden: Count = 8
    """Channels between its two convolutions."""
    files = (*_REWEIGHTING, "attention/c2d.py")


class PatchSpec(Attention):
    """Patch attention: one weight per square of frames and frequencies."""

    kind: Literal["pa"]
    patch: Count | tuple[Count, ...] = 4
    """The side of a patch, or one side per chosen block."""
    compression: Literal["learned", "mean"] = "learned"
    """How a patch becomes one value: by a strided convolution, or as its mean."""
    files = (*_REWEIGHTING, "attention/patch.py")

    def normalised(self, count: int) -> Self:
        spec, blocks = super().normalised(count), self.chosen_blocks(count)
        if isinstance(self.patch, int):
            return spec
        if len(self.patch) != len(blocks):
            raise ValueError(
                f'"pa" has {len(self.patch)} patch sizes for the {len(blocks)} blocks {list(blocks)}. '
                'Give one size, or one per block, or choose other blocks with "blocks".'
            )
        in_order = tuple(size for _, size in sorted(zip(blocks, self.patch, strict=True)))
        return spec.model_copy(update={"patch": collapsed(in_order)})

    def patch_in(self, block: int, count: int) -> int:
        return self.patch if isinstance(self.patch, int) else self.patch[self.chosen_blocks(count).index(block)]


class EcaSpec(Attention):
    """Efficient channel attention."""

    kind: Literal["eca"]
    kernel: Count | None = None
    """The odd size of its convolution across channels. By default it follows from their number."""
    files = (*_REWEIGHTING, "attention/eca.py")

    @model_validator(mode="after")
    def _kernel_is_odd(self) -> Self:
        if self.kernel and self.kernel % 2 == 0:
            raise ValueError(f'The kernel of "eca" must be odd: use {self.kernel - 1} or {self.kernel + 1}.')
        return self


class PlainConvolutionSpec(Spec):
    """A 3x3 convolution with bias."""

    kind: Literal["plain"]


class FdySpec(Placed):
    """Frequency dynamic convolution. The other blocks keep the plain one."""

    kind: Literal["fdy"]
    kernels: Annotated[Count, Field(le=64)] = 4
    """The number of basis kernels."""
    temperature: Annotated[float, Field(gt=0)] = 45.0
    """Divides the logits of the kernels' shares."""
    files = ("fdy.py", "fast/fdy.py")

    def default_blocks(self, count: int) -> range:
        return range(2, count + 1)


class BatchNormSpec(Spec):
    """Batch norm."""

    kind: Literal["batch"]


class GroupNormSpec(Placed):
    """Group norm. The other blocks keep batch norm."""

    kind: Literal["group"]
    groups: Count = 16
    """Equal groups of channels. A block with fewer channels has one group per channel."""
    files = ("norms/grouped.py",)


class InstanceNormSpec(Placed):
    """Instance norm, with affine terms. The other blocks keep batch norm."""

    kind: Literal["instance"]
    files = ("norms/grouped.py",)


class SubSpectralSpec(Placed):
    """Sub-spectral norm: batch norm per group of frequencies. The other blocks keep batch norm."""

    kind: Literal["ssn"]
    groups: Count = 4
    """Equal groups of frequency bins. A block with fewer bins has one group per bin."""
    files = ("norms/subspectral.py",)


class UserSpec(Placed):
    """Your own module. Its other keys are keyword arguments of its constructor."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, JsonValue] = Field(init=False)

    kind: ImportPath
    """Where to import it from, as "module:Class"."""
    files = ("user.py", "fast/user.py")

    @model_validator(mode="before")
    @classmethod
    def _keys_in_order(cls, value: object) -> object:
        return dict(sorted(value.items(), key=lambda item: str(item[0]))) if isinstance(value, dict) else value

    @property
    def arguments(self) -> dict[str, JsonValue]:
        return dict(self.__pydantic_extra__)


class UserAttentionSpec(UserSpec, Attention):
    """Your own attention module. Its other keys are keyword arguments of its constructor."""

    model_config = ConfigDict(extra="allow")


def _kind(value: object) -> object:
    return value.get("kind") if isinstance(value, dict) else getattr(value, "kind", None)


def _tag(value: object) -> str:
    kind = str(_kind(value))
    return "user" if ":" in kind else "se" if kind in ("tse", "fwse", "tfwse") else kind


def _reader(role: str, *kinds: str) -> Callable[[object], object]:
    """Reads a bare kind as a mapping, and refuses a kind that the role lacks."""

    def read(value: object) -> object:
        value = {"kind": value} if isinstance(value, str) else value
        kind = _kind(value)
        if not isinstance(kind, str):
            raise ValueError(f'Name the {role} module by its kind, as "{kinds[-1]}" or {{kind: {kinds[-1]}, ...}}.')
        if kind not in kinds and ":" not in kind:
            raise ValueError(
                f'There is no {role} module "{kind}". {suggest(kind, kinds)} Your own is named as "module:Class".'
            )
        if ":" in kind and (".py:" in kind or not re.fullmatch(_IMPORT_PATH, kind)):
            raise ValueError(
                f'"{kind}" is no import path. Write "module:Class": the class Gate of gates.py is "gates:Gate".'
            )
        return value

    return read


def _written_as(role: str, mappings: Any, *kinds: str) -> BeforeValidator:
    literal: Any = Literal
    return BeforeValidator(_reader(role, *kinds), json_schema_input_type=literal[kinds] | ImportPath | mappings)


_Attention = Annotated[
    Annotated[SqueezeExciteSpec, Tag("se")]
    | Annotated[C2dSpec, Tag("c2d")]
    | Annotated[PatchSpec, Tag("pa")]
    | Annotated[EcaSpec, Tag("eca")]
    | Annotated[UserAttentionSpec, Tag("user")],
    Discriminator(_tag),
]
_Convolution = Annotated[
    Annotated[PlainConvolutionSpec, Tag("plain")] | Annotated[FdySpec, Tag("fdy")] | Annotated[UserSpec, Tag("user")],
    Discriminator(_tag),
]
_Norm = Annotated[
    Annotated[BatchNormSpec, Tag("batch")]
    | Annotated[GroupNormSpec, Tag("group")]
    | Annotated[InstanceNormSpec, Tag("instance")]
    | Annotated[SubSpectralSpec, Tag("ssn")]
    | Annotated[UserSpec, Tag("user")],
    Discriminator(_tag),
]
AttentionSpec = Annotated[
    _Attention, _written_as("attention", _Attention, "se", "tse", "fwse", "tfwse", "c2d", "pa", "eca")
]
ConvolutionSpec = Annotated[_Convolution, _written_as("convolution", _Convolution, "plain", "fdy")]
NormSpec = Annotated[_Norm, _written_as("norm", _Norm, "batch", "group", "instance", "ssn")]
