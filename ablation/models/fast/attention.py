"""Built-in attention on a channels-last map: kernels squeeze and scale it, and the module itself excites."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ablation.models.attention.reweighting import Reweighting
from ablation.models.fast.launch import Crew, kernel
from ablation.models.fast.simd import LANES, Vector, add_total, load, load_one, splat, store

Steps = tuple[int, int, int, int]
"""An operand's strides for clip, frame, frequency and channel: 0 where it is broadcast, and at most 1 for channels."""


@kernel
def _scale(
    first: int, last: int, out: int, x: int, w: int, w_steps: Steps, m: int, m_steps: Steps,
    frames: int, bins: int, channels: int,
) -> None:  # fmt: skip
    """`out = x * w + m`, over the frames of all clips."""
    for frame in range(first, last):
        clip, t = frame // frames, frame % frames
        for f in range(bins):
            at = (frame * bins + f) * channels
            w_at = w + clip * w_steps[0] + t * w_steps[1] + f * w_steps[2]
            m_at = m + clip * m_steps[0] + t * m_steps[1] + f * m_steps[2]
            for c in range(0, channels, LANES):
                n = channels - c
                value = load(x + at + c, n) * (load(w_at + c, n) if w_steps[3] else load_one(w_at))
                if m:
                    value += load(m_at + c, n) if m_steps[3] else load_one(m_at)
                store(out + at + c, value, n)


@kernel
def _term(x: int, other: int, at: int, n: int) -> Vector:
    return load(x + at, n) * load(other + at, n) if other else load(x + at, n)


@kernel
def _reduce(
    first: int, last: int, out: int, steps: Steps, x: int, other: int, frames: int, bins: int, channels: int
) -> None:
    """Adds `x * other`, or `x`, to `out`, whose broadcast axes collect the sums. The range counts clips."""
    for frame in range(first * frames, last * frames):
        at, target = frame * bins * channels, out + frame // frames * steps[0] + frame % frames * steps[1]
        if steps[3] == 0:
            for f in range(bins):
                total = splat(0)
                for c in range(0, channels, LANES):
                    total += _term(x, other, at + f * channels + c, channels - c)
                add_total(target + f * steps[2], total)
        elif steps[2] == 0:
            for c in range(0, channels, LANES):
                total = splat(0)
                for f in range(bins):
                    total += _term(x, other, at + f * channels + c, channels - c)
                store(target + c, load(target + c, channels - c) + total, channels - c)
        else:
            for i in range(0, bins * channels, LANES):
                n = bins * channels - i
                store(target + i, load(target + i, n) + _term(x, other, at + i, n), n)


def _operand(w_BTFC: Tensor) -> tuple[Tensor, tuple[int, ...]]:
    w_BTFC = w_BTFC.contiguous()
    return w_BTFC, tuple(0 if size == 1 else stride for size, stride in zip(w_BTFC.shape, w_BTFC.stride(), strict=True))


def _scaled(x_BTFC: Tensor, w_BTFC: Tensor, m_BTFC: Tensor | None = None) -> Tensor:
    out_BTFC, (clips, frames, _, _) = torch.empty_like(x_BTFC), x_BTFC.shape
    added = (None, (0, 0, 0, 0)) if m_BTFC is None else _operand(m_BTFC)
    Crew(clips * frames).run(_scale, out_BTFC, x_BTFC, *_operand(w_BTFC), *added, *x_BTFC.shape[1:])
    return out_BTFC


def _summed(shape: list[int], x_BTFC: Tensor, other_BTFC: Tensor | None = None) -> Tensor:
    out_BTFC = x_BTFC.new_zeros(shape)
    Crew(len(x_BTFC)).run(_reduce, *_operand(out_BTFC), x_BTFC, other_BTFC, *x_BTFC.shape[1:])
    return out_BTFC


class _Reweight(torch.autograd.Function):
    """Holds the excitation's small graph, so that both paths of the map's gradient join in one pass."""

    @staticmethod
    def forward(ctx: Any, x_BTFC: Tensor, module: Reweighting, learning: bool, *parameters: Tensor) -> Tensor:
        shape = [1 if axis in module.squeezed else size for axis, size in zip((0, 2, 3, 1), x_BTFC.shape, strict=True)]
        mean_BTFC = _summed(shape, x_BTFC) if module.squeezed else x_BTFC.detach()
        ctx.count = x_BTFC.numel() // mean_BTFC.numel()
        if ctx.count > 1:
            mean_BTFC /= ctx.count
        with torch.set_grad_enabled(learning):
            w_BTFC = module.excite(mean_BTFC.requires_grad_(learning).movedim(3, 1)).movedim(1, 3)
        ctx.save_for_backward(x_BTFC, w_BTFC, mean_BTFC, *parameters)
        return _scaled(x_BTFC, w_BTFC.detach())

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dout_BTFC: Tensor) -> tuple[Tensor | None, ...]:
        x_BTFC, w_BTFC, *inputs = ctx.saved_tensors
        dout_BTFC = dout_BTFC.contiguous()
        dw_BTFC = _summed(list(w_BTFC.shape), x_BTFC, dout_BTFC)
        dmean_BTFC, *of_parameters = torch.autograd.grad(w_BTFC, inputs, dw_BTFC, retain_graph=True)
        dx_BTFC = _scaled(dout_BTFC, w_BTFC, dmean_BTFC / ctx.count if ctx.count > 1 else dmean_BTFC)
        return dx_BTFC, None, None, *of_parameters


def reweighted(module: Reweighting, x_BTFC: Tensor) -> Tensor:
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    out_BTFC: Tensor = _Reweight.apply(x_BTFC.contiguous(), module, torch.is_grad_enabled(), *parameters)
    return out_BTFC
