"""Frequency dynamic convolution with its kernels mixed first, per clip and frequency.

Maps are frequency-major and padded in time here, so the three frames that a kernel covers are one run of memory.
The kernels work on a panel of the bases at a time, which stays in cache while every frequency uses it.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from ablation.models.fast.gemm import gemm
from ablation.models.fast.launch import Crew, kernel
from ablation.models.fast.simd import LANES, add_total, load, load_one, splat, store
from ablation.models.fdy import FrequencyDynamicConvolution

_DEPTH, _WIDTH = 192, 64
_PANEL = _DEPTH * _WIDTH


@kernel
def _convolve(
    first: int, last: int, y: int, x: int, bases: int, shares: int, scratch: int,
    kernels: int, frames: int, bins: int, inputs: int, outputs: int, by_source: bool,
) -> None:  # fmt: skip
    """`frames` are the output's. The gradient of a map takes the shares `by_source` bin, and the map by its own."""
    mixed, sums = scratch, scratch + _PANEL
    for clip in range(first, last):
        panel = bases
        for o in range(0, outputs, _WIDTH):
            width = min(_WIDTH, outputs - o)
            for i in range(0, bins * frames * _WIDTH, LANES):
                store(sums + i, splat(0), LANES)
            for shift in range(-1, 2):
                for k in range(0, 3 * inputs, _DEPTH):
                    depth = min(_DEPTH, 3 * inputs - k)
                    for f in range(max(0, -shift), min(bins, bins - shift)):
                        share = shares + (clip * bins + (f + shift if by_source else f)) * kernels
                        for i in range(0, depth * _WIDTH, LANES):
                            value = splat(0)
                            for j in range(kernels):
                                value += load_one(share + j) * load(panel + i * kernels + j * LANES, LANES)
                            store(mixed + i, value, LANES)
                        source = x + (clip * bins + f + shift) * (frames + 2) * inputs + k
                        total = sums + f * frames * _WIDTH
                        gemm(total, _WIDTH, total, _WIDTH, source, inputs, 1, mixed, _WIDTH, frames, width, depth)
                    panel += depth * _WIDTH * kernels
            for t in range(frames):
                for f in range(bins):
                    source, target = (
                        sums + (f * frames + t) * _WIDTH,
                        y + ((clip * frames + t) * bins + f) * outputs + o,
                    )
                    for c in range(0, width, LANES):
                        store(target + c, load(source + c, LANES), width - c)


@kernel
def _learn(
    first: int, last: int, dbases: int, dshares: int, dy: int, dy_bin: int, x: int, bases: int, shares: int,
    dmixed: int, kernels: int, frames: int, bins: int, inputs: int, outputs: int,
) -> None:  # fmt: skip
    """Adds to the gradients of the bases and the shares. `dy_bin` is the distance between two bins of `dy`."""
    for clip in range(first, last):
        panel = 0
        for o in range(0, outputs, _WIDTH):
            width = min(_WIDTH, outputs - o)
            for shift in range(-1, 2):
                for k in range(0, 3 * inputs, _DEPTH):
                    depth = min(_DEPTH, 3 * inputs - k)
                    for f in range(max(0, -shift), min(bins, bins - shift)):
                        line = clip * bins + f
                        source, d = x + (line + shift) * (frames + 2) * inputs + k, dy + line * dy_bin + o
                        gemm(dmixed, _WIDTH, 0, 0, source, 1, inputs, d, outputs, depth, width, frames)
                        for j in range(kernels):
                            share, total = load_one(shares + line * kernels + j), splat(0)
                            for row in range(0, depth * _WIDTH, _WIDTH):
                                part = splat(0)
                                for c in range(0, width, LANES):
                                    value, at = (
                                        load(dmixed + row + c, width - c),
                                        panel + (row + c) * kernels + j * LANES,
                                    )
                                    part += value * load(bases + at, LANES)
                                    store(dbases + at, load(dbases + at, LANES) + share * value, LANES)
                                total += part
                            add_total(dshares + line * kernels + j, total)
                    panel += depth * _WIDTH * kernels


