"""Efficient channel attention, as Kim 2022 uses it."""

import math

from torch import Tensor, nn

from ablation.models.attention.reweighting import FRAMES, FREQUENCIES, Reweighting
from ablation.models.shape import MapShape


class EfficientChannelAttention(Reweighting):
    """Weights are the sigmoid of a convolution across the channels' means."""

    squeezed = (FRAMES, FREQUENCIES)

    def __init__(self, shape: MapShape, kernel: int | None) -> None:
        super().__init__()
        size = kernel or int((math.log2(shape.channels) + 1) / 2) | 1  # an even size grows by one
        self.convolution = nn.Conv1d(1, 1, size, padding=size // 2, bias=False)
        self.macs = size * shape.channels

    def excite(self, mean_BCTF: Tensor) -> Tensor:
        logit_B1C: Tensor = self.convolution(mean_BCTF.flatten(1)[:, None])
        return logit_B1C.sigmoid().reshape(mean_BCTF.shape)
