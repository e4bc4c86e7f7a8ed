"""Which clips each step sees, read from the feature cache with their labels."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ablation.data.dataset import Dataset, Windows
from ablation.training.augmentation import Draws, draw
from ablation.training.devices import Device
from ablation.training.randomness import stream
from ablation.training.settings import RunSettings

STREAMS = ("strong", "weak", "unlabelled")
UPLOAD_WINDOWS = 256


class Batch(NamedTuple):
    mel_BTF: Tensor
    """Strong, then weak, then unlabelled clips."""
    frame_STK: Tensor
    tags_WK: Tensor
    draws: Draws


class Mels:
    """A part's features: in the shared memory map, or on the GPU."""

    def __init__(self, windows: Windows, device: Device, resident: bool = False) -> None:
        self.windows, self.device = windows, device
        self.resident_WTF: Tensor | None = None
        if resident and len(windows):
            first = self.read(np.arange(1))
            on_device_WTF = first.new_empty((len(windows), *first.shape[1:]))
            for start in range(0, len(windows), UPLOAD_WINDOWS):
                stop = min(start + UPLOAD_WINDOWS, len(windows))
                on_device_WTF[start:stop] = self.read(np.arange(start, stop))
            self.resident_WTF = on_device_WTF

    def read(self, indices: NDArray[np.int64]) -> Tensor:
        if self.resident_WTF is None:
            return self.device.receive(torch.from_numpy(self.windows.read(indices)))
        return self.resident_WTF[self.device.receive(torch.from_numpy(indices))]


@lru_cache(maxsize=len(STREAMS))
def epoch_order(seed: int, name: str, epoch: int, windows: int, steps: int, size: int) -> NDArray[np.int64]:
    """A stream's windows for each step of an epoch. A stream that runs out is shuffled and used again."""
    rng = stream(seed, f"{name} order", epoch)
    rounds = -(-steps * size // windows)
    return np.concatenate([rng.permutation(windows) for _ in range(rounds)])[: steps * size].reshape(steps, size)


class Batches:
    """The batch of any step, which depends on nothing but the seed and the step."""

    def __init__(
        self, dataset: Dataset, settings: RunSettings, output_frames: int, seed: int, device: Device, resident: bool
    ) -> None:
        self.dataset, self.settings, self.output_frames = dataset, settings, output_frames
        self.seed, self.device = seed, device
        self.sizes: dict[str, int] = settings.training.batch.model_dump()
        self.mels = {name: Mels(getattr(dataset, name), device, resident) for name in STREAMS if self.sizes[name]}
        if truth := dataset.strong.truth:
            self.events = truth.events.take(np.argsort(truth.events.clip, kind="stable"))
            self.first_event = np.searchsorted(self.events.clip, np.arange(len(truth.clips) + 1))

    def __getitem__(self, step: int) -> Batch:
        settings, features = self.settings, self.settings.features
        steps = settings.training.steps_per_epoch
        assert steps is not None, "planning fills in the steps per epoch"
        epoch, place = divmod(step, steps)
        chosen = {
            name: epoch_order(self.seed, name, epoch, len(mels.windows), steps, self.sizes[name])[place]
            for name, mels in self.mels.items()
        }
        draws = draw(
            settings.training.augmentation,
            settings.training.batch,
            features.frames,
            features.mels,
            settings.model.time_pooling,
            self.seed,
            step,
        )
        none = np.zeros(0, np.int64)
        return Batch(
            torch.cat([self.mels[name].read(windows) for name, windows in chosen.items()]),
            self.device.receive(torch.from_numpy(self.frame_labels(chosen.get("strong", none)))),
            self.device.receive(torch.from_numpy(self.tags(chosen.get("weak", none)))),
            Draws(*map(self.device.receive, draws)),
        )

    def frame_labels(self, windows: NDArray[np.int64]) -> NDArray[np.float32]:
        """Active from the floor of each onset to the ceiling of its offset."""
        strong, rate, length = self.dataset.strong, self.settings.features.sample_rate, self.settings.frame_samples
        frame_STK = np.zeros((len(windows), self.output_frames, len(self.dataset.classes)), np.float32)
        for frame_TK, clip, start in zip(
            frame_STK, strong.window_clip[windows], strong.window_start[windows], strict=True
        ):
            own = slice(self.first_event[clip], self.first_event[clip + 1])
            # Rounding to a millionth of a frame keeps a time on a frame's edge out of the frame beside it.
            first = np.floor(((self.events.onset[own] - start) * rate / length).round(6)).clip(0).astype(int)
            last = np.ceil(((self.events.offset[own] - start) * rate / length).round(6)).clip(0).astype(int)
            for onset, offset, label in zip(first, last, self.events.label[own], strict=True):
                frame_TK[onset:offset, label] = 1
        return frame_STK

    def tags(self, windows: NDArray[np.int64]) -> NDArray[np.float32]:
        weak = self.dataset.weak
        if weak.tags is None or not len(windows):
            return np.zeros((0, len(self.dataset.classes)), np.float32)
        return weak.tags[weak.window_clip[windows]].astype(np.float32)
