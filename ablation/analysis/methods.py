"""The baseline's settings as sentences for a paper's methods section."""

from collections.abc import Sequence

from ablation.analysis.wording import counted, listed
from ablation.runs.identity import departures
from ablation.scoring.frames import medians_of, thresholds_of
from ablation.scoring.settings import Metrics
from ablation.study.naming import differences, spell
from ablation.study.plan import PlannedVariant
from ablation.training.settings import Augmentation

ACTIVATIONS = {"context_gating": "context gating", "glu": "a gated linear unit", "relu": "ReLU"}
NORMS = {"batch": "batch", "group": "group", "instance": "instance", "ssn": "sub-spectral"}


def methods(baseline: PlannedVariant) -> str:
    return " ".join(sentences(baseline) for sentences in (_features, _network, _training, _decoding))


def _series(items: Sequence[object]) -> str:
    return listed(list(map(str, items)), len(items))


def _features(own: PlannedVariant) -> str:
    features = own.settings.features
    scaling = (
        "per mel band (with running statistics at test time)" if own.settings.training.scaling == "band" else "per clip"
    )
    return (
        f"Audio at {features.sample_rate / 1000:g} kHz was {'peak-normalised and ' if features.peak_normalise else ''}"
        f"turned into {features.mels} log-mel bands ({features.n_fft}-sample Hamming window, hop {features.hop}) in "
        f"windows of {features.clip_seconds:g} s, min-max scaled {scaling}."
    )


def _network(own: PlannedVariant) -> str:
    model = own.settings.model
    norm = departures(model.norm)
    kind = norm.pop("kind")
    if hasattr(model.norm, "groups") and kind in NORMS:
        norm["groups"] = model.norm.groups
    parts = [
        f"{NORMS.get(kind, kind)} normalisation{f' ({spell(norm)})' if norm else ''}",
        ACTIVATIONS[model.activation],
        f"dropout of {model.dropout:g}",
    ]
    if model.convolution.kind != "plain":
        parts.insert(0, f"{spell(departures(model.convolution))} convolution")
    if model.attention:
        parts.append(f"{spell(departures(model.attention))} attention")
    return (
        f"The baseline was a CRNN of {len(model.channels)} convolutional blocks ({_series(model.channels)} channels) "
        f"with {_series(parts)}, followed by a {model.rnn_layers}-layer bidirectional GRU of {model.rnn_width} units, "
        f"which gave scores every {1000 * own.settings.frame_samples / own.settings.features.sample_rate:g} ms."
    )


def _augmentations(settings: Augmentation) -> list[str]:
    names = {
        "time_shift": "time shift",
        "mixup": "mixup",
        "time_mask": "time masking",
        "filter_augment": "FilterAugment",
        "frequency_mask": "frequency masking",
    }
    return [names[key] for key, value in settings if value]


def _training(own: PlannedVariant) -> str:
    training = own.settings.training
    batch = _series([f"{size} {stream}" for stream, size in training.batch if size])
    weak = f", weak-label weight {training.weak_weight:g}" if training.batch.weak else ""
    augmentations = _series(_augmentations(training.augmentation) or ["no augmentation"])
    ramp = (
        f", ramped up over {training.ramp_epochs:g} epoch{'s' * (training.ramp_epochs != 1)}"
        if training.ramp_epochs
        else ""
    )
    return (
        f"It was trained as a mean teacher (decay {training.teacher_decay:.4g}, consistency weight "
        f"{training.consistency_weight:g}{weak}) for "
        f"{counted(training.epochs, 'epoch')} of {training.steps_per_epoch} steps on batches of {batch} clips, "
        f"with Adam at a learning rate of {training.learning_rate:g}{ramp}, and with {augmentations}."
    )


def _decoding(own: PlannedVariant) -> str:
    evaluation = own.variant.settings.evaluation
    decoding, classes = evaluation.decoding, own.selection.classes
    whose = "its own" if own.settings.training.selection == "each" else "the student's"
    epoch = "its last epoch" if evaluation.checkpoint == "last" else f"the epoch with {whose} best validation score"

    def span(values: list[float]) -> str:
        return f"{min(values):g}" if min(values) == max(values) else f"{min(values):g} to {max(values):g}, by class"

    medians, thresholds = span(list(medians_of(decoding, classes))), span(thresholds_of(decoding, classes).tolist())
    return (
        f"Each network was tested at {epoch}. Frame scores were "
        f"{'capped at the clip score and ' if decoding.weak_masking else ''}median-filtered "
        f"(length in frames: {medians}), and F1 scores use a threshold of {thresholds}.{metrics_note(own)}"
    )


def metrics_note(own: PlannedVariant) -> str:
    """Empty, or a sentence that starts with a space."""
    changes = differences(own.variant.settings.evaluation.metrics, Metrics())
    departing = _series([f"{key} = {spell(value)}" for key, value in changes.items()])
    return departing and f" The metrics depart from DCASE's definitions, with {departing}."
