"""One convolutional block."""

from collections import Counter
from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional

from ablation.models import layers
from ablation.models.randomness import dropout, seeded
from ablation.models.settings import ModelSettings
from ablation.models.shape import MapShape, ShapeError


class Block(nn.Module):
    """Convolution, norm, activation, dropout and pooling, with attention after any of the first three."""

    def __init__(self, settings: ModelSettings, number: int, shape: MapShape, seed: int) -> None:
        super().__init__()
        self.dropout, self.pooling = settings.dropout, settings.pooling[number - 1]
        self.input = shape
        self.map = _convolved(shape, settings.channels[number - 1], settings.paddings[number - 1])
        self.output = _pooled(self.map, self.pooling)
        # `accelerate` puts a faster function of the same value here.
        self.path: Callable[[Block, Tensor, int | None], Tensor] = Block.equations

        with seeded(seed, number, "convolution"):
            self.convolution = layers.convolution(settings, number, shape, self.map)
        with seeded(seed, number, "norm"):
            self.norm = layers.norm(settings, number, self.map)
        with seeded(seed, number, "activation"):
            self.activation = layers.activation(settings, self.map)
        self.after_convolution, self.after_norm, self.after_activation = (nn.Sequential() for _ in range(3))
        after = {"convolution": self.after_convolution, "norm": self.after_norm, "activation": self.after_activation}
        repeats: Counter[str] = Counter()
        for spec in settings.attention:
            if layers.in_block(spec, settings, number):
                with seeded(seed, number, "attention", spec.kind, repeats[spec.kind]):
                    after[spec.position].append(layers.attention(spec, settings, number, self.map))
                repeats[spec.kind] += 1

    def equations(self, x_BCTF: Tensor, key: int | None) -> Tensor:
        return self.from_convolved(self.convolution(x_BCTF), key)

    def from_convolved(self, x_BCTF: Tensor, key: int | None) -> Tensor:
        x_BCTF = self.after_convolution(x_BCTF)
        x_BCTF = self.after_norm(self.norm(x_BCTF))
        x_BCTF = self.after_activation(self.activation(x_BCTF))
        x_BTFC = dropout(x_BCTF.movedim(1, 3), self.dropout if self.training else 0, key)
        return functional.avg_pool2d(x_BTFC.movedim(3, 1), self.pooling)

    def forward(self, x_BCTF: Tensor, key: int | None = None) -> Tensor:
        """`key` decides the dropout mask."""
        return self.path(self, x_BCTF, key)


def _convolved(shape: MapShape, channels: int, padding: int) -> MapShape:
    if shape.frames + 2 * padding < 3:
        raise ShapeError(
            f"{{block}}'s convolution needs 3 frames and gets {shape.frames} with padding {padding}. "
            "Pad more, pool less in time, or use longer clips."
        )
    return MapShape(channels, shape.frames + 2 * padding - 2, shape.frequencies)


def _pooled(shape: MapShape, pooling: tuple[int, int]) -> MapShape:
    for size, pool, unit, advice in (
        (shape.frames, pooling[0], "frames", "Pool less in time, or use longer clips."),
        (shape.frequencies, pooling[1], "frequency bins", "Pool less in frequency, or use more mel bands."),
    ):
        if size < pool:
            raise ShapeError(f"{{block}} pools {pool} {unit} into one, but its map has only {size}. {advice}")
    return MapShape(shape.channels, shape.frames // pooling[0], shape.frequencies // pooling[1])
