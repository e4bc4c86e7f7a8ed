"""Norm, activation, dropout and pooling, `tile` frames at a time so that they stay in cache.

`y` is the input, `z` its norm, `g` the gate's linear map of `z`, and `h` the activation. A step whose tables or
weights are at address 0 is left out. Each kernel's range counts clips. While a tile's sigmoids are computed, the
next tile is fetched.
"""

from ablation.models.fast.elementwise import sigmoid, step
from ablation.models.fast.ending import Terms, emit, receive
from ablation.models.fast.gemm import gemm
from ablation.models.fast.launch import kernel
from ablation.models.fast.simd import LANES, load, prefetch, splat, store

IDENTITY, RELU, CONTEXT_GATING, GLU = range(4)


@kernel
def _normalise(z: int, y: int, centre: int, frames: int, row: int) -> None:
    for t in range(frames):
        for i in range(0, row, LANES):
            n, at = row - i, t * row + i
            centred = load(y + at, n) - load(centre + i, n)
            store(z + at, centred * load(centre + row + i, n) + load(centre + 2 * row + i, n), n)


@kernel
def forward(
    first: int, last: int, out: int, gates: int, y: int, scratch: int,
    tables: int, table: int, activation: int, weight: int, bias: int, tile: int, terms: Terms,
) -> None:  # fmt: skip
    """Writes `out`, and `g` to `gates` unless that is 0. `weight` is (inputs, outputs)."""
    frames, bins, channels = terms[:3]
    row = bins * channels
    span = tile * row
    for clip in range(first, last):
        for begin in range(0, frames, tile):
            count, at = min(tile, frames - begin), (clip * frames + begin) * row
            z, g = scratch if tables else y + at, gates + at if gates else scratch + span
            if tables:
                _normalise(z, y + at, tables + clip * table, count, row)
            if weight:
                gemm(g, channels, bias, 0, z, channels, 1, weight, channels, count * bins, channels, channels)
            for i in range(0, count * row, LANES):
                prefetch(y + at + span + i)
                n = count * row - i
                h = load(z + i, n)
                if activation == CONTEXT_GATING:
                    h *= sigmoid(load(g + i, n))
                elif activation == GLU:
                    h = load(g + i, n) * sigmoid(h)
                elif activation == RELU:
                    h *= step(h)
                store(scratch + i, h, n)
            for t in range(count):
                emit(out, scratch + t * row, scratch + 2 * span, clip, begin + t, terms)


@kernel
def backward(
    first: int, last: int, dz: int, sums: int, dweight: int, dout: int, gates: int, y: int, scratch: int,
    transposed: int, tables: int, table: int, activation: int, weight: int, bias: int, tile: int, terms: Terms,
) -> None:  # fmt: skip
    """Writes `dz`, and adds to `dweight` and to each clip's sums over time of `dz`, `dz * (y - centre)` and `dg`.

    Without `gates`, `g` is computed again. `transposed` and `dweight` are (outputs, inputs).
    """
    frames, bins, channels = terms[:3]
    row = bins * channels
    span = tile * row
    dg, d, spread, one = scratch + span, scratch + 2 * span, scratch + 3 * span, splat(1)
    for clip in range(first, last):
        own, centre = sums + clip * 3 * row, tables + clip * table
        for begin in range(0, frames, tile):
            count, at = min(tile, frames - begin), (clip * frames + begin) * row
            z, g, rows = scratch if tables else y + at, gates + at if gates else dg, count * bins
            if tables:
                _normalise(z, y + at, centre, count, row)
            if weight and not gates:
                gemm(g, channels, bias, 0, z, channels, 1, weight, channels, rows, channels, channels)
            for t in range(count):
                receive(d + t * row, dout, spread, clip, begin + t, terms)
            # Both gates are `passed * sigmoid(logit)`.
            passed, logit, d_passed, d_logit = (g, z, dg, d) if activation == GLU else (z, g, d, dg)
            for i in range(0, count * row if activation != IDENTITY else 0, LANES):
                prefetch(y + at + span + i)
                prefetch(dz + at + i)
                n = count * row - i
                if activation == RELU:
                    store(d + i, load(d + i, n) * step(load(z + i, n)), n)
                    continue
                value, opening = load(passed + i, n), sigmoid(load(logit + i, n))
                gradient = load(d + i, n) * opening
                store(d_passed + i, gradient, n)
                store(d_logit + i, gradient * value * (one - opening), n)
            if weight:
                gemm(d, channels, d, channels, dg, channels, 1, transposed, channels, rows, channels, channels)
                gemm(dweight, channels, dweight, channels, dg, 1, channels, z, channels, channels, channels, rows)
            for t in range(count):
                for i in range(0, row, LANES):
                    n, here = row - i, t * row + i
                    value = load(d + here, n)
                    store(dz + at + here, value, n)
                    if tables:
                        centred = load(y + at + here, n) - load(centre + i, n)
                        store(own + i, load(own + i, n) + value, n)
                        store(own + row + i, load(own + row + i, n) + value * centred, n)
                    if weight:
                        store(own + 2 * row + i, load(own + 2 * row + i, n) + load(dg + here, n), n)
