"""Any run of a block's norm, activation, dropout and pooling, in one pass over memory."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from ablation.models.activation import ContextGating, Gate, GatedLinearUnit
from ablation.models.fast import stage_kernels
from ablation.models.fast.launch import Crew
from ablation.models.fast.norm import statistics
from ablation.models.randomness import mask_terms

_ACTIVATIONS: dict[type, int] = {
    type(None): stage_kernels.IDENTITY,
    nn.ReLU: stage_kernels.RELU,
    ContextGating: stage_kernels.CONTEXT_GATING,
    GatedLinearUnit: stage_kernels.GLU,
}


@dataclass
class Stage:
    """The steps of a pass, in their order. By default each does nothing."""

    norm: nn.BatchNorm2d | nn.GroupNorm | None = None
    activation: nn.Module | None = None
    dropout: float = 0.0
    key: int | None = None
    pooling: tuple[int, int] = (1, 1)

    def __call__(self, y_BTFC: Tensor) -> Tensor:
        if self.norm is None and self.activation is None and self.dropout == 0 and self.pooling == (1, 1):
            return y_BTFC
        if self.dropout and self.key is None:
            self.key = int(torch.randint(2**62, ()))
        layers = (self.norm, self.activation.linear if isinstance(self.activation, Gate) else None)
        parameters = [p for layer in layers for p in ((None, None) if layer is None else (layer.weight, layer.bias))]
        out: Tensor = _Pass.apply(y_BTFC.contiguous(), *parameters, self, torch.is_grad_enabled())  # type: ignore[no-untyped-call]
        return out


class _Pass(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, y_BTFC: Tensor, norm_weight: Tensor | None, norm_bias: Tensor | None,
        weight_OI: Tensor | None, bias_O: Tensor | None, stage: Stage, learning: bool,
    ) -> Tensor:  # fmt: skip
        (clips, frames, bins, channels), (pool_t, pool_f) = y_BTFC.shape, stage.pooling
        ctx.statistics = None if stage.norm is None else statistics(stage.norm, y_BTFC)
        tile = max(1, 128 // bins, 4096 // (bins * channels))  # frames: enough rows for the gate, and few calls
        ctx.scratch = (2 * tile + 1) * bins * channels
        ctx.terms = (
            *((None, 0) if ctx.statistics is None else ctx.statistics.affine()),
            _ACTIVATIONS[type(stage.activation)],
            *mask_terms(stage.dropout, stage.key or 0),
            1 / ((1 - stage.dropout) * pool_t * pool_f),
            *(tile, frames, bins, channels, pool_t, pool_f),
        )
        out_BTFC = y_BTFC.new_empty(clips, frames // pool_t, bins // pool_f, channels)
        gates = torch.empty_like(y_BTFC) if learning and weight_OI is not None else None
        weight_IO = None if weight_OI is None else weight_OI.T.contiguous()
        crew = Crew(clips)
        crew.run(
            stage_kernels.forward, out_BTFC, gates, y_BTFC, weight_IO, bias_O, crew.scratch(ctx.scratch), *ctx.terms
        )
        ctx.save_for_backward(gates, y_BTFC, weight_OI)
        return out_BTFC

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dout_BTFC: Tensor) -> tuple[Tensor | None, ...]:
        gates, y_BTFC, weight_OI = ctx.saved_tensors
        clips, _, bins, channels = y_BTFC.shape
        crew, d_BTFC, sums_B3FC = Crew(clips), torch.empty_like(y_BTFC), y_BTFC.new_zeros(clips, 3, bins, channels)
        dweight = None if weight_OI is None else crew.zeros(channels, channels)
        crew.run(
            stage_kernels.backward, d_BTFC, sums_B3FC, dweight, dout_BTFC.contiguous(),
            gates, y_BTFC, None if weight_OI is None else weight_OI.contiguous(), crew.scratch(ctx.scratch), *ctx.terms,
        )  # fmt: skip
        sums, products, dg_BFC = sums_B3FC.unbind(1)
        of_norm = (None, None) if ctx.statistics is None else ctx.statistics.backward(d_BTFC, y_BTFC, sums, products)
        of_gate = (None, None) if dweight is None else (dweight.rows.sum(0), dg_BFC.sum((0, 1)))
        return d_BTFC, *of_norm, *of_gate, None, None
