"""The gated activations."""

from torch import Tensor, nn

from ablation.models.shape import MapShape


class Gate(nn.Module):
    """An activation with a linear map across channels."""

    def __init__(self, shape: MapShape) -> None:
        super().__init__()
        self.linear = nn.Linear(shape.channels, shape.channels)
        self.macs = shape.size * shape.channels

    def across_channels(self, x_BCTF: Tensor) -> Tensor:
        y_BTFC: Tensor = self.linear(x_BCTF.movedim(1, 3))
        return y_BTFC.movedim(3, 1)


class ContextGating(Gate):
    def forward(self, x_BCTF: Tensor) -> Tensor:
        return x_BCTF * self.across_channels(x_BCTF).sigmoid()


class GatedLinearUnit(Gate):
    def forward(self, x_BCTF: Tensor) -> Tensor:
        return self.across_channels(x_BCTF) * x_BCTF.sigmoid()
