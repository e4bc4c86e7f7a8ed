"""The norms whose statistics come from one clip."""

from torch import nn

from ablation.models.norms.batch import EPSILON
from ablation.models.shape import MapShape, equal_groups


class GroupNorm(nn.GroupNorm):
    """Group norm. With one group per channel it is instance norm."""

    def __init__(self, shape: MapShape, groups: int) -> None:
        super().__init__(equal_groups(groups, shape.channels, "channels"), shape.channels, eps=EPSILON)
