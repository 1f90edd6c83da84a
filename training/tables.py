"""Reads the tables and zipped pictures of a training data folder."""

import csv
import zipfile
from collections.abc import Collection
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from evlive.drivers.errors import ModelError

Row = dict[str, str]


def read_table(path: Path, columns: Collection[str], split: str | None = None) -> list[Row]:
    """All rows, or one split's."""
    if not path.is_file():
        raise ModelError(f"{path} is missing; the model's card in docs/ describes the training data")
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.DictReader(file)
        wanted = [*columns, "split"] if split else columns
        if missing := [name for name in wanted if name not in (reader.fieldnames or ())]:
            raise ModelError(f"{path} has no column named {', '.join(missing)}")
        return [row for row in reader if split is None or row["split"] == split]


def read_member(archive: Path, name: str) -> bytes:
    """The bytes of one file in a ZIP archive."""
    try:
        return _opened(archive).read(name)
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise ModelError(f"cannot read {name} in {archive}: {error}") from None


def read_picture(archive: Path, name: str) -> NDArray[np.uint8]:
    """In grey."""
    picture = cv2.imdecode(np.frombuffer(read_member(archive, name), np.uint8), cv2.IMREAD_GRAYSCALE)
    if picture is None:
        raise ModelError(f"{name} in {archive} is not a picture")
    return np.asarray(picture, np.uint8)


_opened = cache(zipfile.ZipFile)
