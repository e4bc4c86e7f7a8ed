"""The corpus for those who have none yet: the mixer, on a sound bank that is synthesised here."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from ablation.data.audio import write_wav
from ablation.data.corpus import MIX_RECORD
from ablation.data.parallel import Progress
from ablation.data.soundbank import RATE, read_bank
from ablation.errors import InputError

VERSION = 4
"""Part of the folder's name. Raise it whenever the synthesis or the mixer changes the audio."""

Wave = NDArray[np.float64]
Rng = np.random.Generator


class _Size(NamedTuple):
    classes: tuple[str, ...]
    sources: int
    seconds: float
    clips: dict[str, int]


_SIZES = {
    "demo": _Size(
        ("Alarm", "Bird", "Dishes", "Knock", "Motor", "Water"),
        50,
        5.0,
        {"strong": 600, "real_strong": 100, "weak": 150, "unlabelled": 300, "validation": 100, "test": 200},
    ),
    "tiny": _Size(
        ("Alarm", "Knock", "Water"),
        5,
        2.0,
        {"strong": 24, "real_strong": 12, "weak": 20, "unlabelled": 24, "validation": 12, "test": 12},
    ),
}


def demo_corpus(folder: Path, size: Literal["demo", "tiny"], progress: Progress | None = None) -> Path:
    """The root of the corpus, which is made under `folder` unless it is there."""
    out = folder / f"synthetic-{size}-{VERSION}"
    if (out / MIX_RECORD).exists():
        return out
    from ablation.data.mixer import write_corpus

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / f".{out.name}.lock"), tempfile.TemporaryDirectory() as scratch:
        if (out / MIX_RECORD).exists():
            return out
        if out.exists() and any(out.iterdir()):
            raise InputError(f"{out}: this demo corpus is incomplete. Remove the folder, and it is made again.")
        classes, sources, seconds, clips = _SIZES[size]
        bank = Path(scratch) / "synthesised"
        write_bank(bank, classes, sources)
        write_corpus(read_bank(bank, progress), out, clips, 0, seconds, progress, synthetic_demo=True)
    return out


def write_bank(folder: Path, classes: tuple[str, ...], sources: int) -> None:
    for label in classes:
        (folder / label).mkdir(parents=True)
        for source in range(sources):
            wave = _VOICES[label](np.random.default_rng([list(_VOICES).index(label), source]))
            wave = np.pad(0.9 * wave / np.abs(wave).max(), RATE // 10)
            write_wav(folder / label / f"{label}{source:02}.wav", wave.astype(np.float32), RATE)


def _times(seconds: float) -> Wave:
    return np.arange(round(seconds * RATE)) / RATE


def _log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _harmonics(hertz: Wave, count: int, decay: float) -> Wave:
    phase = 2 * np.pi * np.cumsum(hertz) / RATE
    audible = range(1, min(count, int(RATE / 2 / hertz.max())) + 1)
    return np.asarray(sum(np.sin(n * phase) / n**decay for n in audible))


def _band_noise(size: int, centre: float, octaves: float, rng: Rng) -> Wave:
    distance = np.log2(np.maximum(np.fft.rfftfreq(size, 1 / RATE), 1) / centre) / octaves
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(size)) * np.exp(-(distance**2)), size)
    return np.asarray(noise / noise.std())


def _notes(rng: Rng, glide: float, harmonics: int, pitch: tuple[float, float]) -> Wave:
    """A run of notes, each of which slides by `glide` octaves."""
    t, period = _times(rng.uniform(0.7, 2.2)), rng.uniform(0.12, 0.35)
    within = t % period / (period * rng.uniform(0.6, 0.9))
    hertz = _log_uniform(rng, *pitch) * 2 ** (glide * (np.minimum(within, 1) - 0.5))
    return np.asarray(_harmonics(hertz, harmonics, 1.5) * np.clip(10 * np.minimum(within, 1 - within), 0, 1))


def _hits(rng: Rng, pitch: tuple[float, float], ring: tuple[float, float]) -> Wave:
    """A few blows on one object, whose modes die away."""
    t, lowest, decay = _times(0.6), _log_uniform(rng, *pitch), rng.uniform(*ring)
    modes = [ratio * lowest for ratio in (1, *rng.uniform(1.3, 3.2, 3)) if ratio * lowest < RATE / 2]
    blow = sum(rng.uniform(0.4, 1) * np.sin(2 * np.pi * hertz * t) for hertz in modes) * np.exp(-t / decay)
    blow += 0.5 * _band_noise(len(t), 2 * lowest, 1.5, rng) * np.exp(-t / 0.012)
    starts = (np.cumsum(rng.uniform(0.12, 0.26, rng.integers(3, 8))) * RATE).astype(int)
    wave = np.zeros(starts[-1] + len(t))
    for start in starts:
        wave[start : start + len(t)] += rng.uniform(0.6, 1) * blow
    return wave


def _steady(rng: Rng, tonal: float, centre: tuple[float, float]) -> Wave:
    """A drone and a hiss, `tonal` being the drone's share."""
    t = _times(rng.integers(3, 8) / 2)
    drone = _harmonics(_log_uniform(rng, 90, 260) * (1 + 0.01 * np.sin(rng.uniform(2, 9) * t)), 12, 0.7)
    hiss = _band_noise(len(t), _log_uniform(rng, *centre), rng.uniform(0.8, 1.6), rng)
    flutter = 1 + rng.uniform(0, 0.3) * np.sin(2 * np.pi * rng.uniform(2, 12) * t)
    return np.asarray((tonal * drone / drone.std() + (1 - tonal) * hiss) * flutter)


# Three pairs of classes. The ranges within a pair overlap, so no network gets them all right.
_VOICES: dict[str, Callable[[Rng], Wave]] = {
    "Alarm": lambda rng: _notes(rng, rng.normal(0, 0.1), 3, (600, 1900)),
    "Bird": lambda rng: _notes(rng, rng.choice([-1, 1]) * rng.uniform(0.2, 0.9), 3, (1700, 4200)),
    "Dishes": lambda rng: _hits(rng, (750, 3000), (0.03, 0.12)),
    "Knock": lambda rng: _hits(rng, (150, 900), (0.02, 0.07)),
    "Motor": lambda rng: _steady(rng, rng.uniform(0.15, 0.8), (500, 2500)),
    "Water": lambda rng: _steady(rng, rng.uniform(0, 0.3), (1100, 5000)),
}
