"""Patch attention (Kim 2022)."""

from torch import Tensor, nn
from torch.nn import functional

from ablation.models.attention.reweighting import CHANNELS, Reweighting
from ablation.models.shape import MapShape


class PatchAttention(Reweighting):
    """Scales each square patch by the sigmoid of its compression to one value. Edge patches may be smaller.

    The learned compression is a strided convolution to one channel. It is written as a weighted sum over channels
    and then over the patch, because convolution routines are slow with a single output.
    """

    squeezed = (CHANNELS,)

    def __init__(self, shape: MapShape, patch: int, learned: bool) -> None:
        super().__init__()
        self.patch, self.frequencies = (min(patch, shape.frames), min(patch, shape.frequencies)), shape.frequencies
        self.compress = nn.Conv2d(shape.channels, 1, self.patch, stride=self.patch) if learned else None
        self.macs = shape.size if learned else 0

    def taps(self) -> Tensor | None:
        if self.compress is None:
            return None
        return self.compress.weight[0].repeat(1, 1, -(-self.frequencies // self.patch[1]))[:, :, : self.frequencies]

    def excite(self, mean_BCTF: Tensor) -> Tensor:
        (frames, frequencies), (high, wide) = mean_BCTF.shape[2:], self.patch
        if self.compress is None:
            logit = functional.avg_pool2d(mean_BCTF, self.patch, ceil_mode=True)
        else:
            total = functional.avg_pool2d(mean_BCTF, self.patch, ceil_mode=True, divisor_override=1)
            assert self.compress.bias is not None
            logit = total * self.compress.in_channels + self.compress.bias.to(total.dtype)
        weight_B1ThFw = logit.sigmoid()[:, :, :, None, :, None].expand(-1, -1, -1, high, -1, wide)
        return weight_B1ThFw.flatten(4).flatten(2, 3)[:, :, :frames, :frequencies]
