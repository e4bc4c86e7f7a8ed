"""The process that does one job, under either engine."""

import itertools
import logging
import os
import signal
import socket
import sys
import time
import uuid
from dataclasses import replace
from pathlib import Path

from filelock import Timeout

from ablation.data.dataset import Dataset
from ablation.errors import AblationError
from ablation.files import is_disk_full
from ablation.runs import provenance
from ablation.runs.folder import Failure
from ablation.runs.job import Job, Outcome
from ablation.runs.sources import install_sources
from ablation.training import checkpoints
from ablation.training.batches import Mels
from ablation.training.devices import Device, is_out_of_memory, tune_process
from ablation.training.heartbeat import Heartbeat, StopRequested
from ablation.training.inference import infer
from ablation.training.loop import DivergedError, Trainer
from ablation.training.network import Network
from ablation.training.settings import RunSettings

LOCK_PATIENCE_SECONDS = 1.0  # `status` holds a free lock for an instant

log = logging.getLogger(__name__)
provenance.package_digests()  # now, while the files are still those that were imported


def work(job: Job, threads: int, neighbours: int) -> Outcome:
    """Call in a process of its own: it takes over SIGTERM, the standard streams and the thread count."""
    heartbeat = Heartbeat(job.folder, job.steps)
    signal.signal(signal.SIGTERM, heartbeat.request_stop)
    try:
        with job.folder.lock().acquire(timeout=LOCK_PATIENCE_SECONDS):
            return _attempt(job, heartbeat, threads, neighbours)
    except Timeout:
        return Outcome.BUSY
    except OSError as error:
        if is_disk_full(error):
            return Outcome.DISK_FULL
        raise


def _attempt(job: Job, heartbeat: Heartbeat, threads: int, neighbours: int) -> Outcome:
    folder = job.folder
    if job.is_settled():
        return Outcome.DONE
    _log_to(folder.log)
    folder.clear_failure()
    try:
        _train_and_score(job, heartbeat, threads, neighbours)
    except StopRequested:
        return Outcome.STOPPED
    except Exception as error:
        known = isinstance(error, AblationError)
        log.error("%s", error, exc_info=not known)
        if is_disk_full(error):
            return Outcome.DISK_FULL
        if is_out_of_memory(error):
            return Outcome.OUT_OF_MEMORY
        cause = str(error) if known else f"{type(error).__name__}: {error}"
        folder.write_failure(Failure(cause, diverged=isinstance(error, DivergedError)))
        return Outcome.FAILED
    return Outcome.DONE


def _train_and_score(job: Job, heartbeat: Heartbeat, threads: int, neighbours: int) -> None:
    folder, settings = job.folder, RunSettings.model_validate(job.settings)
    # A CPU's sums depend on the thread count, so a run keeps the count that it began with.
    threads = next((attempt["threads"] for attempt in folder.attempts()), threads)
    tune_process(threads)
    install_sources(job.sources)
    result, asked = folder.result(), settings.training.precision
    device = Device.for_inference(asked) if result else Device.choose(asked)
    dataset = Dataset.load(Path(job.dataset))

    if folder.description() is None:
        described = {"identity": job.identity, "settings": job.settings, "sources": job.sources}
        folder.write_description({"token": uuid.uuid4().hex, "classes": dataset.classes, **described})
    # Scores that other code infers are flagged like weights that it trains.
    if result is None or folder.changed_code(job.settings):
        folder.add_attempt(_provenance(settings, device, threads, neighbours))
    if result is None:
        log.info("Training %s on %s in %s, threads: %d.", job.label, device.name, device.precision, threads)
        result = Trainer(folder, settings, dataset, job.identity["seed"], device, neighbours).train(heartbeat)
        folder.write_result(replace(result, waited=heartbeat.waited))
    checkpoints.drop(
        folder, folder.checkpoints(), checkpoints.kept_weights(folder, folder.history(), settings.training)
    )

    heartbeat.start(job.steps, result.epochs, result.seconds)
    network = Network(settings, len(dataset.classes)).placed_on(device.torch)
    for (name, epoch), missing in itertools.groupby(job.missing_scores(), key=lambda item: item[:2]):
        network.load_state_dict(checkpoints.load(folder.weights(name, epoch)))
        for *_, part in missing:
            scores = infer(network, Mels(getattr(dataset, part), device), settings, heartbeat.beat)
            scores.save(folder.scores(job.parts[part], name, epoch))
    log.info("Done.")


def _provenance(settings: RunSettings, device: Device, threads: int, neighbours: int) -> dict[str, object]:
    return {
        "started": time.time(),
        "host": socket.gethostname(),
        "device": device.name,
        "precision": device.precision,
        "threads": threads,
        "neighbours": neighbours,
        "commit": provenance.commit(),
        "versions": provenance.versions(),
        "code": provenance.fingerprint(settings.model.source_files()),
    }


def _log_to(path: Path) -> None:
    """Send all output to the run's log, that of C libraries and users' modules too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    sys.stdout = sys.stderr = os.fdopen(2, "w", buffering=1, encoding="utf-8", closefd=False)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S", force=True)
    logging.getLogger("ablation").setLevel(logging.INFO)
