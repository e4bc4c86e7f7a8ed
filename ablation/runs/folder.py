"""A run's folder: the one record from which reports, MLflow and new metrics are all rebuilt."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from ablation.errors import AblationError
from ablation.files import read_json, write_json
from ablation.runs.provenance import changed_files, changed_settings

FORMAT = 1
KEPT_EPOCHS = 3

NetworkName = Literal["student", "teacher"]
NETWORKS: tuple[NetworkName, ...] = ("student", "teacher")
State = Literal["pending", "running", "done", "failed", "diverged"]
History = Sequence[Mapping[str, float]]


@dataclass(frozen=True)
class Progress:
    """A worker's heartbeat."""

    step: int
    steps: int
    epoch: int
    """The number of finished epochs."""
    seconds: float
    """The training time so far, over all attempts."""
    updated: float
    host: str
    pid: int

    @property
    def seconds_left(self) -> float | None:
        return self.seconds / self.step * (self.steps - self.step) if self.step else None


@dataclass(frozen=True)
class Failure:
    cause: str
    diverged: bool = False
    """A loss that is not a number is a result of the seed: such a run is not tried again."""


@dataclass(frozen=True)
class Result:
    epochs: int
    best: Mapping[str, Sequence[int]]
    """Per network, its best epochs on the validation clips, the best first."""
    seconds: float
    finished: float
    waited: float = 0.0
    """The share of its last attempt in which other processes kept it from a core."""

    def epochs_of(self, network: NetworkName, checkpoint: str, top: int = 1) -> list[int]:
        return [self.epochs] if checkpoint == "last" else list(self.best[network][:top])


@dataclass(frozen=True)
class RunFolder:
    """Knows every file of a run. Only the holder of `lock()` writes to them."""

    path: Path

    @property
    def id(self) -> str:
        return self.path.name

    @property
    def log(self) -> Path:
        return self.path / "log.txt"

    @property
    def records(self) -> list[Path]:
        """The small, readable files that exist so far."""
        names = ("run.json", "attempts.json", "history.json", "result.json", "failure.json", "log.txt")
        return [self.path / name for name in names if (self.path / name).exists()]

    def checkpoint(self, step: int) -> Path:
        return self.path / "checkpoints" / f"{step:09d}.pt"

    def checkpoints(self) -> list[Path]:
        """The points from which training can resume, the newest first."""
        return sorted((self.path / "checkpoints").glob("[0-9]*.pt"), reverse=True)

    def weights(self, network: NetworkName, epoch: int) -> Path:
        return self.path / "networks" / f"{network}-{epoch}.pt"

    def all_weights(self) -> list[Path]:
        return sorted((self.path / "networks").glob("*.pt"))

    def scores(self, audio_digest: str, network: NetworkName, epoch: int) -> Path:
        """Raw scores are filed under the audio that they are of, so that corrected labels need no inference."""
        return self.path / "scores" / audio_digest / f"{network}-{epoch}.npz"

    def lock(self) -> FileLock:
        """The lock lies beside the folder, which can therefore be moved while it is held."""
        return FileLock(self.path.parent / ".locks" / self.id, thread_local=False)

    def is_locked(self) -> bool:
        lock = self.lock()
        if not Path(lock.lock_file).exists():
            return False
        try:
            with lock.acquire(timeout=0):
                return False
        except Timeout:
            return True

    def state(self) -> State:
        if (self.path / "result.json").exists():
            return "done"
        failure = self.failure()
        if failure and failure.diverged:
            return "diverged"
        if self.is_locked():
            return "running"
        return "failed" if failure else "pending"

    def description(self) -> dict[str, Any] | None:
        """Format, identity, resolved settings, classes, the user's sources, and a token unique to this training."""
        description: dict[str, Any] | None = self._read("run.json")
        if description and description["format"] > FORMAT:
            raise AblationError(f"{self.path} was written by a newer release of ablation. Upgrade to open it.")
        return description

    def attempts(self) -> list[dict[str, Any]]:
        """The provenance of each start of the training."""
        return self._read("attempts.json") or []

    def changed_code(self, settings: Mapping[str, Any]) -> set[str]:
        """What of ours has changed since it trained this run, in words. `settings` are the run's as of today."""
        then = (self.description() or {}).get("settings", {})
        defaults = {f"the default of {key}" for key in changed_settings(then, dict(settings))}
        return defaults | {f"ablation/{name}" for name in changed_files(self.attempts())}

    def history(self) -> History:
        return self._read("history.json") or []

    def progress(self) -> Progress | None:
        try:
            return Progress(**read_json(self.path / "progress.json"))
        except (FileNotFoundError, ValueError):  # a heartbeat does not wait for the disk, so a crash may empty it
            return None

    def failure(self) -> Failure | None:
        return Failure(**fields) if (fields := self._read("failure.json")) else None

    def result(self) -> Result | None:
        return Result(**fields) if (fields := self._read("result.json")) else None

    def warnings(self) -> list[str]:
        """What went wrong and was put right."""
        return self._read("warnings.json") or []

    def add_warning(self, warning: str) -> None:
        write_json(self.path / "warnings.json", [*self.warnings(), warning])

    def write_description(self, description: Mapping[str, Any]) -> None:
        write_json(self.path / "run.json", {"format": FORMAT, "created": time.time(), **description})

    def add_attempt(self, attempt: Mapping[str, Any]) -> None:
        write_json(self.path / "attempts.json", [*self.attempts(), attempt])

    def write_history(self, history: History) -> None:
        write_json(self.path / "history.json", history)

    def write_progress(self, progress: Progress) -> None:
        write_json(self.path / "progress.json", asdict(progress), durable=False)

    def write_failure(self, failure: Failure) -> None:
        write_json(self.path / "failure.json", asdict(failure))

    def clear_failure(self) -> None:
        (self.path / "failure.json").unlink(missing_ok=True)

    def write_result(self, result: Result) -> None:
        write_json(self.path / "result.json", asdict(result))

    def _read(self, name: str) -> Any:
        try:
            return read_json(self.path / name)
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise AblationError(
                f"{self.path / name} is damaged ({error}). Restore it, or move the run's folder away to train it again."
            ) from None
