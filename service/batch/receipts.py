"""Beside each output lies a hidden receipt, which says what it was made from."""

import json
import os
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from evlive.drivers.errors import SettingsError

from .recipe import Recipe

_CHECKED_BYTES = 1 << 20


def receipt_path(output: Path) -> Path:
    """Where the receipt of this output lies."""
    return output.with_name(f".{output.name}.json")


def holds_only_replayed_results(path: Path) -> bool:
    """Whether these results or changes can be made again. Live ones have the host's time in them."""
    with path.open("rb") as file:
        lines = iter(lambda: file.readline(1 << 24), b"")
        return all(
            re.match(rb'{"type":"(result"|\w+","camera":)', line) and b'"unix_us"' not in line
            for line in lines
        )


class Receipt:
    """For an output that is about to be made. Take it before the inputs are read, in case they change."""

    def __init__(self, output: Path, source: Path, name: str, inputs: Iterable[Path], recipe: Recipe) -> None:
        self._output, self._source = output, source
        # Relative, so that a data set can move.
        stamps = {os.path.relpath(path, source.parent): _stamp(path) for path in inputs}
        self._made_from = json.loads(recipe.as_json()) | {"name": name, "inputs": stamps}

    def is_done(self) -> bool:
        """Whether the output is there, and was made from these very files and settings."""
        stored = self._stored()
        return all(stored.get(key) == value for key, value in self._made_from.items())

    def check_replaceable(self) -> None:
        """Raises `SettingsError` unless the output's place is free, or holds this source's earlier output."""
        if not self._output.is_file():
            return
        if stored := self._stored():
            if (owner := Path(stored["source"])).exists() and not owner.samefile(self._source):
                raise SettingsError(f"{self._output} is the output of {owner}; add --overwrite to replace it")
        elif not holds_only_replayed_results(self._output):
            raise SettingsError(f"{self._output} exists, and is not as evlive left it; add --overwrite")

    def deliver(self, draft: Path) -> None:
        """Give a whole output its name. At no moment does an output lie beside another's receipt."""
        receipt = draft.with_suffix(".json")
        content = self._made_from | {"source": str(self._source), "output": _digest(draft)}
        receipt.write_text(json.dumps(content, indent=1) + "\n")
        with draft.open("rb") as file:
            os.fsync(file.fileno())  # or a power cut could leave the name without the content
        self._output.parent.mkdir(parents=True, exist_ok=True)
        self._output.unlink(missing_ok=True)
        receipt.replace(receipt_path(self._output))
        draft.replace(self._output)

    def _stored(self) -> dict[str, Any]:
        """Empty unless the output is the one that its receipt describes."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            stored: dict[str, Any] = json.loads(receipt_path(self._output).read_bytes())
            if stored["output"] == _digest(self._output):
                return stored
        return {}


def _stamp(path: Path) -> list[int] | None:
    """A copy can keep the size and the time of modification, but not the time of change."""
    with suppress(FileNotFoundError):  # whatever reads it will say so
        status = path.stat()
        return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    return None


def _digest(path: Path) -> list[int]:
    with path.open("rb") as file:
        return [path.stat().st_size, zlib.crc32(file.read(_CHECKED_BYTES))]
