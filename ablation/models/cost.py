"""What a network costs, by its definition, and whether it can work at all."""

import copy
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from ablation.errors import InputError
from ablation.models.crnn import build_model
from ablation.models.randomness import seeded
from ablation.models.settings import ModelSettings
from ablation.models.shape import MapShape
from ablation.models.user import UserModule, blamed, their_line

# Three is no usual number of channels or bins, so a module that mixes up the axes fails.
_TRIAL_CLIPS = 3
# A grid names the same module on the same maps again and again.
_passed: dict[tuple[type, MapShape, MapShape, str], int] = {}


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


def _tried(layer: UserModule) -> int:
    """Does to a user's module what training will, and returns its multiply-accumulates per clip."""
    if (trial := (type(layer.module), layer.shape, layer.output, layer.arguments)) not in _passed:
        with seeded("trial"), torch.enable_grad():
            _passed[trial] = _trial(layer)
    return _passed[trial]


def _trial(layer: UserModule) -> int:
    with blamed(layer.subject, "to be copied, as the teacher is"):
        copy.deepcopy(layer)
    shape = layer.shape
    x_BCTF = torch.rand(_TRIAL_CLIPS, shape.channels, shape.frames, shape.frequencies, requires_grad=True)
    given = f"batch {_TRIAL_CLIPS}, channels {shape.channels}, frames {shape.frames}, frequencies {shape.frequencies}"
    with (
        blamed(f"{layer.subject}, given a map of ({given}),", "in its forward pass"),
        FlopCounterMode(display=False) as counter,
    ):
        y_BCTF = layer(x_BCTF)
    if not y_BCTF.detach().sum().isfinite():
        raise InputError(f"{layer.subject} returned NaN or infinity for values between 0 and 1.")
    try:
        if y_BCTF.requires_grad:
            y_BCTF.backward(y_BCTF.detach())
    except Exception as error:
        raise InputError(
            f"{layer.subject} failed in its backward pass{_origin(layer, x_BCTF)}: {type(error).__name__}: {error}"
        ) from error
    if x_BCTF.grad is None:
        raise InputError(
            f"{layer.subject} passes no gradient to its input, so the layers before it would not learn. "
            "Compute its result from the map, without `detach`."
        )
    with blamed(layer.subject, "on one clip in evaluation mode"), torch.no_grad():
        layer.eval()(x_BCTF[:1])
    return int(counter.get_total_flops()) // (2 * _TRIAL_CLIPS)


def _origin(layer: UserModule, x_BCTF: Tensor) -> str:
    """The user's line whose gradient fails. Only anomaly mode knows it, and tells it in a warning."""
    with warnings.catch_warnings(record=True) as caught, suppress(Exception):
        warnings.simplefilter("always")
        with torch.autograd.detect_anomaly(check_nan=False):
            layer(x_BCTF).sum().backward()
    frames = re.findall(r'File "(.*)", line (\d+)', str(caught[-1].message)) if caught else []
    return their_line([(file, int(line)) for file, line in frames])
