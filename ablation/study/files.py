"""Finds a study file, and the files and recipe that it extends."""

import os
from pathlib import Path

from ablation.errors import InputError, suggest
from ablation.yamlfile import Document, read_yaml

MAX_EXTENDS = 10
SUFFIXES = (".yaml", ".yml")

_PACKAGE = Path(__file__).parents[1]
SHIPPED = _PACKAGE / "studies" if (_PACKAGE / "studies").is_dir() else _PACKAGE.parent / "studies"
RECIPES = SHIPPED / "recipes"


def _find(name: str, folders: list[Path]) -> Path | None:
    name = os.path.expanduser(name)  # noqa: PTH111  Path's own raises for an unknown user
    paths = (folder / (name + suffix) for folder in folders for suffix in ("", *SUFFIXES))
    return next((path for path in paths if path.is_file()), None)


def _names(folders: list[Path]) -> list[str]:
    return sorted({path.stem for folder in folders for suffix in SUFFIXES for path in folder.glob(f"*{suffix}")})


def find_study(name: str) -> Path:
    """A path, or a name in the current folder, in its `studies/`, or among the shipped studies."""
    folders = [Path(), Path("studies"), SHIPPED]
    if path := _find(name, folders):
        return path
    raise InputError(
        f'There is no study "{name}", as a file or among the shipped ones. {suggest(Path(name).stem, _names(folders))}'
    )


def read_chain(path: Path) -> list[tuple[Path, Document]]:
    """The recipe, then each file that extends the one before, ending with `path`."""
    chain: list[tuple[Path, Document]] = []
    while True:
        document = read_yaml(path)
        if not isinstance(document.value, dict):
            raise InputError(f"{path}: a study file is a mapping of keys such as extends and variants.")
        chain.insert(0, (path, document))
        name = document.value.get("extends")
        if name is None and path.resolve().parent == RECIPES.resolve():
            return chain
        name = "nam2023" if name is None else str(name)
        # A recipe's name always means the recipe, and a file may extend the shipped study of its own name.
        folders = [RECIPES, SHIPPED] if name == path.stem else [RECIPES, path.parent, SHIPPED]
        parent = _find(name, folders) or _find(name, [path.parent])
        place = document.where("extends")
        if parent is None:
            raise InputError(f'{place}: there is no recipe or file "{name}". {suggest(name, _names(folders))}')
        if any(parent.samefile(seen) for seen, _ in chain):
            circle = " -> ".join(seen.name for seen in [*(seen for seen, _ in reversed(chain)), parent])
            raise InputError(f"{place}: the files extend each other in a circle: {circle}.")
        if len(chain) > MAX_EXTENDS:
            raise InputError(f"{place}: extends goes deeper than the limit of {MAX_EXTENDS} files.")
        path = parent
