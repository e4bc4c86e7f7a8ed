"""A network as it is trained, stored and used: input scaling and the CRNN, from linear mel to scores."""

import torch
from torch import Tensor, nn

from ablation.models.accelerate import accelerate
from ablation.models.crnn import build_model
from ablation.training.settings import RunSettings

RANGE_MOMENTUM = 0.01


def decibels(mel: Tensor) -> Tensor:
    return mel.clamp(min=1e-5).log10_().mul_(20).clamp_(-50, 80)


class ClipRange(nn.Module):
    def forward(self, db_BTF: Tensor) -> tuple[Tensor, Tensor]:
        return db_BTF.amin((1, 2), keepdim=True), db_BTF.amax((1, 2), keepdim=True)


class BandRange(nn.Module):
    """Each band's range over the batch in training, and its running average afterwards.

    So a clip's prediction never depends on its batch mates.
    """

    low_F: Tensor
    high_F: Tensor
    batches: Tensor

    def __init__(self, mels: int) -> None:
        super().__init__()
        self.register_buffer("low_F", torch.full((mels,), -50.0))
        self.register_buffer("high_F", torch.full((mels,), 80.0))
        self.register_buffer("batches", torch.zeros(()))

    def forward(self, db_BTF: Tensor) -> tuple[Tensor, Tensor]:
        if not self.training:
            return self.low_F, self.high_F
        low_F, high_F = db_BTF.amin((0, 1)), db_BTF.amax((0, 1))
        momentum = self.batches.add_(1).reciprocal().clamp(min=RANGE_MOMENTUM)
        self.low_F.lerp_(low_F, momentum)
        self.high_F.lerp_(high_F, momentum)
        return low_F, high_F


class Network(nn.Module):
    def __init__(self, settings: RunSettings, classes: int, seed: int = 0) -> None:
        super().__init__()
        features = settings.features
        self.range = BandRange(features.mels) if settings.training.scaling == "band" else ClipRange()
        self.crnn = build_model(settings.model, frames=features.frames, mels=features.mels, classes=classes, seed=seed)

    def forward(self, mel_BTF: Tensor) -> tuple[Tensor, Tensor]:
        db_BTF = decibels(mel_BTF)
        low, high = self.range(db_BTF)
        frame_BTK, clip_BK = self.crnn(db_BTF.sub_(low).div_(high - low + 1e-8))
        return frame_BTK, clip_BK

    def placed_on(self, device: torch.device) -> "Network":
        accelerate(self.to(device).crnn, device)
        return self
