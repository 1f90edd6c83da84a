"""Works out which column of a table is which, or says which option would."""

import logging
import re
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..source import MAX_SIDE_PX
from .recording import FormatError
from .settings import FileSettings

logger = logging.getLogger(__name__)

Column: TypeAlias = NDArray[Any]

SAMPLE_ROWS = 20_000
"""How many leading rows the inferences look at."""

_ROLE_WORDS = {
    "t": {"t", "ts", "time", "times", "timestamp", "timestamps", "stamp"},
    "x": {"x", "xs", "col", "column"},
    "y": {"y", "ys", "row"},
    "p": {"p", "ps", "pol", "pols", "polarity", "polarities", "on", "sign"},
}


def name_words(name: str) -> set[str]:
    """A byte that was not UTF-8 counts as a letter, or Latin-1's `µs` would be `s`."""
    return set(re.findall(r"(?:[^\W\d_]|\ufffd)+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def find_roles(names: Sequence[str]) -> list[int] | None:
    """The places of t, x, y and p among names such as `Time (s)` or `x_px`, if each is there once."""
    places = []
    for role_words in _ROLE_WORDS.values():
        exact = [place for place, name in enumerate(names) if name.strip().casefold() in role_words]
        matches = exact or [place for place, name in enumerate(names) if name_words(name) & role_words]
        if len(matches) != 1:
            return None
        places += matches
    return places if len(set(places)) == 4 else None


def choose_columns(names: Sequence[str], count: int, settings: FileSettings) -> list[int] | None:
    """The places of t, x, y and p, if the user or the names give them."""
    if settings.columns is None:
        return find_roles(names)
    roles = settings.columns.split(",")
    if len(roles) > count:
        raise FormatError(f"--columns names {len(roles)} columns, but it has {count}")
    return [roles.index(role) for role in "txyp"]


def infer_columns(sample: Sequence[Column], names: Sequence[str], file_name: str) -> list[int]:
    """Time rises, polarity has two values, and x comes before y unless a name says otherwise."""
    if len(sample) != 4:
        raise FormatError(
            f"it has {len(sample)} columns, not named t, x, y and p; name them, as in --columns t,x,y,p"
        )
    values = [column.astype(np.float64) for column in sample]
    polarities = [place for place in range(4) if np.isin(values[place], (-1, 0, 1)).all()]
    rising = [place for place in range(4) if (np.diff(values[place]) < 0).sum() <= len(values[place]) // 20]
    times = [place for place in rising if place not in polarities]
    if len(times) > 1:  # a few rows: pixels are small whole numbers
        times = [place for place in times if (values[place] % 1).any() or values[place].max() >= MAX_SIDE_PX]
    if len(times) != 1 or len(polarities) != 1:
        raise FormatError("the order of its columns is ambiguous; give it, as in --columns t,x,y,p")
    x, y = (place for place in range(4) if place not in times + polarities)
    if name_words(names[x]) & _ROLE_WORDS["y"] or name_words(names[y]) & _ROLE_WORDS["x"]:
        x, y = y, x
    places = [times[0], x, y, polarities[0]]
    order = ",".join("txyp"[places.index(place)] for place in range(4))
    logger.warning(
        "%s does not name all its columns; they look like %s (--columns sets them)", file_name, order
    )
    return places
