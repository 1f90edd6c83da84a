"""The size of a sensor that a file does not state."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from ..errors import SourceError
from ..packets import Events
from ..source import MAX_SIDE_PX
from .errors import FormatError

Size: TypeAlias = tuple[int, int]
"""Width and height in pixels."""

KNOWN_SIZES = [(128, 128), (240, 180), (304, 240), (320, 240), (346, 260), (640, 480), (1280, 720)]
_FILLED_SHARE = 0.93
_EVENTS_TO_TRUST_SIZE = 100_000


def size_from_events(chunks: Iterable[Events | int], usual_sizes: Sequence[Size]) -> Size:
    """The known sensor that the events all but fill, or a usual one that holds them, or their extent.

    Raises:
        FormatError: No event lies on any possible sensor.
    """
    width, height = _extent(chunks)
    if not width:
        raise FormatError(
            f"it states no size and has no event within the limit of {MAX_SIDE_PX} pixels a side"
        )
    sizes = [*KNOWN_SIZES, *(size[::-1] for size in KNOWN_SIZES if size[0] != size[1])]
    filled = [
        size for size in sizes if _FILLED_SHARE * size[0] <= width and _FILLED_SHARE * size[1] <= height
    ]
    holding = (size for size in (*filled, *usual_sizes) if width <= size[0] and height <= size[1])
    return next(holding, (width, height))


def _extent(chunks: Iterable[Events | int]) -> Size:
    """Reads no further once many events have filled a known sensor exactly."""
    width = height = seen = 0
    try:
        for events in chunks:
            if isinstance(events, int) or not len(events):
                continue
            x, y = events["x"].copy(), events["y"].copy()  # contiguous, for speed
            if max(x.max(), y.max()) >= MAX_SIDE_PX:
                possible = (x < MAX_SIDE_PX) & (y < MAX_SIDE_PX)
                x, y = x[possible], y[possible]
            if len(x):
                width, height = max(width, int(x.max()) + 1), max(height, int(y.max()) + 1)
            seen += len(events)
            if seen >= _EVENTS_TO_TRUST_SIZE and (width, height) in KNOWN_SIZES:
                break
    except SourceError:
        if not width:  # otherwise the good part plays first
            raise
    return width, height
