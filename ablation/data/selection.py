"""The clips that a run trains, validates and is tested on, with everything that was left out accounted for."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ablation.data.corpus import DESED_LAYOUT, OWN_PARTS, Corpus, Location, open_corpus
from ablation.data.overlap import Taken
from ablation.data.parallel import Progress
from ablation.data.part import Part, no_clips
from ablation.data.settings import DataSettings
from ablation.data.survey import Survey, some, survey
from ablation.data.tables import MAX_CLASSES, class_line, read_strong, spelling_key
from ablation.errors import InputError, suggest
from ablation.files import digest

PARTS = ("strong", "weak", "unlabelled", "validation", "weak_validation", "test")
TEST_SHARE = 0.2
"""Of the strong clips, where a corpus has no test part. No setting moves it, so all variants share their test."""


@dataclass(frozen=True, eq=False)
class Selection:
    classes: tuple[str, ...]
    strong: Part
    weak: Part
    unlabelled: Part
    validation: Part
    weak_validation: Part
    test: Part
    notes: tuple[str, ...]
    dropped: dict[str, int]
    """By part of the corpus, the clips left out because another part has them too."""

    @property
    def parts(self) -> dict[str, Part]:
        return {name: getattr(self, name) for name in PARTS}

    @cached_property
    def training_digest(self) -> str:
        """Names all that the data contributes to a run's weights, and nothing else."""
        return digest({name: [p.audio_digest, p.label_digest] for name, p in self.parts.items() if name != "test"})


def select(
    corpus: Corpus, settings: DataSettings, cache: Path, test: str | None = None, progress: Progress | None = None
) -> Selection:
    """Check the corpus and choose its clips. `test` is another of its test parts, or the path of another corpus."""
    for name in ("strong", "real_strong") if settings.real_strong else ("strong",):
        if name not in corpus.parts:
            raise InputError(
                f"{corpus.root}: the corpus has no {name} part. DESED's layout has its audio in "
                f"audio/{DESED_LAYOUT[name][0]}; a corpus.yaml names it under `{name}`."
            )
    other_test = _find_test(corpus, test)
    split = _Split(cache, progress)
    for name in OWN_PARTS:
        if name in corpus.parts and (name != "real_strong" or settings.real_strong):
            split.add(name, corpus, name)
    if other_test:
        split.add("other_test", *other_test)
    classes = _classes(corpus, split.surveys, settings)
    split.keep_classes(classes, chosen=settings.classes is not None)
    split.apart(settings)

    parts = split.parts
    if settings.real_strong:
        parts["strong"] = parts["strong"].pooled(parts["real_strong"])
    if other_test:
        parts["test"] = parts["other_test"]
    for name in ("strong", "validation", "test"):
        if not parts[name].events:
            raise InputError(
                f"{corpus.root}: the {name} clips in use hold no event of the classes {some(classes)}. "
                "Check their labels, or add clips."
            )
    chosen = {
        name: parts[name].in_content_order() if name in parts else no_clips(classes, tagged=name != "unlabelled")
        for name in PARTS
    }
    return Selection(classes, **chosen, notes=tuple(split.notes), dropped=split.dropped)


def with_common_test(selections: Sequence[Selection]) -> list[Selection]:
    """The selections of a study's variants, scored on the clips that none of them trained on.

    Only another test set can differ between them, when some use the real strong clips and others do not.
    """
    common = set.intersection(*(set(selection.test.contents) for selection in selections))
    aligned = []
    for selection in selections:
        test = selection.test.take([content in common for content in selection.test.contents])
        if lost := len(selection.test) - len(test):
            note = f"test: clips that another variant trains on are left out: {lost}."
            selection = replace(selection, test=test, notes=(*selection.notes, note))
        aligned.append(selection)
    return aligned


def _find_test(corpus: Corpus, test: str | None) -> tuple[Corpus, str] | None:
    if test is None or test == "test":
        return None
    if test in corpus.tests:
        return corpus, test
    if not Path(test).expanduser().exists():
        choices = suggest(test, corpus.tests) if corpus.tests else ""
        raise InputError(f'"{test}" is neither a test part of {corpus.root} nor the path of a corpus. {choices}')
    other = open_corpus(Path(test))
    if not other.tests:
        raise InputError(f"{other.root}: this corpus has no test part. Name one under `test` in a corpus.yaml.")
    return other, other.tests[0]


