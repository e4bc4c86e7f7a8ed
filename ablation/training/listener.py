"""Runs a detector on recordings, one at a time, so that none has a say in another's scores."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from ablation.data.audio import stream_audio
from ablation.data.features import cut_windows, linear_mel, window_stride
from ablation.errors import InputError
from ablation.runs.sources import install_sources
from ablation.scoring.frames import FrameScores, RawScores, postprocess
from ablation.training import checkpoints
from ablation.training.detector import Detector, Member
from ablation.training.devices import Device
from ablation.training.inference import forward, windows_at_once
from ablation.training.network import Network
from ablation.training.overlap import Overlap

BLOCK_SECONDS = 60.0


class Listener:
    """It leaves the process's generators and torch's settings as it found them."""

    def __init__(self, detector: Detector, *, overlap: bool = True) -> None:
        self.detector, self.overlap = detector, overlap
        install_sources(detector.sources)
        with generators_kept(), _repeatable_cudnn():
            self.devices = [Device.for_inference(member.settings.training.precision) for member in detector.members]
            self.networks = [self._loaded(member) for member in detector.members]

    def _loaded(self, member: Member) -> Network:
        network = Network(member.settings, len(self.detector.classes))
        try:
            network.load_state_dict(checkpoints.load(member.weights))
        except (RuntimeError, TypeError) as error:
            cause = " ".join(str(error).split())[:300]
            raise InputError(f"{member.weights} does not fit the network's settings and classes: {cause}") from None
        return network.placed_on(self.devices[0].torch).eval()

    def scores(self, path: Path, seconds: float, advance: Callable[[float], None] = lambda _: None) -> FrameScores:
        """Post-processed frame scores. `advance` is told the share of the work that is done."""
        detector = self.detector
        groups: dict[object, list[int]] = {}
        for index, member in enumerate(detector.members):
            groups.setdefault(member.settings.features, []).append(index)
        found: dict[int, RawScores] = {}
        with generators_kept(), _repeatable_cudnn():
            for done, group in enumerate(groups.values()):

                def heard(until: float, done: int = done) -> None:
                    advance((done + min(until / seconds, 1)) / len(groups))

                found |= zip(group, self._raw(path, group, heard), strict=True)
        raw = RawScores.mean([found[index] for index in sorted(found)]) if len(found) > 1 else found[0]
        if self.overlap and len(raw.window_clip) > 1:
            raw = self._overlap(0).joined(raw, detector.decoding)
        return postprocess(raw, np.array([seconds]), detector.classes, detector.decoding)

    def _overlap(self, index: int) -> Overlap:
        settings = self.detector.members[index].settings
        return Overlap(settings.features, settings.frame_samples, self.networks[index].crnn.output_frames)

    def _raw(self, path: Path, group: Sequence[int], heard: Callable[[float], None]) -> list[RawScores]:
        """The scores of members that share their features. Only one batch of audio is held at a time."""
        settings, overlap = self.detector.members[group[0]].settings, self._overlap(group[0])
        features, device = settings.features, self.devices[group[0]]
        blocks = stream_audio(path, features.sample_rate, BLOCK_SECONDS)
        stride = overlap.stride if self.overlap else window_stride(features)
        windows = cut_windows(blocks, features, stride)
        size = windows_at_once(settings, device)

        batches, count = [], 0
        while batch := list(islice(windows, size)):
            mel_BTF = device.receive(torch.from_numpy(linear_mel(np.stack(batch), features)))
            batches.append([forward(self.networks[index], [mel_BTF], self.devices[index]) for index in group])
            count += len(batch)
            heard(count * stride / features.sample_rate)
        return [
            RawScores(
                frame_WTK=np.concatenate([frames for frames, _ in own]),
                clip_WK=np.concatenate([clips for _, clips in own]),
                window_clip=np.zeros(count, np.int64),
                window_start=np.arange(count) * stride / features.sample_rate,
                frame_samples=settings.frame_samples,
                sample_rate=features.sample_rate,
            )
            for own in zip(*batches, strict=True)
        ]


@contextmanager
def generators_kept() -> Iterator[None]:
    """Inference seeds the global generators, and a user's module may draw from them."""
    python, numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng([torch.cuda.current_device()] if torch.cuda.is_available() else []):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def _repeatable_cudnn() -> AbstractContextManager[None]:
    """Algorithms that are chosen by timing differ from one process to the next, and so do their last bits."""
    if not torch.cuda.is_available():
        return nullcontext()
    return torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False)
