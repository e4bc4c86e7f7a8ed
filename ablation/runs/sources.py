"""The user's own modules: their source is read once, names the run, and is what every worker executes."""

import ast
import importlib.abc
import importlib.util
import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CodeType

from ablation.errors import InputError, suggest

Sources = Mapping[str, Mapping[str, str]]
"""Module name to its `path` and `text`."""

# These are provenance, like our own code, and no part of an identity.
LIBRARIES = frozenset({"ablation", "torch", "torchaudio", *sys.stdlib_module_names})


def read_sources(import_path: str, folders: Sequence[Path]) -> Sources:
    """The source of `module:Class`, and of all that it imports from beside the study or from its own package."""
    module = import_path.partition(":")[0]
    package = module.partition(".")[0]
    if package == "ablation":
        raise InputError(
            f'"{import_path}" lies inside ablation, where an edit would go unnoticed. Move it beside the study.'
        )
    if package in LIBRARIES:
        if any((folder / f"{package}.py").exists() for folder in folders):
            raise InputError(f'{package}.py has the name of the library "{package}". Rename the file.')
        return {}
    installed = None if _locate(package, folders) else _installed_root(package)

    def locate(name: str) -> Path | None:
        top = name.partition(".")[0]
        return None if top in LIBRARIES else _locate(name, [installed] if installed and top == package else folders)

    if locate(module) is None:
        nearby = [path.stem for folder in folders for path in folder.glob("*.py")]
        raise InputError(
            f'there is no module "{module}" beside the study or among the installed packages.'
            + (f" {suggest(module, nearby)}" if nearby else "")
        )
    sources: dict[str, dict[str, str]] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in sources and name and (path := locate(name)):
            try:
                text = importlib.util.decode_source(path.read_bytes()) if path.exists() else ""
                tree = ast.parse(text, str(path))
            except (SyntaxError, ValueError) as error:
                raise InputError(f"{path} is not valid Python: {error}.") from None
            sources[name] = {"path": str(path.resolve()), "text": text}
            parent = name.rpartition(".")[0]
            waiting += [parent, *_imports(tree, name if path.name == "__init__.py" else parent)]
    return dict(sorted(sources.items()))


def _locate(name: str, folders: Sequence[Path]) -> Path | None:
    for folder in folders:
        stem = folder.joinpath(*name.split("."))
        for path in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
            if path.is_file():
                return path
        if stem.is_dir() and any(stem.glob("*.py")):
            return stem / "__init__.py"  # a folder of modules is a package even without this file
    return None


def _installed_root(package: str) -> Path | None:
    for finder in sys.meta_path:
        if not isinstance(finder, _Stored) and (spec := finder.find_spec(package, None)):
            place = next(iter(spec.submodule_search_locations or ()), spec.origin)
            return Path(place).parent if place else None
    return None


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package.split(".")[: package.count(".") + 2 - node.level] if node.level else []
            base = ".".join(filter(None, [*parents, node.module]))
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names if base)


class _Stored(importlib.abc.MetaPathFinder, importlib.abc.InspectLoader):
    """Imports stored text as if from its file, so that data beside that file is still found."""

    def __init__(self) -> None:
        self.sources: dict[str, Mapping[str, str]] = {}

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if fullname not in self.sources:
            return None
        return importlib.util.spec_from_file_location(fullname, self.sources[fullname]["path"], loader=self)

    def is_package(self, fullname: str) -> bool:
        return Path(self.sources[fullname]["path"]).name == "__init__.py"

    def get_source(self, fullname: str) -> str:
        return self.sources[fullname]["text"]

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_source(fullname), self.sources[fullname]["path"], "exec", dont_inherit=True)


_STORED = _Stored()


def install_sources(sources: Sources) -> None:
    """Make `import` yield these sources, whatever has become of their files."""
    if any(_STORED.sources.get(name) != source for name, source in sources.items()):
        for name in _STORED.sources.keys() | sources.keys():
            sys.modules.pop(name, None)
        _STORED.sources.update(sources)
    if sources and _STORED not in sys.meta_path:
        sys.meta_path.insert(0, _STORED)
