"""Augmentation in two halves: the host draws a few numbers, and the device applies them to the batch."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ablation.training.randomness import stream
from ablation.training.settings import Augmentation, BatchSizes, FilterAugment


class Draws(NamedTuple):
    """One step's random choices. Their shapes never change, so that a CUDA graph can replay the step."""

    shift_B: Tensor
    partner_L: Tensor
    """For each labelled clip, the clip of its own stream that it is mixed with."""
    share_L: Tensor
    kept_T: Tensor
    """Over input frames: 0 within the time mask, and 1 elsewhere."""
    student_gain_BF: Tensor
    teacher_gain_BF: Tensor


def draw(
    settings: Augmentation, sizes: BatchSizes, frames: int, mels: int, pooling: int, seed: int, step: int
) -> Draws:
    clips, labelled = sizes.total, sizes.strong + sizes.weak

    shift_B = np.zeros(clips, np.int64)
    if settings.time_shift:
        shift_B[:] = stream(seed, "time shift", step).normal(0, settings.time_shift.sigma, clips)

    partner_L, share_L = np.arange(labelled), np.ones(labelled, np.float32)
    if settings.mixup and (rng := stream(seed, "mixup", step)).random() < settings.mixup.probability:
        for group in (slice(sizes.strong), slice(sizes.strong, labelled)):
            share_L[group] = rng.beta(settings.mixup.alpha, settings.mixup.alpha)
            rng.shuffle(partner_L[group])

    kept_T = np.ones(frames, np.float32)
    if mask := settings.time_mask:
        rng, label_frames = stream(seed, "time mask", step), frames // pooling
        width = rng.integers(int(label_frames * mask.shortest), int(label_frames * mask.longest), endpoint=True)
        start = rng.integers(label_frames - width, endpoint=True)
        kept_T[start * pooling : (start + width) * pooling] = 0

    student_BF, teacher_BF = (
        _band_gains(settings.filter_augment, clips, mels, stream(seed, f"{network} filter", step))
        for network in ("student", "teacher")
    )
    if settings.frequency_mask:
        rng = stream(seed, "frequency mask", step)
        width_B = rng.integers(min(settings.frequency_mask.widest, mels), size=clips, endpoint=True)
        offset_BF = np.arange(mels) - rng.integers(mels - width_B, endpoint=True)[:, None]
        student_BF[(offset_BF >= 0) & (offset_BF < width_B[:, None])] = 0

    return Draws(*map(torch.from_numpy, (shift_B, partner_L, share_L, kept_T, student_BF, teacher_BF)))


def _band_gains(settings: FilterAugment | None, clips: int, mels: int, rng: np.random.Generator) -> NDArray[np.float32]:
    if settings is None:
        return np.ones((clips, mels), np.float32)
    bands = int(rng.integers(*settings.bands, endpoint=True))
    spare = mels - bands * settings.narrowest
    cuts = np.sort(rng.integers(spare, size=bands - 1, endpoint=True))
    widths = np.diff(cuts, prepend=0, append=spare) + settings.narrowest
    gain_BN = 10 ** (rng.uniform(*settings.decibels, (clips, bands)) / 20)
    return np.repeat(gain_BN.astype(np.float32), widths, axis=1)


def augment(
    mel_BTF: Tensor, frame_STK: Tensor, tags_WK: Tensor, draws: Draws, pooling: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Shift, mix and mask a batch of strong, then weak, then unlabelled clips. The gains are left to each network."""
    strong, labelled = len(frame_STK), len(draws.partner_L)
    mel_BTF = _roll(mel_BTF, draws.shift_B)
    frame_STK = _roll(frame_STK, draws.shift_B[:strong] // pooling)

    other_L = 1 - draws.share_L
    mel_BTF[:labelled].lerp_(mel_BTF[draws.partner_L], other_L[:, None, None])
    frame_STK = frame_STK.lerp(frame_STK[draws.partner_L[:strong]], other_L[:strong, None, None])
    tags_WK = tags_WK.lerp(tags_WK[draws.partner_L[strong:] - strong], other_L[strong:, None])

    mel_BTF[:strong] *= draws.kept_T[:, None]
    first_inputs = torch.arange(frame_STK.shape[1], device=mel_BTF.device) * pooling
    return mel_BTF, frame_STK * draws.kept_T[first_inputs.clamp(max=len(draws.kept_T) - 1), None], tags_WK


def _roll(x_BTC: Tensor, shift_B: Tensor) -> Tensor:
    clips, frames, _ = x_BTC.shape
    source_BT = (torch.arange(frames, device=x_BTC.device) - shift_B[:, None]) % frames
    source_BT += torch.arange(clips, device=x_BTC.device)[:, None] * frames
    return x_BTC.flatten(0, 1).index_select(0, source_BT.flatten()).view_as(x_BTC)
