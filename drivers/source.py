"""What every camera, recording and simulation looks like from outside."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import TypeVar

from typing_extensions import override

from .errors import SourceError
from .lens import Lens
from .packets import Packet

MAX_SIDE_PX = 4096

_Source = TypeVar("_Source", bound="Source")


@dataclass(frozen=True, slots=True)
class Sensor:
    """What the pipeline must know about the device behind a stream. Its size is in pixels.

    Raises:
        SourceError: A side is not from 1 to `MAX_SIDE_PX`.
    """

    width: int
    height: int
    has_imu: bool = False
    lens: Lens | None = None

    def __post_init__(self) -> None:
        if not (0 < self.width <= MAX_SIDE_PX and 0 < self.height <= MAX_SIDE_PX):
            raise SourceError(
                f"a {self.width}x{self.height} sensor is outside the limit "
                f"of 1 to {MAX_SIDE_PX} pixels a side"
            )


class Source(ABC):
    """An open stream of packets, read once. It never paces itself: only a camera makes its reader wait."""

    sensor: Sensor
    name: str
    """What `open_source` takes to open this very source again, a camera's serial number included."""
    format: str
    """A short name for the kind of source, such as `evt3` or `davis`."""
    live: bool = False
    """A camera. It yields a packet, if need be an empty one, every few milliseconds."""
    simulated: bool = False
    grounds: Mapping[str, str] = MappingProxyType({})
    """How a file's size, columns and so on were found out, by topic."""

    @abstractmethod
    def __iter__(self) -> Iterator[Packet]:
        """Yield packets to the end, or to a `SourceError` after the last good one."""

    @property
    def progress(self) -> float | None:
        """The share read so far, from 0 to 1, or None if there is no known end."""
        return None

    def close(self) -> None:  # noqa: B027 - not every source holds a resource
        """Release the file or device. Closing twice is harmless."""

    def __enter__(self: _Source) -> _Source:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class SourceWrapper(Source):
    """Passes for the source that it wraps, and closes it."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.sensor, self.name, self.format = source.sensor, source.name, source.format
        self.live, self.simulated, self.grounds = source.live, source.simulated, source.grounds

    @property
    @override
    def progress(self) -> float | None:
        return self._source.progress

    @override
    def close(self) -> None:
        self._source.close()
