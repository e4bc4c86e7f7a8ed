"""A network's raw scores for the windows of a part."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ablation.scoring.frames import RawScores
from ablation.training.batches import Mels
from ablation.training.devices import Device
from ablation.training.network import Network
from ablation.training.randomness import seed_globals
from ablation.training.settings import RunSettings

CPU_MAP_VALUES = 8_000_000  # a CPU is fastest on the few clips whose largest map stays in its cache
MOST_WINDOWS = 96


def forward(
    network: Network, batches: Iterable[Tensor], device: Device
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Frame and clip scores in evaluation mode, joined over batches of linear mel."""
    was_training = network.training
    seed_globals(0, "inference", 0, device.torch)  # in case a user's module draws even now
    network.eval()
    with torch.no_grad(), device.autocast():
        frames, clips = zip(*(network(mel_BTF) for mel_BTF in batches), strict=True)
    network.train(was_training)
    return torch.cat(frames).cpu().numpy(), torch.cat(clips).cpu().numpy()


def windows_at_once(settings: RunSettings, device: Device) -> int:
    first_map = settings.features.frames * settings.features.mels * settings.model.channels[0]
    return MOST_WINDOWS if device.is_cuda else min(MOST_WINDOWS, max(1, CPU_MAP_VALUES // first_map))


def infer(network: Network, mels: Mels, settings: RunSettings, beat: Callable[[], None] = lambda: None) -> RawScores:
    windows, size = mels.windows, windows_at_once(settings, mels.device)

    def batches() -> Iterable[Tensor]:
        for start in range(0, len(windows), size):
            beat()
            yield mels.read(np.arange(start, min(start + size, len(windows))))

    frame_WTK, clip_WK = forward(network, batches(), mels.device)
    return RawScores(
        frame_WTK=frame_WTK,
        clip_WK=clip_WK,
        window_clip=windows.window_clip,
        window_start=windows.window_start,
        frame_samples=settings.frame_samples,
        sample_rate=settings.features.sample_rate,
    )
