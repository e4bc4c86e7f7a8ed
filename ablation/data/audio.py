"""Audio files of any format, rate and channel count, as mono samples."""

import hashlib
import math
import os
import re
import wave
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from numpy.typing import NDArray

from ablation.data.tables import MAX_CLIP_SECONDS
from ablation.errors import InputError

AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".mp3")
MAX_SAMPLE_RATE = 768_000
Samples = NDArray[np.float32]

_READ_FRAMES = 1 << 19
_FILTER_ZERO_CROSSINGS = 16
# A program that writes to a pipe cannot go back to the header, and leaves a size from here up in it.
_UNKNOWN_DATA_BYTES = 0x7FFF0000
# Encoders differ by up to two MP3 frames in how they count their own delay.
_MP3_SLACK_FRAMES = 2304


class UnreadableAudioError(InputError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: cannot use this audio: {cause}. Replace it with a whole WAV, FLAC, Ogg or MP3 file.")
        self.cause = cause


class Recording(NamedTuple):
    """What a file holds. The digest is of the decoded sound, so tags and lossless formats do not change it."""

    digest: str
    frames: int
    rate: int

    def samples(self, sample_rate: int) -> int:
        return -(-self.frames * sample_rate // self.rate)


def inspect_audio(path: Path) -> Recording:
    """Decode the whole file, so that damage anywhere in it shows now."""
    decoder = _Decoder(path)
    with decoder:
        for _ in decoder.mono_blocks():
            pass
    return decoder.recording()


def read_audio(path: Path, sample_rate: int) -> Samples:
    return np.concatenate(list(stream_audio(path, sample_rate, 60.0)))


def stream_audio(
    path: Path, sample_rate: int, block_seconds: float, *, expected: Recording | None = None
) -> Iterator[Samples]:
    """The samples of `read_audio` in blocks of `block_seconds`, the last one shorter, in bounded memory."""
    size = max(1, round(block_seconds * sample_rate))
    with _Decoder(path) as decoder:
        rest = np.empty(0, np.float32)
        for block in _resample(decoder.mono_blocks(), decoder.samplerate, sample_rate):
            rest = np.concatenate([rest, block]) if len(rest) else block
            while len(rest) >= size:
                yield rest[:size]
                rest = rest[size:]
        if expected and decoder.recording() != expected:
            raise InputError(f"{path}: the file changed while the corpus was being read. Run the command again.")
        if len(rest):
            yield rest


def write_wav(path: Path, samples: Samples, sample_rate: int) -> None:
    """16-bit, through a Python file so that a full disk is an ordinary OSError."""
    with path.open("wb") as file, wave.open(file, "wb") as out:
        out.setparams((1, 2, sample_rate, len(samples), "NONE", ""))
        out.writeframes(np.rint(samples * 32767).astype(np.int16).tobytes())


class _Decoder(soundfile.SoundFile):  # type: ignore[misc]
    """Reads a file once from start to end, and checks that it is whole."""

    def __init__(self, path: Path) -> None:
        try:
            super().__init__(os.fsencode(path))
        except (soundfile.LibsndfileError, TypeError):
            cause = "it is not audio in a known format" if os.access(path, os.R_OK) else "it is missing or not readable"
            raise UnreadableAudioError(path, cause) from None
        self._path = path
        self._content = hashlib.sha256(str(self.samplerate).encode())
        self._decoded = 0

    def seekable(self) -> bool:
        # soundfile seeks after every read of a seekable file, which garbles the next frames of an MP3.
        return False

    def recording(self) -> Recording:
        return Recording(self._content.hexdigest()[:32], self._decoded, self.samplerate)

    def mono_blocks(self) -> Iterator[Samples]:
        if self.samplerate > MAX_SAMPLE_RATE:
            raise UnreadableAudioError(self._path, f"its sample rate is above the limit of {MAX_SAMPLE_RATE} Hz")
        if self._cut_short():
            raise UnreadableAudioError(self._path, "the file is truncated")
        if self.frames > MAX_CLIP_SECONDS * self.samplerate:
            raise UnreadableAudioError(self._path, f"it is longer than the limit of {MAX_CLIP_SECONDS // 3600} hours")
        while len(block_SC := self._next_block()):
            block = reduce(np.add, block_SC.T) / np.float32(self.channels)
            if not np.isfinite(block).all():
                raise UnreadableAudioError(self._path, "some samples are not finite numbers")
            self._content.update(block.data)
            self._decoded += len(block)
            yield block
        if self.format == "MP3" and not _has_length_header(self._path):
            self._check_guessed_length()
        elif self._decoded < self.frames - (_MP3_SLACK_FRAMES if self.format == "MP3" else 0):
            raise UnreadableAudioError(self._path, "the file is truncated")
        if not self._decoded:
            raise UnreadableAudioError(self._path, "it holds no samples")

    def _next_block(self) -> Samples:
        frames = min(_READ_FRAMES, self.frames - self._decoded)
        try:
            block_SC: Samples = self.read(frames, dtype="float32", always_2d=True)
        except soundfile.LibsndfileError:
            raise UnreadableAudioError(self._path, "the file is truncated or damaged") from None
        return block_SC

    def _check_guessed_length(self) -> None:
        """libsndfile guesses the length from the first frame's bit rate, and stops there even if audio follows."""
        if self._decoded < self.frames:
            return
        with self._path.open("rb") as file, soundfile.SoundFile(file) as again:
            again.seek(self.frames - 1)
            again.read(1)
            if file.tell() < 0.98 * self._path.stat().st_size - 4096:
                raise UnreadableAudioError(self._path, "its bit rate varies, and no header gives its length")

    def _cut_short(self) -> bool:
        """libsndfile opens a truncated WAV or Ogg as if it were a short one, and says so only in its log."""
        log = self.extra_info
        if sizes := re.search(r"^data\s*: (\d+) \(should be (\d+)\)", log, re.MULTILINE):
            return int(sizes[2]) < int(sizes[1]) < _UNKNOWN_DATA_BYTES
        return self.format == "OGG" and (self.frames == 2**63 - 1 or bool(re.search("lacks an end-of|Junk after", log)))


def _has_length_header(mp3: Path) -> bool:
    with mp3.open("rb") as file:
        tag = file.read(10)
        file.seek(10 + reduce(lambda size, byte: size << 7 | byte, tag[6:], 0) if tag.startswith(b"ID3") else 0)
        return bool(re.search(b"Xing|Info", file.read(64)))


def _resample(blocks: Iterable[Samples], source: int, target: int) -> Iterator[Samples]:
    """Polyphase resampling whose result does not depend on where the blocks are cut."""
    if source == target:
        yield from blocks
        return
    from scipy.signal import resample_poly

    up, down = target // math.gcd(source, target), source // math.gcd(source, target)
    taps = _low_pass(max(up, down))
    # Input and output samples coincide every `down` inputs, so cuts and context are multiples of that.
    context = math.ceil((len(taps) // 2 / up + 1) / down) * down
    held = np.zeros(context, np.float32)
    skip = context * up // down
    for block in blocks:
        held = np.concatenate([held, block])
        ready = (len(held) - 2 * context) // down * down
        if ready > 0:
            yield resample_poly(held, up, down, window=taps)[skip : skip + ready * up // down]
            held = held[ready:]
    yield resample_poly(held, up, down, window=taps)[skip:]


@cache
def _low_pass(factor: int) -> Samples:
    from scipy.signal import firwin

    return np.asarray(firwin(2 * _FILTER_ZERO_CROSSINGS * factor + 1, 1 / factor, window=("kaiser", 8.0)), np.float32)
