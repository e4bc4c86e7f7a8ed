"""Clips that two parts share: the same audio, or the same stretch of a YouTube video."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ablation.data.corpus import Location
from ablation.data.part import Part

_AUDIOSET_NAME = re.compile(r"(?:.*/)?Y([\w-]{11})_(\d+(?:\.\d+)?)_(\d+(?:\.\d+)?)(?:\.[A-Za-z]\w+)?")
# DESED's public evaluation set drops the Y. Elsewhere that form is too like any other numbered name.
_PUBLIC_NAME = re.compile(_AUDIOSET_NAME.pattern.replace("Y", "Y?"))


@dataclass
class Taken:
    """Audio that one side of a split has, and the other must not."""

    contents: set[str] = field(default_factory=set)
    videos: dict[str, list[tuple[float, float]]] = field(default_factory=dict)

    def add(self, part: Part, location: Location) -> None:
        self.contents.update(filter(None, part.contents))
        for name in _youtube_names(part, location):
            if name:
                self.videos.setdefault(name[1], []).append((float(name[2]), float(name[3])))

    def holds(self, part: Part, location: Location) -> NDArray[np.bool_]:
        shared = np.fromiter(map(self.contents.__contains__, part.contents), bool, len(part))
        for row, name in enumerate(_youtube_names(part, location) if self.videos else ()):
            if name and (spans := self.videos.get(name[1])):
                shared[row] |= any(start < float(name[3]) and float(name[2]) < end for start, end in spans)
        return shared


def _youtube_names(part: Part, location: Location) -> Iterable[re.Match[str] | None]:
    pattern = _PUBLIC_NAME if location.name == "public" else _AUDIOSET_NAME
    return () if location.synthetic else map(pattern.fullmatch, part.clips)
