import numpy as np
import pytest
import soundfile

from ablation.data import audio
from ablation.data.audio import inspect_audio, read_audio, stream_audio
from ablation.errors import InputError


def tone(rate, seconds=1.0, hertz=440):
    return 0.4 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


@pytest.mark.parametrize("suffix", audio.AUDIO_SUFFIXES)
@pytest.mark.parametrize("rate", [8000, 16_000, 44_100, 48_000])
def test_any_format_and_rate_gives_the_mean_of_the_channels(tmp_path, suffix, rate):
    path = tmp_path / f"é {suffix}"
    soundfile.write(path, np.stack([1.5 * tone(rate), 0.5 * tone(rate)], axis=1), rate)
    samples = read_audio(path, 16_000)
    assert samples.dtype == np.float32
    assert len(samples) == inspect_audio(path).samples(16_000) == 16_000
    lossless = suffix in (".wav", ".flac")
    np.testing.assert_allclose(samples[800:-800], tone(16_000)[800:-800], atol=3e-4 if lossless else 0.08)


def test_resampling_lets_nothing_fold_back(tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(44_100, hertz=10_000), 44_100)
    assert np.abs(read_audio(tmp_path / "a.wav", 16_000)[200:-200]).max() < 2e-4


@pytest.mark.parametrize(("suffix", "rate"), [(".wav", 16_000), (".flac", 44_100), (".mp3", 44_100), (".ogg", 8000)])
def test_blocks_of_any_size_give_the_same_samples(tmp_path, monkeypatch, suffix, rate):
    path = tmp_path / f"a{suffix}"
    soundfile.write(path, np.random.default_rng(0).uniform(-0.3, 0.3, 2 * rate + 77), rate)
    whole, recording = read_audio(path, 16_000), inspect_audio(path)
    monkeypatch.setattr(audio, "_READ_FRAMES", 701)
    blocks = list(stream_audio(path, 16_000, 0.3, expected=recording))
    assert {len(block) for block in blocks[:-1]} == {4800}
    assert len(whole) == recording.samples(16_000)
    np.testing.assert_array_equal(np.concatenate(blocks), whole)


@pytest.mark.parametrize("suffix", audio.AUDIO_SUFFIXES)
@pytest.mark.parametrize("kept", [0, 0.002, 0.5, 0.95])
def test_a_truncated_file_is_refused(tmp_path, suffix, kept):
    path = tmp_path / f"a{suffix}"
    soundfile.write(path, np.random.default_rng(0).uniform(-0.3, 0.3, 80_000), 16_000)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match="cannot use this audio"):
        inspect_audio(path)


@pytest.mark.parametrize(("mode", "loud_first"), [("CONSTANT", True), ("VARIABLE", False), ("VARIABLE", True)])
@pytest.mark.parametrize("rate", [44_100, 48_000])
def test_an_mp3_without_a_length_header_is_read_whole_or_refused(tmp_path, mode, loud_first, rate):
    path, samples = tmp_path / "a.mp3", np.r_[np.random.default_rng(0).uniform(-0.3, 0.3, rate), np.zeros(3 * rate)]
    soundfile.write(path, samples[:: 1 if loud_first else -1], rate, bitrate_mode=mode, compression_level=0.5)
    path.write_bytes(path.read_bytes()[path.read_bytes().index(b"\xff\xfb", 100) :])
    if mode == "VARIABLE" and loud_first:
        with pytest.raises(InputError, match="no header gives its length"):
            inspect_audio(path)
    else:
        assert inspect_audio(path).frames >= len(samples)


def test_a_wav_that_was_written_to_a_pipe_is_whole(tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(16_000), 16_000)
    content = bytearray((tmp_path / "a.wav").read_bytes())
    content[4:8] = content[40:44] = b"\xff" * 4
    (tmp_path / "b.wav").write_bytes(content)
    assert inspect_audio(tmp_path / "b.wav") == inspect_audio(tmp_path / "a.wav")


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [([], 16_000, "no samples"), ([0, np.nan], 16_000, "not finite"), ([0] * 90_000, 1, "limit of 24 hours")],
)
def test_useless_audio_is_refused(tmp_path, samples, rate, cause):
    soundfile.write(tmp_path / "a.wav", np.array(samples, float), rate, "FLOAT")
    with pytest.raises(InputError, match=cause):
        read_audio(tmp_path / "a.wav", 16_000)


def test_the_digest_is_of_the_sound_and_not_of_the_file(tmp_path):
    samples = (tone(16_000) * 32767).astype(np.int16)
    for name, rate in [("a.wav", 16_000), ("a.flac", 16_000), ("slow.wav", 8000)]:
        soundfile.write(tmp_path / name, samples, rate)
    wav, flac, slow = (inspect_audio(tmp_path / name).digest for name in ("a.wav", "a.flac", "slow.wav"))
    assert wav == flac != slow