def _classes(corpus: Corpus, surveys: dict[str, Survey], settings: DataSettings) -> tuple[str, ...]:
    tables = {name: (found.location.labels, found.listing.classes) for name, found in surveys.items()}
    real = corpus.parts.get("real_strong")
    if real and real.labels and real.labels.exists() and "real_strong" not in tables:
        # Variants with and without these clips are compared, so both must be scored on the same classes.
        tables["real_strong"] = real.labels, read_strong(real.labels)[1]
    spelt: dict[str, tuple[str, Path | None]] = {}
    for table, names in tables.values():
        for name in names:
            other, where = spelt.setdefault(spelling_key(name), (name, table))
            if table and other != name:
                raise InputError(
                    f'{class_line(table, name)}: class "{name}" is "{other}" in {where}. Spell it one way.'
                )

    known = sorted({name for part in ("strong", "real_strong", "weak") if part in tables for name in tables[part][1]})
    for name in settings.classes or ():
        if name not in known:
            raise InputError(f'clips.classes: no training label of {corpus.root} is "{name}". {suggest(name, known)}')
    classes = tuple(known if settings.classes is None else sorted(set(settings.classes)))
    if not 0 < len(classes) <= MAX_CLASSES:
        raise InputError(f"{corpus.root}: there are {len(classes)} classes to detect. Give 1 to {MAX_CLASSES}.")
    return classes


class _Split:
    """The parts on their way from the corpus to a selection."""

    def __init__(self, cache: Path, progress: Progress | None) -> None:
        self.cache, self.progress = cache, progress
        self.surveys: dict[str, Survey] = {}
        self.parts: dict[str, Part] = {}
        self.locations: dict[str, Location] = {}
        self.notes: list[str] = []
        self.dropped: dict[str, int] = {}

    def add(self, role: str, corpus: Corpus, name: str) -> None:
        found = self.surveys[role] = survey(corpus, name, self.cache, self.progress)
        if found.problem:
            raise InputError(found.problem)
        self.parts[role], self.locations[role] = found.usable, found.location
        self.notes += found.notes

    def keep_classes(self, classes: tuple[str, ...], *, chosen: bool) -> None:
        for role, part in self.parts.items():
            if others := sorted(set(part.classes) - set(classes)):
                why = "that clips.classes leaves out" if chosen else "that no training label has"
                self.notes.append(f"{self.locations[role].name}: classes {why} are ignored: {some(others)}.")
            self.parts[role] = part.with_classes(classes)

    def apart(self, settings: DataSettings) -> None:
        """Make test, validation and training clips disjoint, in that order of precedence."""
        training = ("strong", "real_strong", "weak", "unlabelled")
        if "test" in self.parts:
            # By the listing, so that a test clip which is downloaded later changes no training.
            tested = Taken()
            tested.add(self.surveys["test"].listing, self.locations["test"])
        else:
            self._hold_out("strong", "test", TEST_SHARE, "test")
            tested = self._taken(["test"])
        self._drop([*training, "validation"], tested, "are also test clips")

        seed = str(settings.split_seed)
        if not self.parts.get("validation"):
            self._hold_out("strong", "validation", settings.validation_share, seed)
        if len(set(self.parts["weak"].contents) if "weak" in self.parts else ()) > 1:
            self._hold_out("weak", "weak_validation", settings.validation_share, seed)
        validation = ("validation", "weak_validation")
        self._drop(training, self._taken(validation), "are also validation clips")
        if "other_test" in self.parts:
            self._drop(["other_test"], self._taken(training + validation), "are also training or validation clips")

    def _taken(self, roles: Iterable[str]) -> Taken:
        taken = Taken()
        for role in self.parts.keys() & roles:
            taken.add(self.parts[role], self.locations[role])
        return taken

    def _drop(self, roles: Iterable[str], taken: Taken, why: str) -> None:
        for role in [role for role in roles if role in self.parts]:
            part, location = self.parts[role], self.locations[role]
            shared = taken.holds(part, location)
            if not shared.any():
                continue
            if shared.all() and role != "validation":
                raise InputError(f"{location.folders[0]}: all {location.name} clips {why}. Keep the parts apart.")
            names = [part.clips[row] for row in np.flatnonzero(shared)]
            self.notes.append(f"{location.name}: clips that {why} are left out: {some(names)}.")
            self.dropped[location.name] = self.dropped.get(location.name, 0) + len(names)
            self.parts[role] = part.take(~shared)

    def _hold_out(self, source: str, role: str, share: float, seed: str) -> None:
        """Draw by content, so that names have no say and copies of a clip stay on one side."""
        part, location = self.parts[source], self.locations[source]
        drawn = sorted(set(part.contents), key=lambda content: hashlib.sha256(f"{seed} {content}".encode()).digest())
        if len(drawn) < 2:
            raise InputError(f"{location.folders[0]}: too few {source} clips to hold {role} clips out. Add clips.")
        held = set(drawn[: min(max(round(share * len(drawn)), 1), len(drawn) - 1)])
        mask = np.array([content in held for content in part.contents])
        self.parts[source] = part.take(~mask)
        self.parts[role], self.locations[role] = replace(part.take(mask), listed=int(mask.sum())), location
        if source == "strong":
            self.notes.append(f"{role}: the corpus has none, so {mask.sum()} of {len(part)} strong clips serve as it.")
