"""From a study or an export, and audio, to events."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ablation.analysis.examples import listed
from ablation.data.audio import UnreadableAudioError, inspect_audio
from ablation.data.features import window_starts
from ablation.errors import InputError
from ablation.scoring.frames import FrameScores, detect, postprocess, thresholds_of
from ablation.study.files import find_study
from ablation.training.detector import Detector
from ablation.workflows.choice import Choice, Wish, choose
from ablation.workflows.export import MANIFEST, read_export
from ablation.workflows.ledger import introduce, refuse_other_studys_demo
from ablation.workflows.observer import Observer
from ablation.workflows.workspace import Request, Workspace


@dataclass(frozen=True)
class Prediction:
    clip: str
    path: Path
    seconds: float
    scores: FrameScores
    events: tuple[tuple[str, float, float], ...]
    """Class, onset and offset, in order of onset."""


def is_export(source: str | Path) -> bool:
    """A folder is taken for an export, unless it is none and a study shares its name."""
    folder = Path(source).expanduser()
    if not folder.is_dir():
        return False
    try:
        find_study(str(source))
    except InputError:
        return True
    return (folder / MANIFEST).exists()


def from_study(request: Request, wish: Wish) -> Choice:
    space = Workspace(request)
    refuse_other_studys_demo(space)
    introduce(space)
    choice = choose(space, wish)
    _tell(choice.detector, request.observer)
    return choice


def find_detector(request: Request, wish: Wish, *, trust_code: bool = False) -> Detector:
    if not is_export(request.study):
        return from_study(request, wish).detector
    detector = read_export(Path(request.study).expanduser(), trust_code=trust_code)
    options = {**vars(wish), "data": request.data, "profile": request.profile, "set": request.overrides or None}
    if given := [f"--{name}" for name, value in options.items() if value is not None]:
        raise InputError(f"{request.study} is an export, which holds one network. Leave out {', '.join(given)}.")
    _tell(detector, request.observer)
    return detector


def _tell(detector: Detector, observer: Observer) -> None:
    for note in detector.notes():
        observer.note(note)


def predictions(
    detector: Detector,
    recordings: Mapping[str, Path],
    fail: Callable[[InputError], None],
    observer: Observer,
    *,
    overlap: bool = True,
) -> Iterator[Prediction]:
    """One recording at a time. `fail` is told of each that cannot be read."""
    from ablation.training.listener import Listener

    listener, features = Listener(detector, overlap=overlap), detector.members[0].settings.features
    long = 0
    for done, (clip, path) in enumerate(recordings.items()):

        def advance(share: float, done: int = done) -> None:
            percent = int(100 * (done + share) / len(recordings))
            observer.progress("Predicting, in per cent", min(percent, 99), 100)

        try:
            recording = inspect_audio(path)  # damage near the end shows now, and not after an hour's inference
            seconds = recording.frames / recording.rate
            scores = listener.scores(path, seconds, advance)
        except UnreadableAudioError as error:
            fail(error)
            continue
        long += len(window_starts(recording.samples(features.sample_rate), features)) > 1
        yield _decoded(detector, clip, path, seconds, scores)
    observer.progress("Predicting, in per cent", 100, 100)
    if long and overlap:
        observer.note(
            f"Recordings longer than {features.clip_seconds:g} s went through overlapping windows: {long}. "
            "A report cuts its test clips into consecutive ones, as --no-overlap does."
        )


def reported_predictions(choice: Choice) -> Iterator[Prediction]:
    """Those behind the report's numbers, from the scores that the run stored for its test clips."""
    detector, test = choice.detector, choice.test.part
    if not all(path.exists() for path in choice.test.files):
        raise InputError("This network has not been scored on these test clips yet. Run `ablation report` first.")
    raw, labels = choice.test.raw(), np.arange(len(detector.classes))
    for index in sorted(range(len(test)), key=test.clips.__getitem__):
        own = np.array([index])
        scores = postprocess(raw.take(own, labels), test.durations[own], detector.classes, detector.decoding)
        yield _decoded(detector, test.clips[index], test.paths[index], float(test.durations[index]), scores)


def _decoded(detector: Detector, clip: str, path: Path, seconds: float, scores: FrameScores) -> Prediction:
    events = detect(scores, thresholds_of(detector.decoding, detector.classes))
    return Prediction(clip, path, seconds, scores, listed(events, detector.classes))
