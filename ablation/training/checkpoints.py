"""Checkpoints and kept networks: written whole, verified when read, and loaded without executing code."""

import io
import logging
import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from ablation.errors import AblationError
from ablation.files import atomic
from ablation.runs.folder import KEPT_EPOCHS, NETWORKS, History, NetworkName, RunFolder
from ablation.training.devices import is_out_of_memory
from ablation.training.settings import Training

log = logging.getLogger(__name__)


class DamagedFileError(AblationError):
    pass


def save(path: Path, content: Any) -> None:
    buffer = io.BytesIO()  # torch's own writer would hide a full disk behind a RuntimeError
    torch.save(content, buffer)
    with atomic(path) as file:
        file.write(buffer.getbuffer())


def load(path: Path) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:  # torch.load does not look at the checksums
                raise zipfile.BadZipFile
        return torch.load(path, map_location="cpu", weights_only=True)
    except FileNotFoundError:
        raise DamagedFileError(f"{path} is missing.") from None
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, EOFError, ValueError) as error:
        if is_out_of_memory(error):
            raise
        raise DamagedFileError(f"{path} is truncated or damaged.") from None


def best_epochs(history: History, network: NetworkName, settings: Training) -> list[int]:
    """The kept epochs, the best first. Of equal scores the later wins, as the better trained."""
    key = f"{network if settings.selection == 'each' else 'student'}_validation"
    intact = (row for row in history if f"{network}_lost" not in row)
    ranked = sorted(intact, key=lambda row: (row[key], row["epoch"]), reverse=True)
    return [int(row["epoch"]) for row in ranked[:KEPT_EPOCHS]]


def kept_weights(folder: RunFolder, history: History, settings: Training) -> set[Path]:
    last = [settings.epochs] if len(history) == settings.epochs else []
    return {folder.weights(name, epoch) for name in NETWORKS for epoch in best_epochs(history, name, settings) + last}


def write_checkpoint(folder: RunFolder, snapshot: dict[str, Any], settings: Training) -> None:
    """Store a snapshot with its history, and drop only what neither it nor the one before it needs."""
    history = snapshot["history"]
    _keep_networks(folder, snapshot, settings)
    save(folder.checkpoint(snapshot["steps"]), snapshot)
    folder.write_history(history)
    needed = kept_weights(folder, history, settings) | kept_weights(folder, history[:-1], settings)
    drop(folder, folder.checkpoints()[2:], needed)


def _keep_networks(folder: RunFolder, snapshot: dict[str, Any], settings: Training) -> None:
    history = snapshot["history"]
    if snapshot["steps"] == len(history) * (settings.steps_per_epoch or 0):
        for network in NETWORKS:
            if (path := folder.weights(network, len(history))) in kept_weights(folder, history, settings):
                save(path, snapshot[network])


def drop(folder: RunFolder, checkpoints: list[Path], needed_weights: set[Path]) -> None:
    for path in [*checkpoints, *set(folder.all_weights()) - needed_weights]:
        path.unlink()


def read_checkpoint(folder: RunFolder, settings: Training) -> dict[str, Any] | None:
    """The newest snapshot that is whole."""
    for path in folder.checkpoints():
        try:
            snapshot: dict[str, Any] = load(path)
        except DamagedFileError as error:
            _warn(folder, f"{error} Training went back to the checkpoint before it.")
            path.replace(path.with_suffix(".damaged"))
        else:
            _keep_networks(folder, snapshot, settings)
            for network in NETWORKS:
                _forget_damaged_epochs(folder, snapshot["history"], network, settings)
            return snapshot
    return None


def _forget_damaged_epochs(
    folder: RunFolder, history: list[dict[str, float]], network: NetworkName, settings: Training
) -> None:
    """A damaged network costs its place among the best, and not the run."""
    best, whole = best_epochs(history, network, settings), set()
    for epoch in best:
        try:
            load(folder.weights(network, epoch))
            whole.add(epoch)
        except DamagedFileError as error:
            _warn(folder, f"{error} That epoch can no longer be chosen as the {network}'s best.")
    if len(whole) < len(best):  # the runners-up were not kept, though the last epoch always is
        for row in (row for row in history if row["epoch"] not in whole and row["epoch"] < settings.epochs):
            row[f"{network}_lost"] = 1


def _warn(folder: RunFolder, warning: str) -> None:
    log.warning("%s", warning)
    folder.add_warning(warning)
