"""The form that every built-in attention module has."""

from torch import Tensor, nn

CHANNELS, FRAMES, FREQUENCIES = 1, 2, 3


class Reweighting(nn.Module):
    """`x * excite(mean of x over the squeezed axes)`."""

    squeezed: tuple[int, ...]
    macs: int

    def taps(self) -> Tensor | None:
        """Factors on the map inside the mean, if any: (channels, period, frequencies), repeated along time."""
        return None

    def excite(self, mean_BCTF: Tensor) -> Tensor:
        """Weights that broadcast against the map. The squeezed axes of the mean have length 1."""
        raise NotImplementedError

    def forward(self, x_BCTF: Tensor) -> Tensor:
        seen_BCTF, frames = x_BCTF, x_BCTF.shape[FRAMES]
        if (taps_CPF := self.taps()) is not None:
            seen_BCTF = x_BCTF * taps_CPF.repeat(1, -(-frames // taps_CPF.shape[1]), 1)[:, :frames].to(x_BCTF.dtype)
        return x_BCTF * self.excite(seen_BCTF.mean(self.squeezed, keepdim=True))
