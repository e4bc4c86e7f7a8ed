"""The commands that put a trained network to use."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ablation.cli import tables
from ablation.cli.options import OUTPUTS, Data, Overrides, Profile, Study, Workdir
from ablation.cli.studies import requested
from ablation.errors import InputError

if TYPE_CHECKING:
    from ablation.workflows.choice import Wish
    from ablation.workflows.prediction_files import Destination, Written
    from ablation.workflows.workspace import Request

Variant = Annotated[str | None, Option(metavar="NAME", help="A variant or an ensemble; the baseline by default.")]
Seed = Annotated[int | None, Option(metavar="K", help="By default the best on the validation clips.")]
Network = Annotated[str | None, Option(metavar="student|teacher", help="By default the better on validation clips.")]


def predict(
    source: Annotated[str, Argument(metavar="STUDY_OR_EXPORT", help="A study, or a folder from `ablation export`.")],
    audio: Annotated[list[Path] | None, Argument(help="Audio files, and folders of them.")] = None,
    out: Annotated[Path, Option(metavar="TSV", help="The event table.")] = Path("events.tsv"),
    scores: Annotated[Path | None, Option(metavar="DIR", help="A new folder for frame scores, as PSDS needs.")] = None,
    pictures: Annotated[Path | None, Option(metavar="DIR", help="A new folder for a picture per recording.")] = None,
    variant: Variant = None,
    seed: Seed = None,
    network: Network = None,
    overlap: Annotated[bool, Option(help="Overlap the windows of long recordings. A report does not.")] = True,
    as_reported: Annotated[
        bool, Option("--as-reported", help="In place of AUDIO: the report's test predictions, with their labels.")
    ] = False,
    trust_code: Annotated[bool, Option("--trust-code", help="Run the Python modules that an export carries.")] = False,
    data: Data = None,
    profile: Profile = None,
    workdir: Workdir = OUTPUTS,
    overrides: Overrides = None,
) -> None:
    """Detect the events in recordings, with a study's best network or an exported one."""
    from ablation.workflows.choice import Wish
    from ablation.workflows.prediction_files import Destination

    if bool(audio) == as_reported:
        raise InputError("Name audio files or folders, or else give --as-reported for the study's own test clips.")
    wish = Wish(variant, seed, network)
    with requested(source, data, profile, workdir, overrides) as request:
        scores, pictures = (folder and folder.expanduser() for folder in (scores, pictures))
        destination = Destination(out.expanduser(), scores, pictures, request.observer)
        destination.check()
        if audio:
            _predict(request, wish, audio, destination, overlap, trust_code)
        else:
            _as_reported(request, wish, destination)


def _predict(
    request: "Request", wish: "Wish", audio: list[Path], destination: "Destination", overlap: bool, trust_code: bool
) -> None:
    from ablation.workflows.predict import find_detector, predictions
    from ablation.workflows.recordings import find_recordings

    failures: list[InputError] = []
    if recordings := find_recordings(audio, failures.append):
        detector = find_detector(request, wish, trust_code=trust_code)

        import torch

        from ablation.training.devices import tune_process

        tune_process(torch.get_num_threads())  # the process is ours, which the Python API's is not
        found = predictions(detector, recordings, failures.append, request.observer, overlap=overlap)
        _show(destination.write(detector, recordings, found), destination)
    if failures:
        raise InputError("\n".join([*map(str, failures), f"Not predicted: {len(failures)}."]))


def _as_reported(request: "Request", wish: "Wish", destination: "Destination") -> None:
    from ablation.workflows.predict import from_study, is_export, reported_predictions

    if is_export(request.study):
        raise InputError(f"--as-reported needs a study. The export {request.study} holds no test clips.")
    choice = from_study(request, wish)
    _show(destination.write(choice.detector, choice.test.part.clips, reported_predictions(choice)), destination)
    truth, durations = destination.write_reference(choice.test.truth)
    for predicted in filter(None, (destination.table, destination.scores)):
        words = ["ablation", "score", "--truth", truth, "--durations", durations, predicted]
        tables.say(f"To score it: {shlex.join(map(str, words))}")


def _show(written: "Written", destination: "Destination") -> None:
    if written.clips:
        tables.say(
            f"Wrote {destination.table}. Events: {written.events:,}. "
            f"Recordings: {written.clips:,}, of which {written.silent:,} have no event and so no row."
        )


def export(
    study: Study,
    out: Annotated[Path, Argument(help="The new folder to write.")],
    variant: Variant = None,
    seed: Seed = None,
    network: Network = None,
    data: Data = None,
    profile: Profile = None,
    workdir: Workdir = OUTPUTS,
    overrides: Overrides = None,
) -> None:
    """Write a study's best network as one folder, which `predict` loads on any machine."""
    from ablation.workflows.choice import Wish
    from ablation.workflows.export import check_empty, write_export
    from ablation.workflows.predict import from_study

    check_empty(out.expanduser())
    with requested(study, data, profile, workdir, overrides) as request:
        detector = from_study(request, Wish(variant, seed, network)).detector
    write_export(detector, out.expanduser())
    trust = ["--trust-code"] if any(own.settings.model.user_modules() for own in detector.members) else []
    tables.say(f"Wrote {out}. Use it with: {shlex.join(['ablation', 'predict', str(out), 'AUDIO', *trust])}")
