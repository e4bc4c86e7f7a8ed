"""Convolutional attention on the channel x frequency plane (C2D-Att, as compared by Nam et al. 2023)."""

from torch import Tensor, nn

from ablation.models.attention.reweighting import FRAMES, Reweighting
from ablation.models.shape import MapShape


class C2dAttention(Reweighting):
    """Weights are `sigmoid(conv(relu(conv(mean over time))))`."""

    squeezed = (FRAMES,)

    def __init__(self, shape: MapShape, hidden: int) -> None:
        super().__init__()
        self.expand = nn.Conv2d(1, hidden, 3, padding=1, bias=False)
        self.reduce = nn.Conv2d(hidden, 1, 3, padding=1, bias=False)
        self.macs = 2 * 9 * hidden * shape.channels * shape.frequencies

    def excite(self, mean_BCTF: Tensor) -> Tensor:
        logit_B1CF: Tensor = self.reduce(self.expand(mean_BCTF.transpose(1, 2)).relu())
        return logit_B1CF.sigmoid().transpose(1, 2)
