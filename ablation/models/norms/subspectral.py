"""Sub-spectral norm, as Kim 2022 uses it."""

from torch import Tensor

from ablation.models.norms.batch import BatchNorm
from ablation.models.shape import MapShape, equal_groups


class SubSpectralNorm(BatchNorm):
    """Batch norm with statistics and affine terms for each pair of frequency group and channel, in that order."""

    def __init__(self, shape: MapShape, groups: int) -> None:
        groups = equal_groups(groups, shape.frequencies, "frequency bins")
        super().__init__(groups * shape.channels)
        self.groups = groups

    def forward(self, input: Tensor) -> Tensor:
        batch, channels, frames, _ = input.shape
        x_BGCTF = input.reshape(batch, channels, frames, self.groups, -1).movedim(3, 1)
        # With four axes, groups of one bin have ambiguous strides, and torch 2.14 then gets the gradient wrong.
        x_BNL = x_BGCTF.reshape(batch, self.num_features, -1).contiguous()
        return super().forward(x_BNL).reshape(x_BGCTF.shape).movedim(1, 3).flatten(3)

    def _check_input_dim(self, input: Tensor) -> None:
        """The four axes of the map are checked by unpacking them."""
