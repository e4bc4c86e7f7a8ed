"""Patch attention (Kim 2022)."""

from torch import Tensor, nn
from torch.nn import functional

from ablation.models.attention.reweighting import CHANNELS, Reweighting
from ablation.models.shape import MapShape


class PatchAttention(Reweighting):
    """Scales each square patch by the sigmoid of its compression to one value. Edge patches may be smaller."""

    def __init__(self, shape: MapShape, patch: int, learned: bool) -> None:
        super().__init__()
        self.patch = (min(patch, shape.frames), min(patch, shape.frequencies))
        self.compress = nn.Conv2d(shape.channels, 1, self.patch, stride=self.patch) if learned else None
        self.squeezed = () if learned else (CHANNELS,)
        self.macs = shape.size if learned else 0

    def excite(self, mean_BCTF: Tensor) -> Tensor:
        (frames, frequencies), (high, wide) = mean_BCTF.shape[2:], self.patch
        if self.compress is None:
            logit = functional.avg_pool2d(mean_BCTF, self.patch, ceil_mode=True)
        else:
            missing = (0, -frequencies % wide, 0, -frames % high)
            logit = self.compress(functional.pad(mean_BCTF, missing) if any(missing) else mean_BCTF)
        weight_B1ThFw = logit.sigmoid()[:, :, :, None, :, None].expand(-1, -1, -1, high, -1, wide)
        return weight_B1ThFw.flatten(4).flatten(2, 3)[:, :, :frames, :frequencies]
