"""Frequency dynamic convolution, as Nam et al. 2023 use it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ablation.models.shape import MapShape


class FrequencyDynamicConvolution(nn.Module):
    """Several 3x3 convolutions, mixed in shares that depend on the clip and the frequency."""

    def __init__(self, shape: MapShape, output: MapShape, padding: int, kernels: int, temperature: float) -> None:
        super().__init__()
        self.time_padding, self.temperature = padding, temperature
        hidden = max(4, shape.channels // 4)
        self.basis_KOI33 = nn.Parameter(torch.empty(kernels, output.channels, shape.channels, 3, 3))
        reduce, score = nn.Conv1d(shape.channels, hidden, 3, padding=1, bias=False), nn.Conv1d(hidden, kernels, 1)
        self.mixer = nn.Sequential(reduce, nn.BatchNorm1d(hidden), nn.ReLU(), score)
        if not self.basis_KOI33.is_meta:  # drawing for a network without memory would import torch's compiler
            nn.init.kaiming_normal_(self.basis_KOI33.detach().flatten(0, 1))
            for layer in (reduce, score):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
        assert score.bias is not None
        nn.init.zeros_(score.bias)
        mixer_macs = shape.frequencies * hidden * (3 * shape.channels + kernels)
        self.macs = kernels * 9 * shape.channels * output.size + mixer_macs

    def shares(self, mean_BCF: Tensor) -> Tensor:
        """Each kernel's share, (batch, kernels, frequencies), from the map's mean over time."""
        logit_BKF: Tensor = self.mixer(mean_BCF)
        return (logit_BKF / self.temperature).softmax(1)

    def forward(self, x_BCTF: Tensor) -> Tensor:
        share_BKF = self.shares(x_BCTF.mean(2))
        y = functional.conv2d(x_BCTF, self.basis_KOI33.flatten(0, 1), padding=(self.time_padding, 1))
        y_BKOTF = torch.unflatten(y, 1, self.basis_KOI33.shape[:2])
        return (y_BKOTF * share_BKF[:, :, None, None].to(y.dtype)).sum(1, dtype=y.dtype)

    def with_mixed_kernels(self, x_BCTF: Tensor) -> Tensor:
        """The same result from one convolution's arithmetic: no share depends on time, so the kernels mix first."""
        share_BKF, frequencies = self.shares(x_BCTF.mean(2)), x_BCTF.shape[3]
        x_BFTC = functional.pad(x_BCTF.permute(0, 3, 2, 1), (0, 0, self.time_padding, self.time_padding, 1, 1))
        window_BFTW = torch.cat([x_BFTC[:, shift : shift + frequencies] for shift in range(3)], 3)
        basis_3KWO, frames = self.basis_KOI33.permute(3, 0, 4, 2, 1).flatten(2, 3), x_BFTC.shape[2] - 2
        early, middle, late = (
            window_BFTW[:, :, shift : shift + frames] @ torch.einsum("bkf,kwo->bfwo", share_BKF, basis_3KWO[shift])
            for shift in range(3)
        )
        return (early + middle + late).permute(0, 3, 2, 1)
