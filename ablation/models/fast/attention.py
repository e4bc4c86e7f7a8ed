"""Built-in attention on a channels-last map: kernels squeeze and scale it, and the module itself excites.

When the module is a block's last, the same passes drop out and pool. Each kernel's range counts clips.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ablation.models.attention.reweighting import Reweighting
from ablation.models.fast.ending import Ending, Terms, emit, receive
from ablation.models.fast.launch import Crew, kernel
from ablation.models.fast.simd import LANES, add_total, load, load_one, prefetch, splat, store

Steps = tuple[int, int, int, int]
"""An operand's strides for clip, frame, frequency and channel: 0 where it is broadcast, and at most 1 for channels."""


@kernel
def _broadcast(row: int, w: int, steps: Steps, clip: int, t: int, bins: int, channels: int) -> None:
    """Writes frame `t` of the operand out in full, unless `row` holds it already."""
    if t and not steps[1]:
        return
    w += clip * steps[0] + t * steps[1]
    for c in range(0, channels, LANES):
        n = channels - c
        for f in range(bins):
            at = w + f * steps[2]
            store(row + f * channels + c, load(at + c, n) if steps[3] else load_one(at), n)


@kernel
def _reduce(
    first: int, last: int, out: int, steps: Steps, x: int, dout: int, taps: int, period: int, scratch: int, terms: Terms
) -> None:
    """Adds `x`, times its frame's gradient or its taps if there are any, to `out`, whose broadcast axes sum."""
    frames, bins, channels = terms[:3]
    row = bins * channels
    sums, d, spread = scratch, scratch + row, scratch + 2 * row
    for clip in range(first, last):
        for t in range(frames):
            at, other = x + (clip * frames + t) * row, d if dout else taps + t % period * row if taps else 0
            if dout:
                receive(d, dout, spread, clip, t, terms)
            for i in range(0, row, LANES):
                prefetch(at + row + i)
                n = row - i
                value = load(at + i, n) * load(other + i, n) if other else load(at + i, n)
                store(sums + i, value + load(sums + i, n) if t and not steps[1] else value, n)
            if not steps[1] and t < frames - 1:
                continue
            target = out + clip * steps[0] + t * steps[1]
            if steps[3] == 0:
                for f in range(bins):
                    total = load(sums + f * channels, channels)
                    for c in range(LANES, channels, LANES):
                        total += load(sums + f * channels + c, channels - c)
                    add_total(target + f * steps[2], total)
                continue
            for c in range(0, channels, LANES):
                n, total = channels - c, splat(0)
                for f in range(bins):
                    value = load(sums + f * channels + c, n)
                    total = value if steps[2] else total + value
                    store(target + f * steps[2] + c, total, n)


@kernel
def _forward(first: int, last: int, out: int, x: int, w: int, steps: Steps, scratch: int, terms: Terms) -> None:
    frames, bins, channels = terms[:3]
    row = bins * channels
    weights, h, total = scratch, scratch + row, scratch + 2 * row
    for clip in range(first, last):
        for t in range(frames):
            at = x + (clip * frames + t) * row
            _broadcast(weights, w, steps, clip, t, bins, channels)
            for i in range(0, row, LANES):
                prefetch(at + row + i)
                store(h + i, load(at + i, row - i) * load(weights + i, row - i), row - i)
            emit(out, h, total, clip, t, terms)


@kernel
def _backward(
    first: int, last: int, dx: int, dtaps: int, dout: int, x: int, w: int, w_steps: Steps, m: int, m_steps: Steps,
    taps: int, period: int, scratch: int, terms: Terms,
) -> None:  # fmt: skip
    """`dx = d * w + m * taps`, where `d` is the gradient of the scaled map and `m` that of the squeezed sums."""
    frames, bins, channels = terms[:3]
    row = bins * channels
    weights, squeezed, d, spread = scratch, scratch + row, scratch + 2 * row, scratch + 3 * row
    for clip in range(first, last):
        for t in range(frames):
            at, phase = (clip * frames + t) * row, t % period * row
            _broadcast(weights, w, w_steps, clip, t, bins, channels)
            _broadcast(squeezed, m, m_steps, clip, t, bins, channels)
            receive(d, dout, spread, clip, t, terms)
            for i in range(0, row, LANES):
                prefetch(dx + at + row + i)
                n = row - i
                value = load(squeezed + i, n)
                if taps:
                    prefetch(x + at + row + i)
                    store(dtaps + phase + i, load(dtaps + phase + i, n) + value * load(x + at + i, n), n)
                    value *= load(taps + phase + i, n)
                store(dx + at + i, load(d + i, n) * load(weights + i, n) + value, n)


