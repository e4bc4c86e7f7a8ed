"""A detector as one portable folder: `network.json`, the weights, and the source of any modules of the user's."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from ablation.errors import InputError
from ablation.files import atomic, digest, read_json, write_json
from ablation.runs.provenance import versions
from ablation.scoring.settings import Decoding
from ablation.settings import Section
from ablation.training.detector import Detector, Member
from ablation.training.settings import RunSettings
from ablation.workflows.delivery import check_destination

MANIFEST = "network.json"
KIND = "ablation network"
FORMAT = 1
AGAIN = "Copy the folder again, or export it again."


class _File(Section):
    path: Annotated[str, Field(pattern=r"^(weights|modules)(/\w+)+\.(pt|py)$")]
    digest: str


class _Member(Section):
    settings: RunSettings
    weights: _File


class _Manifest(Section):
    kind: str = KIND
    format: int = FORMAT
    exported_with: dict[str, str]
    name: str
    synthetic_demo: bool
    classes: tuple[str, ...] = Field(min_length=1)
    decoding: Decoding
    members: tuple[_Member, ...] = Field(min_length=1)
    modules: dict[str, _File]
    provenance: dict[str, Any]
    code: tuple[dict[str, str], ...]


def check_empty(folder: Path) -> None:
    """New files must neither replace the user's nor be taken for them."""
    check_destination(folder)
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder}: this folder is not empty. Name a new one, or empty it first.")


def write_export(detector: Detector, out: Path) -> None:
    """The manifest comes last, so that an interrupted export is no export."""
    from ablation.training import checkpoints

    check_empty(out)
    for member in detector.members:
        checkpoints.load(member.weights)

    def written(path: str, content: bytes) -> _File:
        with atomic(out / path) as file:
            file.write(content)
        return _File(path=path, digest=digest(content))

    modules = {}
    for name, source in detector.sources.items():
        ending = "/__init__.py" if Path(source["path"]).name == "__init__.py" else ".py"
        modules[name] = written(f"modules/{name.replace('.', '/')}{ending}", source["text"].encode())
    manifest = _Manifest(
        exported_with=dict(versions()),
        name=detector.name,
        synthetic_demo=detector.demo,
        classes=detector.classes,
        decoding=detector.decoding,
        members=tuple(
            _Member(settings=member.settings, weights=written(f"weights/{n}.pt", member.weights.read_bytes()))
            for n, member in enumerate(detector.members, 1)
        ),
        modules=modules,
        provenance=dict(detector.provenance),
        code=tuple(map(dict, detector.code)),
    )
    write_json(out / MANIFEST, manifest.model_dump(mode="json"))


def read_export(folder: Path, *, trust_code: bool = False) -> Detector:
    """Checks every file, and executes nothing."""
    manifest = _read_manifest(folder)
    # A module that is only named is imported from this machine, which runs code just as well.
    named = sorted({module for member in manifest.members for module in member.settings.model.user_modules()})
    if (named or manifest.modules) and not trust_code:
        code = [str(folder / file.path) for file in manifest.modules.values()] or named
        raise InputError(
            f"{folder}: loading this network runs its author's Python code: {', '.join(code)}. "
            "Read it, and add --trust-code (trust_code=True in Python) if you trust it."
        )
    for member in manifest.members:
        _content(folder, member.weights)
    return Detector(
        name=manifest.name,
        classes=manifest.classes,
        decoding=manifest.decoding,
        members=tuple(Member(member.settings, folder / member.weights.path) for member in manifest.members),
        demo=manifest.synthetic_demo,
        sources={
            name: {"path": str(folder.resolve() / file.path), "text": _content(folder, file).decode()}
            for name, file in manifest.modules.items()
        },
        code=manifest.code,
        provenance=manifest.provenance,
    )


def _read_manifest(folder: Path) -> _Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder} has no {MANIFEST}. Name a study, or a folder that `ablation export` wrote.")
    try:
        content = read_json(path)
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). {AGAIN}") from None
    if not isinstance(content, dict) or content.get("kind") != KIND:
        raise InputError(f"{path} was not written by `ablation export`. Name a study, or a folder that was.")
    if isinstance(content.get("format"), int) and content["format"] > FORMAT:
        raise InputError(f"{folder} was exported by a newer release of ablation. Upgrade to use it.")
    try:
        return _Manifest.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}. The file is damaged, or it has settings "
            "of a newer release of ablation. Upgrade, or export it again."
        ) from None


def _content(folder: Path, file: _File) -> bytes:
    path = folder / file.path
    if not path.is_file():
        raise InputError(f"{path} is missing. {AGAIN}")
    content = path.read_bytes()
    if digest(content) != file.digest:
        raise InputError(f"{path} is damaged, or was changed after the export. {AGAIN}")
    return content
