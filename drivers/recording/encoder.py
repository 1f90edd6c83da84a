"""What the recorder needs of a file format."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from ..files.notes import Notes
from ..packets import Events, ImuSamples
from ..source import Sensor


class Block(NamedTuple):
    """A piece of a file that can be read without the pieces after it."""

    data: bytes
    events: int
    imu_samples: int = 0
    index_entries: bytes = b""
    """For the index that ends the file."""


class Encoder(ABC):
    """Turns events into bytes and does no I/O. It refuses, at once, a sensor that it cannot describe."""

    max_seconds = float("inf")

    def __init__(self, sensor: Sensor, notes: Notes) -> None:
        self._sensor = sensor
        self._notes = notes

    @abstractmethod
    def header(self, index_start: int | None = None) -> bytes:
        """The file's first bytes. `index_start` is the footer's position, once that is known.

        They are always of one length, since they are written again after the first block and at the end.
        """

    @abstractmethod
    def encode(self, events: Events, imu: ImuSamples, position: int) -> Block:
        """The block for these events and samples, which will be written at byte `position`."""

    def footer(self, index: bytes) -> bytes:
        """The file's last bytes, from all the blocks' `index_entries`."""
        return b""

    def max_footer_bytes(self, index_bytes: int) -> int:
        """The most that `footer` can give for an index of this length, so that a size cap leaves room."""
        return 0
