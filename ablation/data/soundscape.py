"""One mixed clip: excerpts of isolated sounds over a background, labelled where they are audible."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.fft import irfft, next_fast_len

from ablation.data.audio import Samples
from ablation.data.soundbank import MIN_EVENT_SECONDS, RATE, Sound, Span, merged

SECONDS_PER_SOUND = 6.0
"""A clip has one sound, and on average one more for each stretch of this length."""
EXCERPT_SECONDS = (1.5, 5.0)
SPEED = (0.9, 1.1)
CLIP_SNR_DB = (12.0, 26.0)
SOUND_GAIN_DB = 4.0
PEAK_DB = (-20.0, -1.0)
_FADE = RATE // 100

Sources = Sequence[Sequence[Sound]]
"""One class's sounds, by source."""


@dataclass(frozen=True)
class Soundscape:
    samples: Samples
    events: list[tuple[float, float, int]]
    """Onset, offset and class."""
    sounds: list[str]


def compose(classes: Sequence[Sources], first: int | None, seconds: float, rng: np.random.Generator) -> Soundscape:
    """A clip with a sound of class `first` and some others, or with only a background."""
    samples = background(round(seconds * RATE), rng)
    labels = []
    if first is not None:
        most = int(np.ceil(3 * seconds / 10))
        labels = [first, *rng.integers(len(classes), size=min(rng.poisson(seconds / SECONDS_PER_SOUND), most)).tolist()]
    snr_db = rng.uniform(*CLIP_SNR_DB)
    spans: dict[int, list[Span]] = {}
    names = []
    for label in labels:
        # Sources are drawn evenly, so that one with many takes does not dominate its class.
        takes = classes[label][int(rng.integers(len(classes[label])))]
        sound = takes[int(rng.integers(len(takes)))]
        piece, audible = excerpt(sound, min(rng.uniform(*EXCERPT_SECONDS), rng.uniform(0.6, 1.0) * seconds), rng)
        # The quieter of two places: sounds still overlap often, but fewer are labelled and drowned.
        places = rng.integers(len(samples) - len(piece) + 1, size=2).tolist()
        start = min(places, key=lambda place: np.square(samples[place : place + len(piece) : 8]).sum())
        samples[start : start + len(piece)] += piece * 10 ** ((snr_db + rng.uniform(-1, 1) * SOUND_GAIN_DB) / 20)
        spans.setdefault(label, []).extend((on + start / RATE, off + start / RATE) for on, off in audible)
        names.append(sound.name)
    samples *= 10 ** (rng.uniform(*PEAK_DB) / 20) / np.abs(samples).max()
    end = len(samples) / RATE
    events = [(round(on, 3), min(round(off, 3), end), label) for label in spans for on, off in merged(spans[label])]
    return Soundscape(samples, sorted(events), names)


def excerpt(sound: Sound, seconds: float, rng: np.random.Generator) -> tuple[Samples, list[Span]]:
    """At most `seconds` of a sound, a little faster or slower and brighter or duller, with its audible spans.

    It has unit power within the spans and is silent outside them, so nothing is heard that is not labelled.
    """
    speed = rng.uniform(*SPEED)
    length = seconds * speed
    start = rng.uniform(sound.spans[0][0], max(sound.spans[0][0], sound.spans[-1][1] - length))
    onset, offset = next(span for span in sound.spans if span[1] > start)
    if offset - onset <= length or not onset < start < offset - MIN_EVENT_SECONDS * speed:
        start = onset  # A sound that fits keeps its attack.
    spans = []
    for onset, offset in sound.spans:
        first, last = (max(onset, start) - start) / speed, (min(offset, start + length) - start) / speed
        if offset > start and first + MIN_EVENT_SECONDS <= seconds:
            spans.append((first, max(last, first + MIN_EVENT_SECONDS)))
    spans = merged(spans)

    times = start * RATE + np.arange(int(spans[-1][1] * RATE)) * speed
    before = times.astype(np.int64)
    source = np.pad(sound.samples, (0, max(0, before[-1] + 2 - len(sound.samples))))
    piece = source[before] + (source[before + 1] - source[before]) * (times - before).astype(np.float32)
    piece[1:] += rng.uniform(-0.4, 0.4) * piece[:-1]
    gate = np.zeros(len(piece), np.float32)
    for onset, offset in spans:
        inside = gate[int(onset * RATE) : int(offset * RATE)]
        inside[:] = 1
        inside[: _FADE // 5] = np.linspace(0, 1, _FADE // 5)
        inside[-_FADE:] = np.linspace(1, 0, _FADE)
    piece *= gate
    return piece / np.float32(np.sqrt(np.square(piece).sum(dtype=np.float64) / gate.sum()) or 1), spans


def background(size: int, rng: np.random.Generator) -> Samples:
    """Noise of unit power with a random colour, resonances and slow swell, and at times a mains hum."""
    bins = next_fast_len(size, real=True) // 2 + 2
    hertz = np.linspace(0, RATE / 2, bins, dtype=np.float32)
    knots = np.geomspace(30, RATE / 2, 12)
    level_db = rng.uniform(-7, -2) * np.log2(knots / knots[0]) + rng.normal(0, 2.5, len(knots))
    shape = np.interp(hertz, [0, *knots], [0, *10 ** (level_db / 20)]).astype(np.float32)
    if rng.random() < 0.25:
        harmonics = hertz.searchsorted(rng.choice([50, 60]) * np.arange(1, 8))
        shape[harmonics] *= rng.uniform(2, 20, len(harmonics))
    noise: Samples = irfft(rng.standard_normal(2 * bins, np.float32).view(np.complex64) * shape, 2 * bins - 4)
    noise = np.resize(noise, size)
    swell = 10 ** (rng.normal(0, rng.uniform(0, 1.5), size // (2 * RATE) + 2) / 20)
    noise *= np.interp(np.arange(size), np.linspace(0, size, len(swell)), swell)
    noise /= noise.std()
    return noise
