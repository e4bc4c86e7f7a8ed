"""Batch norm as the DCASE baseline sets it."""

from torch import nn

EPSILON = 1e-3


class BatchNorm(nn.BatchNorm2d):
    """Its running statistics are 99 % those of the latest batch."""

    def __init__(self, features: int) -> None:
        super().__init__(features, eps=EPSILON, momentum=0.99)
