"""Dropout and average pooling, which end a pass, applied to one frame that is in cache."""

from dataclasses import dataclass

from torch import Tensor

from ablation.models.fast.elementwise import kept
from ablation.models.fast.launch import kernel
from ablation.models.fast.simd import LANES, load, splat, store
from ablation.models.randomness import mask_terms

_KEEP_ALL = -(2**31)  # the threshold of a mask that drops nothing

Terms = tuple[int, int, int, int, int, int, int, int, float]
"""The map's frames, bins and channels; the pooling in time and frequency; the mask's terms; the gain."""


@dataclass(frozen=True)
class Ending:
    """By default it does nothing."""

    dropout: float = 0.0
    key: int = 0
    pooling: tuple[int, int] = (1, 1)

    def terms(self, x_BTFC: Tensor) -> Terms:
        _, frames, bins, channels = x_BTFC.shape
        gain = 1 / ((1 - self.dropout) * self.pooling[0] * self.pooling[1])
        return frames, bins, channels, *self.pooling, *mask_terms(self.dropout, self.key), gain

    def empty_output(self, x_BTFC: Tensor) -> Tensor:
        clips, frames, bins, channels = x_BTFC.shape
        return x_BTFC.new_empty(clips, frames // self.pooling[0], bins // self.pooling[1], channels)


@kernel
def emit(out: int, h: int, total: int, clip: int, t: int, terms: Terms) -> None:
    """Takes frame `t`, at `h`, into the pooled map `out`. `total` is a row that must last from frame to frame."""
    frames, bins, channels, pool_t, pool_f, start, salt, threshold, gain = terms
    row, out_frames, out_bins, phase = bins * channels, frames // pool_t, bins // pool_f, t % pool_t
    out_row, index, factor = out_bins * channels, start + (clip * frames + t) * row, splat(gain)
    target, complete = out + (clip * out_frames + t // pool_t) * out_row, phase == pool_t - 1
    sums = target if complete and pool_f == 1 else total
    for i in range(0, row, LANES):
        n = row - i
        value = load(h + i, n) * factor
        if threshold != _KEEP_ALL:
            value *= kept(index + i, salt, threshold)
        store(sums + i, value + load(total + i, n) if phase else value, n)
    if not complete or pool_f == 1:
        return
    for c in range(0, channels, LANES):
        n = channels - c
        for f in range(out_bins):
            source = total + f * pool_f * channels + c
            value = load(source, n) + load(source + channels, n)
            if pool_f > 2:
                for j in range(2, pool_f):
                    value += load(source + j * channels, n)
            store(target + f * channels + c, value, n)


@kernel
def receive(d: int, dout: int, spread: int, clip: int, t: int, terms: Terms) -> None:
    """Writes frame `t`'s gradient to `d`, from that of the pooled map. `spread` is a row as `total` is in `emit`."""
    frames, bins, channels, pool_t, pool_f, start, salt, threshold, gain = terms
    row, out_frames, out_bins = bins * channels, frames // pool_t, bins // pool_f
    index, factor = start + (clip * frames + t) * row, splat(gain)
    source = dout + (clip * out_frames + t // pool_t) * out_bins * channels
    used = out_bins * pool_f * channels if t < out_frames * pool_t else 0  # what pooling leaves over has no gradient
    if pool_f > 1:
        if used and t % pool_t == 0:
            for j in range(pool_f):
                for c in range(0, channels, LANES):
                    n = channels - c
                    for f in range(out_bins):
                        store(spread + (f * pool_f + j) * channels + c, load(source + f * channels + c, n), n)
        source = spread
    for i in range(0, row, LANES):
        value = load(source + i, used - i) * factor
        if threshold != _KEEP_ALL:
            value *= kept(index + i, salt, threshold)
        store(d + i, value, row - i)