def _packed(basis_KOI33: Tensor) -> Tensor:
    """The bases in the kernels' order: panel, frequency tap, time tap, input, vector, basis, lane."""
    if missing := -basis_KOI33.shape[1] % _WIDTH:
        basis_KOI33 = functional.pad(basis_KOI33, (0, 0, 0, 0, 0, 0, 0, missing))
    return torch.unflatten(basis_KOI33, 1, (-1, _WIDTH // LANES, LANES)).permute(1, 6, 5, 4, 2, 0, 3).contiguous()


def _unpacked(packed: Tensor, outputs: int) -> Tensor:
    return packed.permute(5, 0, 4, 6, 3, 2, 1).flatten(1, 3)[:, :outputs]


def _frequency_major(x_BTFC: Tensor, padding: int) -> Tensor:
    clips, frames, bins, channels = x_BTFC.shape
    x_BFTC = x_BTFC.new_empty(clips, bins, frames + 2 * padding, channels)
    x_BFTC[:, :, :padding] = x_BFTC[:, :, padding + frames :] = 0
    x_BFTC[:, :, padding : padding + frames] = x_BTFC.transpose(1, 2)
    return x_BFTC


def _convolved(x_BFTI: Tensor, packed: Tensor, share_BFK: Tensor, outputs: int, by_source: bool) -> Tensor:
    clips, bins, padded, inputs = x_BFTI.shape
    y_BTFO, crew = x_BFTI.new_empty(clips, padded - 2, bins, outputs), Crew(clips)
    crew.run(
        _convolve, y_BTFO, x_BFTI, packed, share_BFK, crew.scratch(_PANEL + bins * padded * _WIDTH),
        share_BFK.shape[2], padded - 2, bins, inputs, outputs, by_source,
    )  # fmt: skip
    return y_BTFO


class _Mixed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x_BTFI: Tensor, basis_KOI33: Tensor, share_BFK: Tensor, padding: int) -> Tensor:
        x_BFTI, packed, share_BFK = _frequency_major(x_BTFI, padding), _packed(basis_KOI33), share_BFK.contiguous()
        ctx.save_for_backward(x_BFTI, basis_KOI33, packed, share_BFK)
        ctx.padding = padding
        return _convolved(x_BFTI, packed, share_BFK, basis_KOI33.shape[1], by_source=False)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy_BTFO: Tensor) -> tuple[Tensor | None, ...]:
        x_BFTI, basis_KOI33, packed, share_BFK = ctx.saved_tensors
        (clips, frames, bins, outputs), (kernels, _, inputs, _, _) = dy_BTFO.shape, basis_KOI33.shape
        added, surplus = max(0, 2 - ctx.padding), max(0, ctx.padding - 2)
        dy_BFTO, dx_BTFI = _frequency_major(dy_BTFO, added), None
        if ctx.needs_input_grad[0]:
            mirrored = _packed(basis_KOI33.transpose(1, 2)).flip(1, 2)
            dx_BTFI = _convolved(dy_BFTO, mirrored, share_BFK, inputs, by_source=True)
            dx_BTFI = dx_BTFI[:, surplus : dx_BTFI.shape[1] - surplus]
        crew, dshare_BFK = Crew(clips), torch.zeros_like(share_BFK)
        dbases = crew.zeros(*packed.shape)
        crew.run(
            _learn, dbases, dshare_BFK, dy_BFTO[:, :, added:], (frames + 2 * added) * outputs, x_BFTI, packed,
            share_BFK, crew.scratch(_PANEL), kernels, frames, bins, inputs, outputs,
        )  # fmt: skip
        return dx_BTFI, _unpacked(dbases.rows.sum(0), outputs), dshare_BFK, None


def frequency_dynamic(module: FrequencyDynamicConvolution, x_BTFC: Tensor) -> Tensor:
    share_BFK = module.shares(x_BTFC.mean(1).mT).mT
    y_BTFO: Tensor = _Mixed.apply(x_BTFC, module.basis_KOI33, share_BFK, module.time_padding)
    return y_BTFO
