import numpy as np
import pytest
import torch
import torchaudio
from hypothesis import given
from hypothesis import strategies as st

from ablation.data.features import cut_windows, linear_mel, window_starts
from ablation.data.settings import Features


@pytest.mark.parametrize(
    "features",
    [Features(), Features(clip_seconds=1.3, n_fft=512, hop=200, mels=40, f_min=50, f_max=7000, peak_normalise=False)],
)
def test_mel_is_torchaudios(features):
    windows = np.random.default_rng(0).normal(0, [[0.01], [0.3]], (2, features.samples)).astype(np.float32)
    transform = torchaudio.transforms.MelSpectrogram(
        16_000,
        n_fft=features.n_fft,
        hop_length=features.hop,
        f_min=features.f_min,
        f_max=features.f_max,
        n_mels=features.mels,
        window_fn=torch.hamming_window,
        wkwargs={"periodic": False},
        power=1,
    )
    scaled = windows / np.abs(windows).max(axis=1, keepdims=True) if features.peak_normalise else windows
    mel = linear_mel(windows, features)
    assert (mel.shape, mel.dtype) == ((2, features.frames, features.mels), np.float32)
    np.testing.assert_allclose(mel, transform(torch.from_numpy(scaled)).transpose(1, 2), rtol=2e-4)
    np.testing.assert_array_equal(mel[1:], linear_mel(windows[1:], features))


def test_silence_stays_zero():
    assert not linear_mel(np.zeros((1, 16_000), np.float32), Features(clip_seconds=1)).any()


def test_bands_above_half_the_sample_rate_are_refused():
    with pytest.raises(ValueError, match="f_max at most 8000"):
        Features(f_max=11_025)


@pytest.mark.parametrize(
    ("samples", "windows"), [(1, 1), (160_000, 1), (161_599, 1), (161_600, 2), (320_000, 2), (321_344, 3)]
)
def test_only_a_tail_under_a_tenth_of_a_second_is_cut(samples, windows):
    assert window_starts(samples, Features()) == [0, 159_744, 319_488][:windows]


@given(st.integers(1, 30_000), st.integers(10, 9000), st.integers(8, 400))
def test_streamed_windows_lie_at_their_starts(samples, block, hop):
    features = Features(sample_rate=1000, clip_seconds=3, hop=hop)
    clip = np.arange(1, samples + 1, dtype=np.float32)
    starts, padded = window_starts(samples, features), np.pad(clip, (0, 3000))
    windows = list(cut_windows((clip[at : at + block] for at in range(0, samples, block)), features))
    np.testing.assert_array_equal(windows, [padded[start : start + 3000] for start in starts])
    assert starts[-1] < samples < starts[-1] + 3000 + 100
