"""The plain convolution of a block."""

from torch import nn

from ablation.models.shape import MapShape


class Convolution(nn.Conv2d):
    """3x3, with bias."""

    def __init__(self, shape: MapShape, output: MapShape, padding: int) -> None:
        super().__init__(shape.channels, output.channels, 3, padding=(padding, 1))
        self.time_padding = padding
        self.macs = 9 * shape.channels * output.size
