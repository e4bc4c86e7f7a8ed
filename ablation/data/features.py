"""From samples to windows, and from windows to linear mel magnitudes."""

import warnings
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ablation.data.settings import Features

TAIL_SECONDS = 0.1
"""Real clips run a few samples over. A tail shorter than this is cut, and gets no window of its own."""

# Windows start on a multiple of this many hops, so their output frames line up under any time pooling up to it.
_ALIGNED_HOPS = 16
# The spectra of this many frames stay in the processor's cache.
_FRAMES_AT_ONCE = 64


def window_stride(features: Features) -> int:
    aligned = _ALIGNED_HOPS * features.hop
    return max(features.samples // aligned * aligned, features.hop)


def window_starts(n_samples: int, features: Features) -> list[int]:
    """The first sample of each window of a clip."""
    stride = window_stride(features)
    beyond_first = n_samples - features.samples - round(TAIL_SECONDS * features.sample_rate)
    return list(range(0, max(beyond_first + stride, 0) + 1, stride))


def cut_windows(
    blocks: Iterable[NDArray[np.float32]], features: Features, stride: int | None = None
) -> Iterator[NDArray[np.float32]]:
    """The zero-padded windows of a clip that arrives in blocks: at `window_starts`, or `stride` apart."""
    size, stride = features.samples, stride or window_stride(features)
    held = np.empty(0, np.float32)
    for block in blocks:
        held = np.concatenate([held, block]) if len(held) else block
        while len(window_starts(len(held), features)) > 1:
            yield held[:size]
            held = held[stride:]
    yield np.pad(held[:size], (0, max(size - len(held), 0)))


def linear_mel(windows_BS: NDArray[np.floating[Any]], features: Features) -> NDArray[np.float32]:
    """Mel magnitudes [windows, frames, mels]. A window's result depends on neither its batch nor the thread count."""
    from scipy.fft import rfft

    filters_FK = mel_filters(features)
    hamming = np.hamming(features.n_fft).astype(np.float32)
    frames = windows_BS.shape[1] // features.hop + 1
    mel_BTF = np.empty((len(windows_BS), frames, features.mels), np.float32)
    for window_S, mel_TF in zip(np.asarray(windows_BS, np.float32), mel_BTF, strict=True):
        if features.peak_normalise and (peak := np.abs(window_S).max()):
            window_S = window_S / peak
        padded_S = np.pad(window_S, (features.n_fft // 2, (features.n_fft + 1) // 2), mode="reflect")
        frames_TN = sliding_window_view(padded_S, features.n_fft)[:: features.hop]
        for first in range(0, frames, _FRAMES_AT_ONCE):
            some = slice(first, first + _FRAMES_AT_ONCE)
            mel_TF[some] = (filters_FK @ np.abs(rfft(frames_TN[some] * hamming)).T).T
    return mel_BTF


@cache
def mel_filters(features: Features) -> Any:
    """torchaudio's HTK filter bank. A bin feeds two bands at most, so a sparse product does 1/64 of the work."""
    from scipy.sparse import csr_array
    from torchaudio.functional import melscale_fbanks

    with warnings.catch_warnings():
        # Its warning about empty bands would be repeated by every worker, and such a band is only a constant.
        warnings.filterwarnings("ignore", "At least one mel filterbank")
        filters_KF = melscale_fbanks(
            features.n_fft // 2 + 1, features.f_min, features.top, features.mels, features.sample_rate
        )
    return csr_array(filters_KF.numpy().T)
