"""Any run of a block's norm, activation, dropout and pooling, in one pass over memory."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from ablation.models.activation import ContextGating, Gate, GatedLinearUnit
from ablation.models.fast import stage_kernels
from ablation.models.fast.ending import Ending
from ablation.models.fast.launch import Crew
from ablation.models.fast.norm import statistics

_ACTIVATIONS: dict[type, int] = {
    type(None): stage_kernels.IDENTITY,
    nn.ReLU: stage_kernels.RELU,
    ContextGating: stage_kernels.CONTEXT_GATING,
    GatedLinearUnit: stage_kernels.GLU,
}
# Up to this many channels, computing the gate again is cheaper than a round trip through memory.
_RECOMPUTED = 32


@dataclass
class Stage:
    """The layers of a pass. Either may be absent."""

    norm: nn.BatchNorm2d | nn.GroupNorm | None = None
    activation: nn.Module | None = None

    def __call__(self, y_BTFC: Tensor, ending: Ending) -> Tensor:
        if self == Stage() and ending == Ending():
            return y_BTFC
        layers = (self.norm, self.activation.linear if isinstance(self.activation, Gate) else None)
        parameters = [p for layer in layers for p in ((None, None) if layer is None else (layer.weight, layer.bias))]
        out_BTFC: Tensor = _Pass.apply(y_BTFC.contiguous(), *parameters, self, ending, torch.is_grad_enabled())
        return out_BTFC


class _Pass(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, y_BTFC: Tensor, norm_weight: Tensor | None, norm_bias: Tensor | None,
        weight_OI: Tensor | None, bias_O: Tensor | None, stage: Stage, ending: Ending, learning: bool,
    ) -> Tensor:  # fmt: skip
        clips, _, bins, channels = y_BTFC.shape
        ctx.statistics = None if stage.norm is None else statistics(stage.norm, y_BTFC)
        tile = max(1, 96 // bins, 2048 // (bins * channels))  # frames: enough rows for the gate, and few calls
        ctx.scratch = (3 * tile + 1) * bins * channels
        ctx.shared = (
            *((None, 0) if ctx.statistics is None else ctx.statistics.affine()),
            _ACTIVATIONS[type(stage.activation)],
            None if weight_OI is None else weight_OI.T.contiguous(),
            bias_O,
            tile,
            ending.terms(y_BTFC),
        )
        crew, out_BTFC = Crew(clips), ending.empty_output(y_BTFC)
        gates = torch.empty_like(y_BTFC) if learning and weight_OI is not None and channels > _RECOMPUTED else None
        crew.run(stage_kernels.forward, out_BTFC, gates, y_BTFC, crew.scratch(ctx.scratch), *ctx.shared)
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
            stage_kernels.backward, d_BTFC, sums_B3FC, dweight, dout_BTFC.contiguous(), gates, y_BTFC,
            crew.scratch(ctx.scratch), None if weight_OI is None else weight_OI.contiguous(), *ctx.shared,
        )  # fmt: skip
        sums, products, dg_BFC = sums_B3FC.unbind(1)
        of_norm = (None, None) if ctx.statistics is None else ctx.statistics.backward(d_BTFC, y_BTFC, sums, products)
        of_gate = (None, None) if dweight is None else (dweight.rows.sum(0), dg_BFC.sum((0, 1)))
        return d_BTFC, *of_norm, *of_gate, None, None, None
