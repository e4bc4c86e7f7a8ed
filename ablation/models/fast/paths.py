"""A block and the GRU, put together from kernels. Maps are channels-last throughout."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from ablation.models.attention.reweighting import Reweighting
from ablation.models.block import Block
from ablation.models.convolution import Convolution
from ablation.models.crnn import CRNN
from ablation.models.fast.attention import reweighted
from ablation.models.fast.ending import Ending
from ablation.models.fast.fdy import frequency_dynamic
from ablation.models.fast.gru import bidirectional_gru
from ablation.models.fast.linear import Linear
from ablation.models.fast.norm import cancels_bias
from ablation.models.fast.stage import Stage
from ablation.models.fast.user import channels_first
from ablation.models.fast.winograd import Winograd
from ablation.models.fdy import FrequencyDynamicConvolution
from ablation.models.randomness import fresh_key
from ablation.models.user import UserModule


def _suits_kernels(x: Tensor) -> bool:
    """An accelerated network may since have been moved, cast or put under a tracer, which cannot see into kernels."""
    traced = torch.compiler.is_compiling() or torch.jit.is_tracing()  # type: ignore[attr-defined,no-untyped-call]
    return x.is_cpu and x.dtype is torch.float32 and len(x) > 0 and not traced and not torch.is_autocast_enabled("cpu")


def block_path(block: Block, x_BCTF: Tensor, key: int | None) -> Tensor:
    """Steps that no attention or user's norm comes between share one pass."""
    if not _suits_kernels(x_BCTF):
        return block.equations(x_BCTF, key)
    if (x_BCTF.shape[1], x_BCTF.shape[3]) != (block.input.channels, block.input.frequencies):
        raise ValueError(f"A block that was built for {block.input} got the shape {tuple(x_BCTF.shape)}.")
    frames = x_BCTF.shape[2] + block.map.frames - block.input.frames
    if frames < block.pooling[0]:
        raise ValueError(f"A clip is too short: it reaches a block with only {x_BCTF.shape[2]} frames.")
    x_BTFC, stage = x_BCTF.movedim(1, 3), Stage()
    if isinstance(block.convolution, Convolution):
        x_BTFC = _convolved(block.convolution, x_BTFC, cancels_bias(block.norm) and not block.after_convolution)
    else:
        x_BTFC = _applied(block.convolution, x_BTFC)
    ending = _ending(block.dropout if block.training else 0.0, key, block.pooling)
    layers = [*block.after_convolution, block.norm, *block.after_norm, block.activation, *block.after_activation]
    for layer in layers:
        if isinstance(layer, nn.BatchNorm2d | nn.GroupNorm):
            stage.norm = layer
        elif layer is block.activation:
            stage.activation = layer
        elif layer is layers[-1] and isinstance(layer, Reweighting):
            return reweighted(layer, stage(x_BTFC, Ending()), ending).movedim(3, 1)
        else:
            x_BTFC, stage = _applied(layer, stage(x_BTFC, Ending())), Stage()
    return stage(x_BTFC, ending).movedim(3, 1)


def recurrent_path(model: CRNN, x_BTC: Tensor, key: int | None) -> Tensor:
    if not _suits_kernels(x_BTC):
        return model.recurrent_equations(x_BTC, key)
    x_BT1C = bidirectional_gru(model.rnn, x_BTC)[:, :, None]
    return Stage()(x_BT1C, _ending(model.dropout if model.training else 0.0, key, (1, 1))).squeeze(2)


def _ending(dropout: float, key: int | None, pooling: tuple[int, int]) -> Ending:
    if dropout == 0:
        return Ending(pooling=pooling)
    return Ending(dropout, fresh_key() if key is None else key, pooling)


def _applied(layer: nn.Module, x_BTFC: Tensor) -> Tensor:
    if isinstance(layer, Reweighting):
        return reweighted(layer, x_BTFC, Ending())
    if isinstance(layer, FrequencyDynamicConvolution):
        return frequency_dynamic(layer, x_BTFC)
    assert isinstance(layer, UserModule)
    return channels_first(layer, x_BTFC)


def _convolved(layer: Convolution, x_BTFC: Tensor, cancelled: bool) -> Tensor:
    if layer.in_channels > 1:
        return cast(Tensor, Winograd.apply(x_BTFC, layer.weight, layer.bias, layer.time_padding, cancelled))
    # One input channel leaves Winograd's products nothing to sum over, so the nine taps are the inputs of a Linear.
    x_BTF = functional.pad(x_BTFC.squeeze(3), (1, 1, layer.time_padding, layer.time_padding))
    taps_33BTF = x_BTF.unfold(1, 3, 1).unfold(2, 3, 1).permute(3, 4, 0, 1, 2)
    y_NO: Tensor = Linear.apply(taps_33BTF.reshape(9, -1).T, layer.weight.flatten(1), layer.bias, cancelled)
    return y_NO.view(*taps_33BTF.shape[2:], -1)
