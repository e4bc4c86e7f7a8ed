"""Squeeze and excitation over channels or frequencies, per clip or per frame (Nam et al. 2023)."""

from torch import Tensor, nn

from ablation.models.attention.reweighting import CHANNELS, FRAMES, FREQUENCIES, Reweighting
from ablation.models.shape import MapShape

_SQUEEZED_AND_EXCITED = {
    "se": ((FRAMES, FREQUENCIES), CHANNELS),
    "tse": ((FREQUENCIES,), CHANNELS),
    "fwse": ((CHANNELS, FRAMES), FREQUENCIES),
    "tfwse": ((CHANNELS,), FREQUENCIES),
}


class SqueezeExcite(Reweighting):
    """Weights are `sigmoid(W2 relu(W1 mean))`, along the excited axis."""

    def __init__(self, shape: MapShape, kind: str, reduction: int) -> None:
        super().__init__()
        self.squeezed, self.excited = _SQUEEZED_AND_EXCITED[kind]
        size = shape.channels if self.excited == CHANNELS else shape.frequencies
        hidden = max(4, size // reduction)
        self.reduce = nn.Linear(size, hidden, bias=False)
        self.expand = nn.Linear(hidden, size, bias=False)
        self.macs = 2 * size * hidden * (1 if FRAMES in self.squeezed else shape.frames)

    def excite(self, mean_BCTF: Tensor) -> Tensor:
        logit: Tensor = self.expand(self.reduce(mean_BCTF.movedim(self.excited, -1)).relu())
        return logit.sigmoid().movedim(-1, self.excited)
