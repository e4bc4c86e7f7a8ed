"""Every built-in norm as `(y - centre) * scale + shift`, with three tables of one row per clip or one for all.

A row holds a value per frequency and channel, as a frame of a channels-last map does. So one kernel serves all the
norms, and runs at full width however few channels there are.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ablation.models.fast.launch import Crew, kernel
from ablation.models.fast.simd import LANES, load, splat, store


@kernel
def _moments(first: int, last: int, y: int, means: int, variances: int, frames: int, row: int) -> None:
    """Mean and variance over time. They are summed around a middle frame, so that a large mean cancels no digits."""
    share = splat(1 / frames)
    for clip in range(first, last):
        start, mean, variance = y + clip * frames * row, means + clip * row, variances + clip * row
        pivot = start + frames // 2 * row
        for t in range(0, frames, 4):
            for i in range(0, row, LANES):
                n = row - i
                centre, total, squares = load(pivot + i, n), load(mean + i, n), load(variance + i, n)
                for frame in range(t, min(t + 4, frames)):
                    value = load(start + frame * row + i, n) - centre
                    total += value
                    squares += value * value
                store(mean + i, total, n)
                store(variance + i, squares, n)
        for i in range(0, row, LANES):
            n = row - i
            offset = load(mean + i, n) * share
            store(mean + i, load(pivot + i, n) + offset, n)
            store(variance + i, load(variance + i, n) * share - offset * offset, n)


@kernel
def _through_statistics(first: int, last: int, dz: int, y: int, tables: int, table: int, frames: int, row: int) -> None:
    """`dz = dz * scale - offset - (y - centre) * slope`, over the frames of all clips."""
    for frame in range(first, last):
        at, centre = frame * row, tables + frame // frames * table
        for i in range(0, row, LANES):
            n = row - i
            direct = load(dz + at + i, n) * load(centre + row + i, n) - load(centre + 2 * row + i, n)
            store(dz + at + i, direct - (load(y + at + i, n) - load(centre + i, n)) * load(centre + 3 * row + i, n), n)


@dataclass(frozen=True)
class Statistics:
    """One batch's statistics under one norm.

    Tensors broadcast against `layout`: clips, frequency groups, their bins, channel groups, their channels.
    """

    layout: tuple[int, int, int, int, int]
    pooled: tuple[int, int] | None  # the axes that share statistics; None for running statistics, which are fixed
    centre: Tensor
    precision: Tensor
    weight: Tensor
    bias: Tensor

    def _tables(self, *rows: Tensor) -> tuple[Tensor, int]:
        """The rows side by side, and the distance from one clip's to the next one's."""
        shape = (len(self.centre), *self.layout[1:])
        tables = torch.stack([row.expand(shape) for row in rows], 1).contiguous()
        return tables, tables[0].numel() if len(tables) > 1 else 0

    def affine(self) -> tuple[Tensor, int]:
        return self._tables(self.centre, self.weight * self.precision, self.bias)

    def backward(self, dz_BTFC: Tensor, y_BTFC: Tensor, sums: Tensor, products: Tensor) -> tuple[Tensor, Tensor]:
        """Turns `dz` into the gradient of `y`, in place, and returns those of the weight and the bias.

        `sums` and `products` are `dz` and `dz * (y - centre)`, summed over time.
        """
        clips, frames, bins, channels = y_BTFC.shape
        sums, products = sums.reshape(self.layout), products.reshape(self.layout) * self.precision
        scale = self.weight * self.precision
        offset = slope = scale.new_zeros(())
        if self.pooled:
            offset = (sums * scale).mean(self.pooled, keepdim=True) / frames
            slope = (products * scale).mean(self.pooled, keepdim=True) * self.precision / frames
        tables = self._tables(self.centre, scale, offset, slope)
        Crew(clips * frames).run(_through_statistics, dz_BTFC, y_BTFC, *tables, frames, bins * channels)
        return products.sum_to_size(self.weight.shape).flatten(), sums.sum_to_size(self.weight.shape).flatten()


def cancels_bias(norm: nn.Module) -> bool:
    """Whether the norm subtracts each channel's own mean."""
    if isinstance(norm, nn.GroupNorm):
        return norm.num_groups == norm.num_channels
    return isinstance(norm, nn.BatchNorm2d) and norm.training


def statistics(norm: nn.BatchNorm2d | nn.GroupNorm, y_BTFC: Tensor) -> Statistics:
    """Measures the batch, and updates the running statistics as the norm itself would."""
    clips, frames, bins, channels = y_BTFC.shape
    if isinstance(norm, nn.GroupNorm):
        layout, pooled = (clips, 1, bins, norm.num_groups, channels // norm.num_groups), (2, 4)
    else:
        groups = norm.num_features // channels
        layout, pooled = (clips, groups, bins // groups, channels, 1), (0, 2)
    own = (1, layout[1], 1, *layout[3:])
    weight, bias = norm.weight.detach().view(own), norm.bias.detach().view(own)
    if isinstance(norm, nn.BatchNorm2d) and not norm.training:
        assert norm.running_mean is not None and norm.running_var is not None  # noqa: PT018
        precision = (norm.running_var.view(own) + norm.eps).rsqrt()
        return Statistics(layout, None, norm.running_mean.view(own).clone(), precision, weight, bias)

    means, variances = y_BTFC.new_zeros(layout), y_BTFC.new_zeros(layout)
    Crew(clips).run(_moments, y_BTFC, means, variances, frames, bins * channels)
    centre = means.mean(pooled, keepdim=True)
    means -= centre
    variance = variances.addcmul_(means, means).mean(pooled, keepdim=True)
    if isinstance(norm, nn.BatchNorm2d):
        _remember(norm, centre.flatten(), variance.flatten(), clips * frames * layout[2])
    return Statistics(layout, pooled, centre, (variance + norm.eps).rsqrt(), weight, bias)


def _remember(norm: nn.BatchNorm2d, mean: Tensor, variance: Tensor, count: int) -> None:
    assert norm.running_mean is not None and norm.running_var is not None  # noqa: PT018
    assert norm.num_batches_tracked is not None and norm.momentum is not None  # noqa: PT018
    norm.running_mean.lerp_(mean, norm.momentum)
    norm.running_var.lerp_(variance * (count / max(1, count - 1)), norm.momentum)
    norm.num_batches_tracked.add_(1)
