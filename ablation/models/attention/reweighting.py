"""The form that every built-in attention module has."""

from torch import Tensor, nn

CHANNELS, FRAMES, FREQUENCIES = 1, 2, 3


class Reweighting(nn.Module):
    """`x * excite(mean of x over the squeezed axes)`."""

    squeezed: tuple[int, ...]
    macs: int

    def excite(self, mean_BCTF: Tensor) -> Tensor:
        """Weights that broadcast against the map. The squeezed axes of the mean have length 1."""
        raise NotImplementedError

    def forward(self, x_BCTF: Tensor) -> Tensor:
        return x_BCTF * self.excite(x_BCTF.mean(self.squeezed, keepdim=True) if self.squeezed else x_BCTF)
