"""Matrix products of whole tensors."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ablation.models.fast.gemm import gemm
from ablation.models.fast.launch import Crew, kernel

_ROWS = 192


@kernel
def _product(
    first: int, last: int, c: int, bias: int, a: int, a_row: int, a_step: int, b: int, columns: int, depth: int
) -> None:
    for i in range(first, last, _ROWS):
        rows = min(_ROWS, last - i)
        gemm(c + i * columns, columns, bias, 0, a + i * a_row, a_row, a_step, b, columns, rows, columns, depth)


def product(a_MK: Tensor, b_KN: Tensor, bias_N: Tensor | None = None) -> Tensor:
    """`a @ b + bias`, without gradients. `a` may have any strides."""
    (rows, depth), columns = a_MK.shape, b_KN.shape[1]
    c_MN = a_MK.new_empty(rows, columns)
    Crew(rows).run(_product, c_MN, bias_N, a_MK, *a_MK.stride(), b_KN.contiguous(), columns, depth)
    return c_MN


def bias_gradient(gradient: Tensor, cancelled: bool) -> Tensor:
    """A norm that subtracts each channel's mean cancels the bias before it, whose gradient is then exactly 0."""
    return gradient.new_zeros(gradient.shape[-1]) if cancelled else gradient.flatten(0, -2).sum(0)


class Linear(torch.autograd.Function):
    """`x @ weight.T + bias`."""

    @staticmethod
    def forward(ctx: Any, x_MI: Tensor, weight_OI: Tensor, bias_O: Tensor, cancelled: bool) -> Tensor:
        ctx.save_for_backward(x_MI, weight_OI)
        ctx.cancelled = cancelled
        return product(x_MI, weight_OI.T, bias_O)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy_MO: Tensor) -> tuple[Tensor | None, ...]:
        x_MI, weight_OI = ctx.saved_tensors
        dx_MI = product(dy_MO, weight_OI) if ctx.needs_input_grad[0] else None
        return dx_MI, product(x_MI.T, dy_MO).T, bias_gradient(dy_MO, ctx.cancelled), None
