"""The ROS messages of event cameras, read in place: a general deserialiser makes an object of each event."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..packets import Events, make_events
from .aedat3 import POLARITY_RECORD, polarity_events
from .calibration import CalibratedCamera
from .errors import FormatError
from .evt import ENCODINGS, Decoder
from .sizes import Size

_EVENT_FIELDS = {"names": ["x", "y", "s", "ns", "p"], "formats": ["<u2", "<u2", "<u4", "<u4", "u1"]}
_ROS1_EVENT = np.dtype(_EVENT_FIELDS)  # type: ignore[call-overload]
# CDR aligns each field, so that every event but the first starts two bytes before a multiple of 16.
_CDR_EVENT = np.dtype(_EVENT_FIELDS | {"offsets": [0, 2, 6, 10, 14]})  # type: ignore[call-overload]
_CDR_LITTLE_ENDIAN = b"\0\1"


class Message:
    """A cursor in a serialised message, which starts after its `std_msgs/Header`."""

    def __init__(self, data: bytes, is_cdr: bool) -> None:
        if is_cdr and data[:2] != _CDR_LITTLE_ENDIAN:
            raise struct.error("a message is not little-endian CDR")
        self.is_cdr = is_cdr
        self.data = memoryview(data)[4:]  # after CDR's own header, or ROS 1's sequence number
        self.position = 0
        seconds, nanoseconds = self.take("I", 2)
        self.stamp_us: int = seconds * 1_000_000 + (nanoseconds + 500) // 1000
        self.take_bytes()

    def take(self, code: str, count: int = 1) -> tuple[Any, ...]:
        """The next `count` values of a `struct` code. Past the message's end, raises `struct.error`."""
        size = struct.calcsize(f"<{code}")
        if self.is_cdr and count:
            self.position += -self.position % size
        values = struct.unpack_from(f"<{count}{code}", self.data, self.position)
        self.position += size * count
        return values

    def take_bytes(self) -> memoryview:
        """The next array of bytes, which follows its length."""
        (length,) = self.take("I")
        self.position += length
        if self.position > len(self.data):
            raise struct.error("a message is shorter than it says")
        return self.data[self.position - length : self.position]

    def take_text(self) -> str:
        """The next string."""
        return bytes(self.take_bytes()).rstrip(b"\0").decode(errors="replace")

    def take_size(self) -> Size:
        """The next height and width, as width and height."""
        height, width = self.take("I", 2)
        return width, height


class EventArrays:
    """Decodes `EventArray`s, which dvs_msgs, prophesee_event_msgs and dv_ros_msgs define alike."""

    undated = 0

    def decode(self, message: Message) -> Events:
        """A message's events, in ROS time. A damaged one raises `struct.error`."""
        message.take_size()
        (count,), data, start = message.take("I"), message.data, message.position
        length = count * 16 - 3 if message.is_cdr and count else count * 13
        if not 0 <= len(data) - start - length <= 3 * message.is_cdr:
            raise struct.error("a message's length does not fit its number of events")
        if not count:
            return make_events()
        records: NDArray[Any]
        if message.is_cdr:
            records = np.ndarray(count, _CDR_EVENT, data, start - 2, (16,))
        else:
            records = np.frombuffer(data, _ROS1_EVENT, count, start)
        t_us = records["s"].astype(np.int64) * 1_000_000 + (records["ns"] + 500) // 1000
        events = make_events(t_us, records["x"], records["y"], records["p"] != 0)
        events["x"][0], events["y"][0] = message.take("H", 2)
        return events


class EventPackets:
    """Decodes one topic's `event_camera_msgs/EventPacket`s, in their order. Times are the sensor's."""

    def __init__(self) -> None:
        self._decoders: dict[str, Decoder] = {}

    @property
    def undated(self) -> int:
        """How many events have come before the first time word. They cannot be delivered."""
        return sum(decoder.undated for decoder in self._decoders.values())

    def decode(self, message: Message) -> Events:
        """A message's events. Damage raises `struct.error`, and an unknown encoding `FormatError`."""
        base_ns, encoding, payload = packet_fields(message)
        if encoding in ENCODINGS:
            if encoding not in self._decoders:
                self._decoders[encoding] = Decoder(ENCODINGS[encoding])
            words = np.frombuffer(bytes(payload), ENCODINGS[encoding].word_dtype)  # the copy is aligned
            events, good_words = self._decoders[encoding].decode(words)
            if good_words < len(words):
                raise struct.error(f"a message does not hold {encoding.upper()} words")
            return events
        if encoding == "mono":
            records = np.frombuffer(payload, "<u4,<u2,<u2")
            t_us = base_ns // 1000 + (records["f0"].astype(np.int64) + base_ns % 1000 + 500) // 1000
            return make_events(t_us, records["f1"], records["f2"] & 0x7FFF, records["f2"] >> 15)
        if encoding == "libcaer":
            records = np.frombuffer(payload, POLARITY_RECORD)
            t_us = records["t"].astype(np.int64)
            t_us[1:] += (np.diff(t_us) < -(1 << 30)).cumsum() << 31
            return polarity_events(records, t_us + (base_ns + 500) // 1000)
        raise FormatError(
            f"its events are encoded as {encoding[:20]!r}; evlive reads evt2, evt3, mono and libcaer"
        )


def packet_fields(message: Message) -> tuple[int, str, memoryview]:
    """An `EventPacket`'s time base in nanoseconds, its encoding and its payload."""
    message.take_size()
    _, base_ns = message.take("Q", 2)
    encoding = message.take_text()
    if message.take("?")[0]:
        raise FormatError("its events are big-endian, which evlive does not read")
    return base_ns, encoding, message.take_bytes()


def imu_fields(message: Message) -> tuple[float, ...]:
    """A `sensor_msgs/Imu`'s angular velocity and then its acceleration."""
    values = message.take("d", 37)  # an orientation comes first, and each has nine covariances
    return *values[13:16], *values[25:28]


def camera_info(message: Message, topic: str) -> CalibratedCamera:
    """A `sensor_msgs/CameraInfo`. An uncalibrated camera's focal length is 0."""
    size, model = message.take_size(), message.take_text()
    distortion = message.take("d", *message.take("I"))
    fx, _, cx, _, fy, cy, *_ = message.take("d", 9)
    return CalibratedCamera(
        topic, list(size) if all(size) else [], [fx, fy, cx, cy], list(distortion), model or "plumb_bob"
    )
