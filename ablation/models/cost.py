"""What a network costs, by its definition, and whether it can work at all."""

import copy
import functools
from dataclasses import dataclass

import torch
from torch.utils.flop_counter import FlopCounterMode

from ablation.errors import InputError
from ablation.models.crnn import build_model
from ablation.models.randomness import seeded
from ablation.models.settings import ModelSettings
from ablation.models.shape import MapShape
from ablation.models.user import UserModule, blamed

# Three is no usual number of channels or bins, so a module that mixes up the axes fails.
_TRIAL_CLIPS = 3


@dataclass(frozen=True)
class Cost:
    parameters: int
    macs: int
    """Multiply-accumulates of one clip's convolutions and matrix products."""
    output_frames: int
    maps: tuple[MapShape, ...]
    """Each block's map after its convolution."""


def cost(settings: ModelSettings, *, frames: int, mels: int, classes: int) -> Cost:
    """Builds the network without memory, and tries the user's modules. What cannot work raises `InputError`."""
    with torch.device("meta"):
        model = build_model(settings, frames=frames, mels=mels, classes=classes)
    head = (model.rnn, model.frame_head, model.pooling_head)
    macs = model.output_frames * sum(p.numel() for layer in head for p in layer.parameters() if p.dim() == 2)
    blocks = model.each_block()
    for block in blocks:
        attention = (*block.after_convolution, *block.after_norm, *block.after_activation)
        for layer in (block.convolution, block.norm, block.activation, *attention):
            macs += _tried(layer) if isinstance(layer, UserModule) else getattr(layer, "macs", 0)
    parameters = sum(parameter.numel() for parameter in model.parameters())
    return Cost(parameters, macs, model.output_frames, tuple(block.map for block in blocks))


@functools.lru_cache(maxsize=16)
def _trial_map(shape: MapShape) -> torch.Tensor:
    return torch.rand(_TRIAL_CLIPS, shape.channels, shape.frames, shape.frequencies, generator=torch.Generator())


def _tried(layer: UserModule) -> int:
    """Does to a user's module what training will, and returns its multiply-accumulates per clip."""
    with seeded("trial"), torch.enable_grad():
        with blamed(layer.subject, "to be copied, as the teacher is"):
            copy.deepcopy(layer)
        x_BCTF = _trial_map(layer.shape).detach().requires_grad_()
        with blamed(layer.subject, "in its forward pass"), FlopCounterMode(display=False) as counter:
            y_BCTF = layer(x_BCTF)
        if not y_BCTF.detach().sum().isfinite():
            raise InputError(f"{layer.subject} returned NaN or infinity for values between 0 and 1.")
        with blamed(layer.subject, "in its backward pass"):
            y_BCTF.backward(y_BCTF.detach())
        if x_BCTF.grad is None:
            raise InputError(
                f"{layer.subject} passes no gradient to its input, so the layers before it would not learn. "
                "Compute its result from the map, without `detach`."
            )
        with blamed(layer.subject, "on one clip in evaluation mode"), torch.no_grad():
            layer.eval()(x_BCTF[:1])
    return int(counter.get_total_flops()) // (2 * _TRIAL_CLIPS)
