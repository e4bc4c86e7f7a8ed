"""Half-overlapping windows over a long recording, of which each gives its middle."""

from dataclasses import dataclass, replace

import numpy as np

from ablation.data.settings import Features
from ablation.scoring.frames import RawScores
from ablation.scoring.settings import Decoding


@dataclass(frozen=True)
class Overlap:
    features: Features
    frame_samples: int
    output_frames: int

    @property
    def _heard_frames(self) -> int:
        """Padded convolutions can give a window more frames than it has audio for, and unpadded ones fewer."""
        return min(self.output_frames, self.features.samples // self.frame_samples)

    @property
    def _step(self) -> int:
        return max(1, self._heard_frames // 2)

    @property
    def stride(self) -> int:
        """In samples: whole output frames, so that those of all windows lie on one grid."""
        return self._step * self.frame_samples

    def joined(self, raw: RawScores, decoding: Decoding) -> RawScores:
        """One recording's windows as a single long one, each masked by its own clip scores beforehand."""
        windows, frames, classes = raw.frame_WTK.shape
        margin = max(0, self._heard_frames - self._step) // 2
        frame_F = np.arange((windows - 1) * self._step + frames)
        window_F = np.clip((frame_F - margin) // self._step, 0, windows - 1)
        within_F = frame_F - window_F * self._step
        score_FK = np.stack([raw.masked(label, decoding)[window_F, within_F] for label in range(classes)], axis=1)
        return replace(
            raw,
            frame_WTK=score_FK[None],
            clip_WK=raw.clip_scores(),
            window_clip=raw.window_clip[:1],
            window_start=raw.window_start[:1],
        )
