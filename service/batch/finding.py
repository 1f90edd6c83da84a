"""Finds the recordings among the sources, and names their outputs."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from evlive.drivers.errors import SettingsError
from evlive.drivers.files import companion_files, is_recording
from evlive.drivers.opening import is_camera

from .receipts import receipt_path
from .recipe import Recipe

_DEMO = "demo"


class Inspection(NamedTuple):
    """What opening a file has shown."""

    is_recording: bool
    companions: list[Path]
    size_bytes: int


@dataclass(frozen=True)
class Candidate:
    """A file, or a bag's folder, that may be a recording."""

    source: str
    """`demo`, or an absolute path."""
    name: str
    """Its place in the tree of outputs."""
    was_named: bool
    """The user gave this very file, so it is an error if it is no recording."""
    recipe: Recipe

    @property
    def path(self) -> Path:
        """Its `source`, as a path."""
        return Path(self.source)

    def inspect(self) -> Inspection:
        """Opens the file, so it is work for a worker."""
        path, settings = self.path, self.recipe.source
        if not (self.was_named or is_recording(path, settings) or not os.access(path, os.R_OK)):
            return Inspection(False, [], 0)
        companions = companion_files(path, settings) if self.source != _DEMO else []
        size_bytes = sum(each.stat().st_size for each in (path, *companions) if each.is_file())
        return Inspection(True, companions, size_bytes)


def is_collection(source: str | None) -> bool:
    """Whether this is a folder to look for recordings in. A ROS 2 bag is a folder, but one recording."""
    path = Path(str(source))
    return source != _DEMO and not is_camera(source) and path.is_dir() and not is_recording(path)


def find_candidates(
    sources: Sequence[str], settle: Callable[[str], tuple[str | None, Recipe]]
) -> list[Candidate]:
    """`settle` gives the source that a name stands for, and its recipe.

    Names are relative to the deepest folder that holds all the sources, so no two are the same.
    """
    found: dict[str, tuple[bool, Recipe]] = {}
    roots = []
    for source, recipe in map(settle, sources):
        if source is None or is_camera(source):
            raise SettingsError(
                f"{source or 'a source'} is a camera; save a recording first, with `evlive record`"
            )
        if source == _DEMO:
            if recipe.seconds is None:
                raise SettingsError("demo has no end; add --seconds")
            found[source] = True, recipe
            continue
        path = _absolute(Path(source))
        if is_collection(source):
            roots.append(path)
            for file in map(str, _walk(path, ())):
                found.setdefault(file, (False, settle(file)[1]))
        else:
            roots.append(path.parent)
            found[str(path)] = True, recipe
    root = os.path.commonpath(roots or [Path.cwd()])
    return [
        Candidate(source, source if source == _DEMO else os.path.relpath(source, root), *found[source])
        for source in sorted(found)
    ]


def _absolute(path: Path) -> Path:
    """A link keeps its name, unless `..` follows it."""
    if ".." not in path.parts:
        return path.absolute()
    return path.resolve() if path.name == ".." else path.parent.resolve() / path.name


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Follows links, but not in a circle. Leaves out what is hidden, and earlier outputs."""
    if (real := folder.resolve()) in above:
        return
    try:
        entries = set(folder.iterdir())
    except OSError:
        yield folder  # to fail by name, like a file that cannot be read
        return
    for entry in entries:
        if entry.name.startswith(".") or receipt_path(entry) in entries:
            continue
        if is_collection(str(entry)):
            yield from _walk(entry, (*above, real))
        else:
            yield entry
