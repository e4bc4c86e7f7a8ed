"""A study on a corpus in a work folder: what every command that names a study starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ablation.data.corpus import DESED_CLASSES, Corpus, open_corpus
from ablation.data.demo import demo_corpus
from ablation.data.selection import Selection, select, with_common_test
from ablation.data.settings import DataSettings
from ablation.errors import InputError
from ablation.files import digest
from ablation.runs.workdir import Workdir
from ablation.scheduling.settings import Resources
from ablation.study.changes import validated
from ablation.study.costs import VariantCost, cost_of
from ablation.study.plan import Plan, plan_study, sources_of
from ablation.study.study import Outline, Study, Variant, resolve_study
from ablation.workflows.observer import Observer


@dataclass(frozen=True)
class Request:
    """A study, with the options that all commands share."""

    study: str | Path
    data: str | Path | None = None
    profile: str | None = None
    workdir: str | Path = "outputs"
    overrides: Sequence[str] = ()
    observer: Observer = field(default_factory=Observer)


class Workspace:
    """Opening it checks the study and the corpus's layout, and writes nothing."""

    def __init__(self, request: Request, *, needs_corpus: bool = True) -> None:
        self.request, self.observer = request, request.observer
        self.workdir = Workdir(Path(request.workdir).expanduser().resolve())
        if self.workdir.root.is_file():
            raise InputError(f"--workdir {request.workdir}: this is a file, and not a folder.")
        outline = Outline.read(request.study, request.overrides)
        self.resources = validated(Resources, *outline.section("resources"))

        named = _corpus_path(request, outline)
        self._named = None if named is None else open_corpus(named)
        profile = request.profile or ("demo" if named is None and needs_corpus else "paper")
        if named is None and needs_corpus and profile == "paper":
            raise InputError("The paper profile needs a corpus. Give one with --data DIR (DATA=DIR for make).")
        synthesised = profile != "paper" if self._named is None else self._named.synthetic_demo
        self.study: Study = resolve_study(outline, profile, synthesised)
        self.has_corpus = named is not None or synthesised
        for variant in self.study.variants:  # a misspelt module is refused before a corpus is read or made
            sources_of(variant, self.study)
        self._selections: dict[DataSettings, Selection] = {}

    @cached_property
    def key(self) -> str:
        """Names this study among those of the work folder."""
        return digest([self.study.name, str(self.study.outline.path.resolve())])

    @cached_property
    def corpus(self) -> Corpus:
        if self._named:
            return self._named
        progress = self.observer.progress
        return open_corpus(demo_corpus(self.workdir.demo, "tiny" if self.study.profile == "tiny" else "demo", progress))

    def select(self, clips: DataSettings) -> Selection:
        if not self._selections:  # the study's own choices come first, and share their test clips
            own = list(dict.fromkeys(variant.settings.clips for variant in self.study.variants))
            self._selections = dict(zip(own, with_common_test(list(map(self._select, own))), strict=True))
        if clips not in self._selections:
            self._selections[clips] = self._select(clips)
        return self._selections[clips]

    def _select(self, clips: DataSettings) -> Selection:
        test = self.study.spec.test
        if test and test not in self.corpus.tests:
            beside = self.study.outline.folder_of("test") / Path(test).expanduser()
            test = str(beside) if beside.exists() else test
        return select(self.corpus, clips, self.workdir.cache, test, self.observer.progress)

    @cached_property
    def plan(self) -> Plan:
        return plan_study(self.study, self.select, self.workdir)

    def classes(self, variant: Variant) -> int:
        if self.has_corpus:
            return len(self.select(variant.settings.clips).classes)
        return len(variant.settings.clips.classes or DESED_CLASSES)

    def cost(self, variant: Variant) -> VariantCost:
        cache = self.workdir.cache / "costs" if self.has_corpus else None
        return cost_of(variant, self.classes(variant), sources_of(variant, self.study), cache)

    def costs(self) -> dict[str, VariantCost]:
        """Builds every variant, so that whatever cannot work is refused here and not in a queue."""
        return {variant.name: self.cost(variant) for variant in self.study.variants}


def _corpus_path(request: Request, outline: Outline) -> Path | None:
    if request.data is not None:
        if not str(request.data).strip():
            raise InputError("--data (DATA for make) is empty. Name a corpus folder, or leave it out for the demo.")
        return Path(request.data).expanduser()
    if outline.spec.data is None:
        return None
    path = outline.folder_of("data") / Path(outline.spec.data).expanduser()
    if not path.exists():
        raise InputError(f"{outline.where('data')}: there is no corpus at {path}.")
    return path
