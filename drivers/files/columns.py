"""Works out which column of a table is which, or says which option would."""

import re
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..source import MAX_SIDE_PX
from .errors import FormatError, NoEventsError

Column: TypeAlias = NDArray[Any]

SAMPLE_ROWS = 20_000
"""How many leading rows the inferences look at."""
_STRAY_SHARE = 0.05
"""The share of a column's values that may break its pattern."""

_ROLE_WORDS = {
    "t": {"t", "ts", "time", "times", "timestamp", "timestamps", "stamp"},
    "x": {"x", "xs", "col", "column"},
    "y": {"y", "ys", "row"},
    "p": {"p", "ps", "pol", "pols", "polarity", "polarities", "on", "sign"},
}
_LABEL_WORDS = {"label", "class", "visible", "visibility", "valid", "occluded", "blink", "close", "closed"}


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


def is_camera_name(name: str) -> bool:
    """Whether a column of this name, such as `cam` or `sensor_id`, tells cameras apart."""
    return bool(re.fullmatch(r"\W*(cam|camera|sensor)[ _]?(id|idx|index|number)?\W*", name, re.IGNORECASE))


def parse_order(order: str) -> list[int]:
    """The places of t, x, y and p in an order such as `y,x,_,p,t`."""
    return [order.split(",").index(role) for role in "txyp"]


def describe_order(places: Sequence[int]) -> str:
    """The inverse of `parse_order`."""
    roles = dict(zip(places, "txyp", strict=True))
    return ",".join(roles.get(place, "_") for place in range(max(places) + 1))


def is_polarity(values: Column) -> bool:
    """Whether all the values are -1, 0 or 1."""
    return bool(np.isin(values, (-1, 0, 1)).all())


def is_rising(values: Column) -> bool:
    """Whether they rarely fall."""
    return is_rare(values[1:] < values[:-1])


def is_sorted(values: Column) -> bool:
    """Whether they never fall, or never rise."""
    return bool((values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all())


def is_within(values: Column, limit: int) -> bool:
    """Whether they rarely reach `limit`."""
    return is_rare(values >= limit)


def is_rare(flags: NDArray[np.bool_]) -> bool:
    """Whether so few flags are set that they may be strays."""
    return bool(flags.sum() <= _STRAY_SHARE * len(flags))


def infer_columns(sample: Sequence[Column], names: Sequence[str]) -> list[int]:
    """The places of t, x, y and p among four columns, by their values.

    Polarity has two values. Time is the column that cannot be pixels, or else the one that rises: a simulator
    may write each frame row by row. x comes before y unless a name says otherwise.
    """
    values = [np.nan_to_num(column.astype(np.float64), nan=0, posinf=0, neginf=0) for column in sample]
    polarities = [place for place, column in enumerate(values) if is_polarity(column)]
    others = [place for place in range(len(values)) if place not in polarities]
    positive = [place for place in others if values[place].max() >= 1 and is_rare(values[place] <= -1)]
    is_like_events = polarities and len(positive) >= 2 and (len(values) == 4 or not any(names))
    refusal = FormatError if is_like_events and len(values) <= 5 else NoEventsError
    if len(values) != 4:
        raise refusal(
            f"it has {len(values)} columns, not named t, x, y and p; name them, as in --columns t,x,y,p"
        )
    times = [p for p in others if not is_rare((values[p] % 1 != 0) | (values[p] >= MAX_SIDE_PX))]
    if len(times) != 1:
        times = [place for place in times or others if is_rising(values[place])]
    pixels = [place for place in positive if place not in times]
    if len(times) != 1 or len(polarities) != 1 or len(pixels) != 2:
        raise refusal("the order of its columns is ambiguous; give it, as in --columns t,x,y,p")
    if name_words(flag := names[polarities[0]]) & _LABEL_WORDS:
        raise NoEventsError(
            f"its {flag!r} makes it labels; if it is events, name its columns, as in --columns t,x,y,p"
        )
    x, y = pixels
    if name_words(names[x]) & _ROLE_WORDS["y"] or name_words(names[y]) & _ROLE_WORDS["x"]:
        x, y = y, x
    return [times[0], x, y, polarities[0]]
