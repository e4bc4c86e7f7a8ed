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
        x_BTFGC = input.movedim(1, 3).reshape(batch, frames, self.groups, -1, channels).transpose(2, 3)
        # Two axes keep the channels last. With four, groups of one bin have ambiguous strides, for which torch 2.14
        # computes a wrong gradient.
        y_NG = super().forward(x_BTFGC.reshape(-1, self.num_features))
        return y_NG.reshape(x_BTFGC.shape).transpose(2, 3).flatten(2, 3).movedim(3, 1)

    def _check_input_dim(self, input: Tensor) -> None:
        """`forward` has checked the map's four axes by unpacking them."""
