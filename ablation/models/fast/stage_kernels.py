"""Norm, activation, dropout and pooling, a few frames at a time so that they stay in cache.

`y` is the input, `z` its norm, `g` the gate's linear map of `z`, and `h` the activation. A step whose tables or
weights are at address 0 is left out. Each kernel's range counts clips.
"""

from ablation.models.fast.elementwise import kept, sigmoid, step
from ablation.models.fast.gemm import gemm
from ablation.models.fast.launch import kernel
from ablation.models.fast.simd import LANES, load, splat, store

IDENTITY, RELU, CONTEXT_GATING, GLU = range(4)
KEEP_ALL = -(2**31)  # the threshold of a mask that drops nothing


@kernel
def normalise(z: int, y: int, centre: int, frames: int, row: int) -> None:
    for i in range(0, row, LANES):
        n = row - i
        mean, scale, shift = load(centre + i, n), load(centre + row + i, n), load(centre + 2 * row + i, n)
        for at in range(i, frames * row, row):
            store(z + at, (load(y + at, n) - mean) * scale + shift, n)


@kernel
def forward(
    first: int, last: int, out: int, gates: int, y: int, weight: int, bias: int, scratch: int, tables: int, table: int,
    activation: int, start: int, salt: int, threshold: int, gain: float,
    tile: int, frames: int, bins: int, channels: int, pool_t: int, pool_f: int,
) -> None:  # fmt: skip
    """Writes `out`, and `gates` unless it is 0. `weight` is (inputs, outputs)."""
    row, out_frames, out_bins = bins * channels, frames // pool_t, bins // pool_f
    total, zero, factor = scratch + 2 * tile * row, splat(0), splat(gain)
    for clip in range(first, last):
        for begin in range(0, frames, tile):
            count, at = min(tile, frames - begin), (clip * frames + begin) * row
            z, g = scratch if tables else y + at, gates + at if gates else scratch + tile * row
            if tables:
                normalise(z, y + at, tables + clip * table, count, row)
            if weight:
                gemm(g, channels, bias, 0, z, channels, 1, weight, channels, count * bins, channels, channels)
            for t in range(begin, begin + count):
                here, phase = (t - begin) * row, t % pool_t
                for i in range(0, row, LANES):
                    n = row - i
                    h = load(z + here + i, n)
                    if activation == CONTEXT_GATING:
                        h *= sigmoid(load(g + here + i, n))
                    elif activation == GLU:
                        h = load(g + here + i, n) * sigmoid(h)
                    elif activation == RELU:
                        h *= step(h)
                    if threshold != KEEP_ALL:
                        h *= kept(start + at + here + i, salt, threshold)
                    store(total + i, h + load(total + i, n) if phase else h, n)
                if phase == pool_t - 1:
                    target = out + (clip * out_frames + t // pool_t) * out_bins * channels
                    for c in range(0, channels, LANES):
                        n = channels - c
                        for f in range(out_bins):
                            source, h = total + f * pool_f * channels + c, zero
                            if pool_f == 2:  # nearly every block's, and much faster than a loop of two
                                h = load(source, n) + load(source + channels, n)
                            else:
                                for j in range(pool_f):
                                    h += load(source + j * channels, n)
                            store(target + f * channels + c, h * factor, n)


@kernel
def backward(
    first: int, last: int, dz: int, sums: int, dweight: int, dout: int,
    gates: int, y: int, weight: int, scratch: int, tables: int, table: int,
    activation: int, start: int, salt: int, threshold: int, gain: float,
    tile: int, frames: int, bins: int, channels: int, pool_t: int, pool_f: int,
) -> None:  # fmt: skip
    """Writes `dz`, and adds to `dweight` and to each clip's sums over time of `dz`, `dz * (y - centre)` and `dg`.

    `weight` is (outputs, inputs).
    """
    row, out_frames, out_bins = bins * channels, frames // pool_t, bins // pool_f
    dg, spread, zero, one, factor = scratch + tile * row, scratch + 2 * tile * row, splat(0), splat(1), splat(gain)
    for i in range(0, row, LANES):
        store(spread + i, zero, row - i)  # bins that pooling leaves over stay 0
    for clip in range(first, last):
        own, centre = sums + clip * 3 * row, tables + clip * table
        for begin in range(0, frames, tile):
            count, at = min(tile, frames - begin), (clip * frames + begin) * row
            z = scratch if tables else y + at
            if tables:
                normalise(z, y + at, centre, count, row)
            for t in range(begin, begin + count):
                here = (t - begin) * row
                if t % pool_t == 0:
                    source = dout + (clip * out_frames + t // pool_t) * out_bins * channels
                    for j in range(pool_f):
                        for c in range(0, channels, LANES):
                            n = channels - c
                            for f in range(out_bins):
                                d = load(source + f * channels + c, n) * factor if t < out_frames * pool_t else zero
                                store(spread + (f * pool_f + j) * channels + c, d, n)
                for i in range(0, row, LANES):
                    n = row - i
                    d = load(spread + i, n)
                    if threshold != KEEP_ALL:
                        d *= kept(start + at + here + i, salt, threshold)
                    if activation == RELU:
                        d *= step(load(z + here + i, n))
                    elif activation != IDENTITY:
                        passed, logit = load(z + here + i, n), load(gates + at + here + i, n)
                        if activation == GLU:
                            passed, logit = logit, passed
                        opening = sigmoid(logit)
                        d_passed = d * opening
                        d_logit = d_passed * passed * (one - opening)
                        d, d_gate = (d_logit, d_passed) if activation == GLU else (d_passed, d_logit)
                        store(dg + here + i, d_gate, n)
                        store(own + 2 * row + i, load(own + 2 * row + i, n) + d_gate, n)
                    store(dz + at + here + i, d, n)
            if weight:
                rows = count * bins
                gemm(dz + at, channels, dz + at, channels, dg, channels, 1, weight, channels, rows, channels, channels)
                gemm(dweight, channels, dweight, channels, dg, 1, channels, z, channels, channels, channels, rows)
            if tables:
                for i in range(0, row, LANES):
                    n = row - i
                    mean, total, products = load(centre + i, n), load(own + i, n), load(own + row + i, n)
                    for place in range(at + i, at + count * row, row):
                        d = load(dz + place, n)
                        total += d
                        products += d * (load(y + place, n) - mean)
                    store(own + i, total, n)
                    store(own + row + i, products, n)