def _operand(w_BTFC: Tensor) -> tuple[Tensor, tuple[int, ...]]:
    w_BTFC = w_BTFC.contiguous()
    return w_BTFC, tuple(0 if size == 1 else step for size, step in zip(w_BTFC.shape, w_BTFC.stride(), strict=True))


class _Reweight(torch.autograd.Function):
    """Holds the excitation's small graph, so that both paths of the map's gradient join in one pass."""

    @staticmethod
    def forward(
        ctx: Any, x_BTFC: Tensor, taps_PFC: Tensor | None, module: Reweighting, ending: Ending, learning: bool,
        *parameters: Tensor,
    ) -> Tensor:  # fmt: skip
        crew = Crew(len(x_BTFC))
        ctx.room, ctx.period = 4 * x_BTFC[0, 0].numel(), 1 if taps_PFC is None else len(taps_PFC)
        ctx.terms, scratch = ending.terms(x_BTFC), crew.scratch(ctx.room)
        shape = [1 if axis in module.squeezed else size for axis, size in zip((0, 2, 3, 1), x_BTFC.shape, strict=True)]
        mean_BTFC = x_BTFC.new_zeros(shape)
        crew.run(_reduce, *_operand(mean_BTFC), x_BTFC, None, taps_PFC, ctx.period, scratch, ctx.terms)
        mean_BTFC *= mean_BTFC.numel() / x_BTFC.numel()
        with torch.set_grad_enabled(learning):
            w_BTFC = module.excite(mean_BTFC.requires_grad_(learning).movedim(3, 1)).movedim(1, 3).contiguous()
        out_BTFC = ending.empty_output(x_BTFC)
        crew.run(_forward, out_BTFC, x_BTFC, *_operand(w_BTFC), scratch, ctx.terms)
        ctx.save_for_backward(x_BTFC, taps_PFC, w_BTFC, mean_BTFC, *parameters)
        return out_BTFC

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dout_BTFC: Tensor) -> tuple[Tensor | None, ...]:
        x_BTFC, taps_PFC, w_BTFC, *inputs = ctx.saved_tensors
        crew, dout_BTFC, dw_BTFC = Crew(len(x_BTFC)), dout_BTFC.contiguous(), x_BTFC.new_zeros(w_BTFC.shape)
        scratch, dx_BTFC = crew.scratch(ctx.room), torch.empty_like(x_BTFC)
        crew.run(_reduce, *_operand(dw_BTFC), x_BTFC, dout_BTFC, None, 1, scratch, ctx.terms)
        dmean_BTFC, *of_parameters = torch.autograd.grad(w_BTFC, inputs, dw_BTFC, retain_graph=True, allow_unused=True)
        dtaps = None if taps_PFC is None else crew.zeros(*taps_PFC.shape)
        crew.run(
            _backward, dx_BTFC, dtaps, dout_BTFC, x_BTFC, *_operand(w_BTFC),
            *_operand(dmean_BTFC * (dmean_BTFC.numel() / x_BTFC.numel())), taps_PFC, ctx.period, scratch, ctx.terms,
        )  # fmt: skip
        return dx_BTFC, None if dtaps is None else dtaps.rows.sum(0), None, None, None, *of_parameters


def reweighted(module: Reweighting, x_BTFC: Tensor, ending: Ending) -> Tensor:
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    taps_CPF = module.taps()
    taps_PFC = None if taps_CPF is None else taps_CPF.movedim(0, 2).contiguous()
    out: Tensor = _Reweight.apply(x_BTFC.contiguous(), taps_PFC, module, ending, torch.is_grad_enabled(), *parameters)
    return out
