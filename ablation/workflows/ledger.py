"""Remembers what each study has asked for, to say why its runs no longer match, and which seeds are still fresh."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ablation.errors import InputError
from ablation.files import digest, read_json, write_json
from ablation.study.naming import differences, spell
from ablation.study.plan import PlannedVariant
from ablation.workflows.workspace import Workspace


def _folder(space: Workspace, study: Path | None = None) -> Path:
    return space.workdir.studies / "asked" / digest((study or space.study.outline.path).stem)


def _path(space: Workspace) -> Path:
    return _folder(space) / f"{space.study.profile}-{'demo' if space.study.synthesised else 'real'}.json"


def remember(space: Workspace) -> None:
    variants = {
        own.name: {"runs": [run.folder.id for run in own.runs], "settings": own.resolved, "training": own.training}
        for own in space.plan.variants.values()
    }
    corpus = str(space.corpus.root.resolve())
    write_json(_path(space), {"corpus": corpus, "profile": space.study.profile, "variants": variants})
    remember_seeds(space)


def remember_seeds(space: Workspace) -> None:
    """An empty file for each last seed, so that commands at one instant cannot undo each other's record."""
    folder = _folder(space) / "seeds"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / str(space.study.seeds[-1])).touch()


def first_unasked_seed(space: Workspace) -> int:
    """The seed past all that this study, or one that it extends, has ever been run with here."""
    marks = (mark for path, _ in space.study.outline.chain for mark in _folder(space, path).glob("seeds/[0-9]*"))
    return max((int(mark.name) + 1 for mark in marks), default=0)


def what_changed(space: Workspace) -> list[str]:
    """A sentence for each reason why variants that had runs need new ones."""
    before = read_json(_path(space))["variants"] if _path(space).exists() else {}
    by_reason: dict[str, list[str]] = {}
    for own in space.plan.variants.values():
        then = before.get(own.name)
        if (
            then
            and any(space.workdir.run(run_id).attempts() for run_id in then["runs"])
            and not any(run.folder.attempts() for run in own.runs)
            and (reasons := "; ".join(_reasons(own, then)))
        ):
            by_reason.setdefault(reasons, []).append(own.name)
    return [
        f"New runs for {', '.join(names)}: {reasons}. The earlier runs are kept."
        for reasons, names in by_reason.items()
    ]


def _reasons(own: PlannedVariant, then: Mapping[str, Any]) -> Iterator[str]:
    now = own.resolved
    was = differences(then["settings"], now)
    for key, value in differences(now, then["settings"]).items():
        if not key.startswith("evaluation"):
            yield f"{key} was {spell(was[key])} and is {spell(value)}"
    for module, code in own.training["modules"].items():
        if then["training"]["modules"].get(module, code) != code:
            yield f"the module {module} was edited"
    if own.training["clips"] != then["training"]["clips"]:
        yield "the training or validation clips, or their labels, are different"


def _elsewhere(space: Workspace) -> list[str]:
    """The options that reach this study's other runs: its real ones from the demo, or any when it has none here."""
    here = _path(space)
    options = []
    for path in sorted(set(_folder(space).glob("*.json")) - {here}):
        real = path.stem.endswith("-real")
        if not here.exists() or (real and space.study.synthesised):
            entry = read_json(path)
            options.append(shlex.join([*(["--data", entry["corpus"]] if real else []), "--profile", entry["profile"]]))
    return options


def introduce(space: Workspace) -> None:
    """Say when a command means the demo, and how to reach runs of the study that the user may have meant."""
    if space.study.synthesised:
        profile = space.study.profile
        space.observer.note(f"This is the {profile} profile on synthesised sounds: a demo, and no DESED result.")
    for options in _elsewhere(space):
        space.observer.note(f"This study also has runs with other options. For those, use: {options}")


def refuse_other_studys_demo(space: Workspace) -> None:
    """A forgotten `--data` must not reach a demo network that merely shares this study's settings."""
    if space.study.synthesised and not _path(space).exists() and (options := _elsewhere(space)):
        raise InputError(f"{space.study.outline.path} has not been run as this demo. Use: {' or '.join(options)}")
