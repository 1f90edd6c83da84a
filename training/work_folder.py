"""Ties a work folder to its inputs. Otherwise a run on new data would resume an old one, and pass it off."""

import zlib
from collections.abc import Iterable
from pathlib import Path

from evlive.drivers.errors import ModelError

_HEAD_BYTES = 1 << 20  # all of most label files


def claim(out: Path, inputs: Iterable[Path | None], options: object) -> None:
    """Refuse `out` if it holds work from other `inputs`, which are files or folders, or other `options`."""
    own = out.resolve()
    paths = [path for place in inputs if place for path in (place, *place.rglob("*")) if path.is_file()]
    files = sorted((path.name, _checksum(path)) for path in paths if own not in path.resolve().parents)
    fingerprint = f"{zlib.crc32(repr((files, options)).encode()):08x}"
    marker = out / "work" / "fingerprint"
    if marker.exists() and marker.read_text() != fingerprint and _holds_work(marker.parent):
        raise ModelError(f"{out} holds a run on other data or options; choose a new --out")
    marker.parent.mkdir(parents=True, exist_ok=True)
    marker.write_text(fingerprint)


def _holds_work(folder: Path) -> bool:
    return any(path.suffix in (".pt", ".npz") for path in folder.rglob("*"))


def _checksum(path: Path) -> int:
    with path.open("rb") as file:
        return zlib.crc32(str(path.stat().st_size).encode() + file.read(_HEAD_BYTES))
