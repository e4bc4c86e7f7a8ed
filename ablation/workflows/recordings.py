"""The audio files that a user names, each under a name of its own."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from ablation.data.audio import AUDIO_SUFFIXES
from ablation.data.inventory import as_text, audio_files
from ablation.errors import InputError


def find_recordings(given: Iterable[str | Path], fail: Callable[[InputError], None]) -> dict[str, Path]:
    """Paths by name: a file's own, or relative to the folder that was given, as label tables have them.

    Where two would share a name, all files of their folders are named with enough of the path to tell them apart.
    """
    found: dict[str, tuple[Path, str, Path]] = {}
    for path in (Path(entry).expanduser() for entry in given):
        try:
            root, files = _listed(path)
        except InputError as error:
            fail(error)
            continue
        for name in sorted(files):
            if not files[name].endswith(name):  # it had to be escaped
                fail(InputError(f"{files[name]!r}: this name is not UTF-8, so no table can hold it. Rename the file."))
            else:
                found.setdefault(str(root / name), (root, name, Path(files[name])))

    depths: Counter[Path] = Counter()
    while True:
        names = [
            "/".join([*root.parts[max(1, len(root.parts) - depths[root]) :], name]) for root, name, _ in found.values()
        ]
        uses = Counter(names)
        clashing = {root for name, (root, *_) in zip(names, found.values(), strict=True) if uses[name] > 1}
        if not clashing:
            return {name: path for name, (*_, path) in zip(names, found.values(), strict=True)}
        depths.update(clashing)


def _listed(path: Path) -> tuple[Path, dict[str, str]]:
    absolute = Path(os.path.normpath(path.absolute()))  # not resolved: a link keeps the name that it was given by
    if not path.is_dir():
        if not path.is_file():
            raise InputError(f"{path}: there is no such file or folder.")
        return absolute.parent, {as_text(path.name): str(path)}
    if not (files := audio_files(path)):
        raise InputError(f"{path}: this folder holds no {', '.join(AUDIO_SUFFIXES)} file.")
    return absolute, files
