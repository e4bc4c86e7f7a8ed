"""Profiles scale a study down, and keep apart the variants that differ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ablation.errors import InputError, suggest

PAPER_STEPS_PER_EPOCH = 118


@dataclass(frozen=True)
class Profile:
    """Factors on a recipe's settings."""

    most_runs: int
    widths: float
    rnn_width: float
    mels: float
    hop: int
    epochs: float
    """On the ramp too."""
    steps: float
    batch: float
    learning_rate: float
    teacher_share: float
    """On the student's share in the teacher's average, which has to follow a far shorter training."""
    dropout: float
    demo_seconds: float
    """On the clip length, for the synthesised corpus alone, whose clips are that short."""


DEMO = Profile(
    most_runs=3,
    widths=1 / 4,
    rnn_width=1 / 8,
    mels=1 / 4,
    hop=2,
    epochs=8 / 200,
    steps=1,
    batch=1 / 3,
    learning_rate=2,
    teacher_share=20,
    dropout=1 / 10,
    demo_seconds=1 / 2,
)
TINY = replace(
    DEMO, most_runs=2, widths=1 / 8, epochs=3 / 200, steps=1 / 60, batch=1 / 6, teacher_share=100, demo_seconds=1 / 5
)
PROFILES = {"paper": None, "demo": DEMO, "tiny": TINY}


def find_profile(name: str) -> Profile | None:
    if name not in PROFILES:
        raise InputError(f'There is no profile "{name}". {suggest(name, PROFILES)}')
    return PROFILES[name]


@dataclass(frozen=True)
class _Count:
    """A whole-number setting of one variant, which scales to `least` plus a multiple of `step`."""

    name: str
    owner: Any
    key: str | int
    factor: float
    least: int = 1
    step: int = 1

    def scaled(self, value: int) -> int:
        return self.least + self.step * max(0, int((value * self.factor - self.least) / self.step + 0.5))


def scale(profile: Profile, trees: Sequence[dict[str, Any]], synthesised: bool) -> None:
    """Scale the settings of all variants in place. The first is the baseline."""
    baseline_steps = trees[0]["training"]["steps_per_epoch"] or PAPER_STEPS_PER_EPOCH
    by_name: dict[str, list[_Count]] = {}
    for tree in trees:
        tree["training"]["steps_per_epoch"] = tree["training"]["steps_per_epoch"] or baseline_steps
        for count in _counts(profile, tree):
            by_name.setdefault(count.name, []).append(count)
    for counts in by_name.values():
        _scale_apart(counts)
    for tree in trees:
        _scale_amounts(profile, tree, synthesised)
        _fit_pooling(tree)


def _counts(profile: Profile, tree: dict[str, Any]) -> Iterator[_Count]:
    model, training = tree["model"], tree["training"]
    yield _Count("hop", tree["features"], "hop", profile.hop)
    yield _Count("mels", tree["features"], "mels", profile.mels)
    for block in range(len(model["channels"])):
        yield _Count(f"channels {block}", model["channels"], block, profile.widths, least=4, step=4)
    yield _Count("rnn_width", model, "rnn_width", profile.rnn_width, least=4)
    if model["norm"]["kind"] == "group":
        yield _Count("groups", model["norm"], "groups", profile.widths)
    yield _Count("epochs", training, "epochs", profile.epochs)
    yield _Count("steps", training, "steps_per_epoch", profile.steps)
    for stream in (stream for stream, size in training["batch"].items() if size):
        yield _Count(stream, training["batch"], stream, profile.batch)
    for augmentation, key in (("filter_augment", "narrowest"), ("frequency_mask", "widest")):
        if settings := training["augmentation"][augmentation]:
            yield _Count(key, settings, key, profile.mels)
    for name, decoding in (("validation", training["validation"]), ("test", tree["evaluation"]["decoding"])):
        yield _Count(f"{name} median", decoding, "median", 1 / profile.hop, step=2)
        for label in decoding["class_medians"]:
            yield _Count(f"{name} median of {label}", decoding["class_medians"], label, 1 / profile.hop, step=2)


def _scale_apart(counts: list[_Count]) -> None:
    """Where rounding would join two values, move the one further from the baseline's a step further."""
    rule = counts[0]
    values = sorted({count.owner[count.key] for count in counts})
    scaled = [rule.scaled(value) for value in values]
    for n in reversed(range(values.index(rule.owner[rule.key]))):
        scaled[n] = max(rule.least, min(scaled[n], scaled[n + 1] - rule.step))
    for n in range(1, len(values)):
        scaled[n] = max(scaled[n], scaled[n - 1] + rule.step)
    table = dict(zip(values, scaled, strict=True))
    for count in counts:
        count.owner[count.key] = table[count.owner[count.key]]


def _scale_amounts(profile: Profile, tree: dict[str, Any], synthesised: bool) -> None:
    training = tree["training"]
    amounts = [
        (training, "ramp_epochs", profile.epochs),
        (training, "learning_rate", profile.learning_rate),
        (tree["model"], "dropout", profile.dropout),
        (tree["features"], "clip_seconds", profile.demo_seconds if synthesised else 1),
    ]
    if shift := training["augmentation"]["time_shift"]:
        amounts.append((shift, "sigma", 1 / profile.hop))
    for owner, key, factor in amounts:
        owner[key] = float(f"{owner[key] * factor:.10g}")
    training["teacher_decay"] = float(f"{training['teacher_decay'] ** profile.teacher_share:.6g}")


def _fit_pooling(tree: dict[str, Any]) -> None:
    """With fewer mel bands, the last blocks have less to pool."""
    bins = tree["features"]["mels"]
    for pool in tree["model"]["pooling"]:
        pool[1] = min(pool[1], bins)
        bins //= pool[1]
