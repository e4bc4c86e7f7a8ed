"""The convolutional recurrent network of the DCASE baseline and of both papers."""

from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor, nn

from ablation.errors import InputError
from ablation.models.block import Block
from ablation.models.randomness import derive, dropout, fresh_key, seeded
from ablation.models.settings import ModelSettings
from ablation.models.shape import MapShape, ShapeError


class CRNN(nn.Module):
    """Blocks, a bidirectional GRU over all channels and frequency bins that they leave, and two linear heads."""

    def __init__(self, settings: ModelSettings, shape: MapShape, classes: int, seed: int) -> None:
        super().__init__()
        blocks = []
        for number in range(1, len(settings.channels) + 1):
            try:
                blocks.append(Block(settings, number, shape, seed))
            except ShapeError as error:
                raise InputError(str(error).format(block=f"block {number}")) from None
            shape = blocks[-1].output
        self.blocks = nn.ModuleList(blocks)
        self.output_frames = shape.frames
        self.dropout = settings.dropout
        # `accelerate` puts a faster function of the same value here.
        self.recurrence: Callable[[CRNN, Tensor, int | None], Tensor] = CRNN.recurrent_equations

        width = settings.rnn_width
        with seeded(seed, "rnn"):
            inputs = shape.frequencies * shape.channels
            self.rnn = nn.GRU(inputs, width, settings.rnn_layers, batch_first=True, bidirectional=True)
        for name, parameter in self.rnn.named_parameters():
            with seeded(seed, "rnn", name):  # so that the input's width leaves the other matrices alone
                nn.init.uniform_(parameter, -(width**-0.5), width**-0.5)
        with seeded(seed, "frame head"):
            self.frame_head = nn.Linear(2 * width, classes)
        with seeded(seed, "pooling head"):
            self.pooling_head = nn.Linear(2 * width, classes)

    def each_block(self) -> list[Block]:
        return cast(list[Block], list(self.blocks))

    def recurrent_equations(self, x_BTC: Tensor, key: int | None) -> Tensor:
        return dropout(self.rnn(x_BTC)[0], self.dropout if self.training else 0, key)

    def forward(self, x_BTF: Tensor) -> tuple[Tensor, Tensor]:
        """Frame scores (batch, frames, classes) and clip scores (batch, classes), from scaled decibels."""
        if x_BTF.device.type != "cpu" or not self.training:
            return self._scores(x_BTF, None)
        # One draw per pass, whatever the network holds: a module that draws numbers moves no later mask.
        key = fresh_key()
        with seeded(key, "modules"):
            return self._scores(x_BTF, key)

    def _scores(self, x_BTF: Tensor, key: int | None) -> tuple[Tensor, Tensor]:
        x_BCTF = x_BTF[:, None]
        for number, block in enumerate(self.blocks, 1):
            x_BCTF = block(x_BCTF, None if key is None else derive(key, number))
        # Rounding accumulates along a recurrence, and probabilities near 1 need more than bfloat16's 8 bits.
        with torch.autocast(x_BTF.device.type, enabled=False):
            x_BTC = x_BCTF.movedim(1, 3).flatten(2).to(self.frame_head.weight.dtype)
            x_BTC = self.recurrence(self, x_BTC, None if key is None else derive(key, "rnn"))
            frame_BTK = self.frame_head(x_BTC).sigmoid()
            weight_BTK = self.pooling_head(x_BTC).softmax(2).clamp(1e-7, 1)
            # Rounding may lift a weighted mean of ones over 1, which the cross-entropy refuses.
            return frame_BTK, ((frame_BTK * weight_BTK).sum(1) / weight_BTK.sum(1)).clamp(max=1)


def build_model(settings: ModelSettings, *, frames: int, mels: int, classes: int, seed: int = 0) -> CRNN:
    """The network, each layer's weights drawn from the seed, its role and its block. Torch's generator is untouched."""
    return CRNN(settings, MapShape(1, frames, mels), classes, seed)
