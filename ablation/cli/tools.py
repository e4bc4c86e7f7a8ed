"""The commands that take no study."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ablation.cli import tables
from ablation.cli.options import OUTPUTS, Json, Workdir
from ablation.cli.terminal import Terminal
from ablation.errors import InputError

if TYPE_CHECKING:
    from ablation.runs.workdir import Workdir as WorkFolder


def _work_folder(path: Path) -> "WorkFolder":
    from ablation.runs.workdir import Workdir as WorkFolder

    return WorkFolder(path.expanduser().resolve())


def score(
    predictions: Annotated[Path, Argument(help="An event table, a folder of them, or a folder of frame scores.")],
    truth: Annotated[Path, Option(metavar="TSV", help="The reference events.")],
    durations: Annotated[Path, Option(metavar="TSV", help="The length of each clip.")],
    as_json: Json = False,
) -> None:
    """Score any system's output."""
    from ablation.workflows import score

    (tables.print_json if as_json else tables.show_scores)(score.score(truth, durations, predictions))


def check(
    corpus: Annotated[Path, Argument(help="The corpus folder.")], as_json: Json = False, workdir: Workdir = OUTPUTS
) -> None:
    """Show what a corpus holds, and what is wrong with it."""
    from ablation.data.check import check_corpus

    with Terminal() as terminal:
        found = check_corpus(corpus, _work_folder(workdir).cache, terminal.progress)
    (tables.print_json if as_json else tables.show_check)(found)
    if found.problems:
        raise InputError("\n".join(found.problems))


def mix(
    soundbank: Annotated[Path, Argument(help="A folder with one folder of isolated sounds per class.")],
    out: Annotated[Path, Argument(help="The corpus to write.")],
    clips: Annotated[int, Option(min=1, metavar="N", help="Strong clips. The other parts follow.")] = 1000,
    seed: Annotated[int, Option(min=0, metavar="K", help="The same seed gives the same corpus.")] = 0,
    seconds: Annotated[float, Option(metavar="S", help="The length of a clip.")] = 10.0,
) -> None:
    """Mix isolated sounds into a corpus of soundscapes, in DESED's layout."""
    from ablation.data import mixer

    with Terminal() as terminal:
        for note in mixer.mix(soundbank, out, clips=clips, seed=seed, seconds=seconds, progress=terminal.progress):
            terminal.note(note)
    tables.say(f"Wrote the corpus {out}. Use it with --data, or DATA= for make.")


def ui(port: Annotated[int, Option(min=1, max=65535)] = 5000, workdir: Workdir = OUTPUTS) -> None:
    """Serve the MLflow UI on this machine's loopback address."""
    from ablation.tracking.ui import serve

    serve(_work_folder(workdir), port)


def sync(workdir: Workdir = OUTPUTS) -> None:
    """Mirror every study of the work folder to MLflow, also to a new store."""
    from ablation.tracking import mirror

    tables.say(f"MLflow is up to date. Runs: {mirror.sync(_work_folder(workdir))}.")


def clean(
    delete: Annotated[
        list[str] | None, Option(metavar="KIND", help="Delete one kind from the list. Repeatable.")
    ] = None,
    workdir: Workdir = OUTPUTS,
) -> None:
    """List the disk space that could be freed. Deletes only what --delete names."""
    from ablation.workflows import clean

    folder = _work_folder(workdir)
    if delete:
        tables.say(f"Freed {tables.size(clean.delete(folder, delete))}.")
    else:
        rows = ([item.kind, tables.size(item.size_bytes), item.what] for item in clean.removable(folder))
        tables.print_table(["Kind", "Size", "What it is"], rows, (0, 2))
        tables.say("Nothing was deleted. To free one kind: ablation clean --delete KIND")


def init(name: Annotated[str, Argument(help="The study's name, or the path of its file.")]) -> None:
    """Write a commented study file to start from."""
    from ablation.workflows.starter import write_starter

    path = write_starter(name)
    tables.say(f"Wrote {path}. Edit it, then: ablation run {shlex.quote(str(path))}")


def schema() -> None:
    """Print the JSON Schema of study files."""
    from ablation.workflows.schema import study_schema

    print(json.dumps(study_schema(), indent=1))
