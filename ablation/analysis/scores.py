"""Scores stored frame scores against today's labels and post-processing, once."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile

from ablation.data.labels import Truth
from ablation.data.part import Part
from ablation.errors import AblationError
from ablation.files import digest, read_json, write_json
from ablation.runs.provenance import code_digest
from ablation.scoring.evaluate import Scores, evaluate
from ablation.scoring.frames import RawScores
from ablation.scoring.settings import Evaluation


def load_raw(path: Path) -> RawScores:
    try:
        return RawScores.load(path)
    except (BadZipFile, ValueError, EOFError):
        raise AblationError(f"{path} is damaged. Delete it; the next `ablation run` computes it again.") from None


@dataclass(frozen=True, eq=False)
class Scoring:
    """One network, or the mean of several, on one part."""

    files: tuple[Path, ...]
    part: Part
    evaluation: Evaluation
    cache: Path
    resamples: int = 0
    exact: bool = True

    @cached_property
    def key(self) -> str:
        files = [(path.parts[-4:], (stat := path.stat()).st_size, stat.st_mtime_ns) for path in self.files]
        how = self.evaluation.model_dump(mode="json"), self.resamples, self.exact, code_digest("scoring/")
        return digest([files, self.part.label_digest, how])

    @property
    def truth(self) -> Truth:
        truth = self.part.truth
        assert truth is not None, "validation and test clips have strong labels"
        return truth

    def raw(self) -> RawScores:
        members = list(map(load_raw, self.files))
        return RawScores.mean(members) if len(members) > 1 else members[0]

    def scores(self) -> Scores:
        path = self.cache / f"{self.key}.json"
        with suppress(FileNotFoundError, ValueError):
            return Scores.load(path)
        scores = evaluate(self.raw(), self.truth, self.evaluation, resamples=self.resamples, exact=self.exact)
        scores.save(path)
        return scores

    def refereed(self) -> tuple[str, ...]:
        """What psds_eval and sed_eval confirmed of these scores. A disagreement raises."""
        path = self.cache / f"{self.key}.refereed.json"
        if not path.exists():
            from ablation.scoring.referee import referee

            write_json(path, referee(self.raw(), self.truth, self.evaluation, self.scores()))
        return tuple(read_json(path))
