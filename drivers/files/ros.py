"""ROS 1 and ROS 2 bags, through rosbags, which needs no ROS."""

import re
import struct
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from rosbags import rosbag1, rosbag2

from ..packets import Events, ImuSamples, make_imu
from .columns import name_words
from .errors import FormatError, NoEventsError
from .file_source import FileSource, choose_stream
from .ros_messages import EventArrays, EventPackets, Message, camera_info, imu_fields, packet_fields
from .sizes import Size

_ARRAYS = r"(dvs|prophesee_event|dv_ros2?)_msgs/msg/EventArray"
_PACKETS = r"event_camera_msgs/msg/EventPacket|event_array_msgs/msg/EventArray"
_IMU, _CAMERA_INFO = "sensor_msgs/msg/Imu", "sensor_msgs/msg/CameraInfo"
_IMU_BATCH = 256
_SAME_CLOCK_US = 10_000_000


class BagSource(FileSource):
    """The events of one topic, with the IMU and the lens of the topics in its namespace."""

    # Damage reaches rosbags' asserts, SQLite and three decompressors, which share no base class.
    _library_errors = (Exception,)

    def _open(self) -> Size | None:
        self._bag = self._open_bag()
        self._topics: dict[str, list[Any]] = defaultdict(list)
        for connection in self._bag.connections:
            if connection.msgcount:
                self._topics[connection.topic].append(connection)
        self._packet_topics = [
            topic for topic in self._topics_of(_PACKETS) if packet_fields(self._first(topic))[1] != "trigger"
        ]
        if not (cameras := sorted([*self._topics_of(_ARRAYS), *self._packet_topics])):
            raise NoEventsError(
                "it has no events of dvs_msgs, prophesee_event_msgs or event_camera_msgs; "
                f"its topics are {', '.join(list(self._topics)[:8]) or 'none'}"
            )
        self._topic = choose_stream(cameras, self._settings.stream)
        self._note("stream", f"{self._topic} ({self._topics[self._topic][0].msgtype})")
        self._decoder().decode(self._first(self._topic))  # an unknown encoding is refused now
        self._find_imu(is_only_camera=len(cameras) == 1)
        width, height = self._first(self._topic).take_size()
        for topic in self._beside_events(_CAMERA_INFO):
            camera = camera_info(self._first(topic), topic)
            if camera.intrinsics[0]:
                self._calibration = camera, topic
            if not width and camera.size:
                width, height = camera.size
        return (width, height) if width else None

    def _open_bag(self) -> Any:
        path = Path(self.name)
        bag: Any = None
        if path.is_dir():
            self.format, suffix = "ros2", ""
            self.companions = sorted(entry for entry in path.iterdir() if entry.is_file())
        elif self._read_at(0, 7) == b"#ROSBAG":
            self.format, bag = "ros1", rosbag1.Reader(path)
        else:
            self.format, suffix = "ros2", ".mcap" if self._read_at(0, 5) == b"\x89MCAP" else ".db3"
        if bag is None:
            # rosbags goes by the suffix, and puts the path in a URI as it is, so it gets a plain link.
            link = Path(
                self._resources.enter_context(tempfile.TemporaryDirectory(prefix="evlive-")), f"bag{suffix}"
            )
            link.symlink_to(path.resolve())
            bag = rosbag2.Reader(link)
        try:
            return self._resources.enter_context(bag)
        except (rosbag1.ReaderError, rosbag2.ReaderError) as error:
            reason = str(error) if self.format == "ros1" else str(error).replace(str(link), path.name)
            if "missing tables" in reason:
                raise NoEventsError("it is a database, but not a ROS 2 bag") from error
            repair = {"ros1": "rosbag reindex", "ros2": "ros2 bag reindex` or `mcap recover"}[self.format]
            fault = f"this ROS {self.format[-1]} bag is cut, damaged or not closed"
            raise FormatError(
                f"{fault} ({reason.splitlines()[0][:120]});\n`{repair}` may repair it"
            ) from error

    def _topics_of(self, types: str) -> list[str]:
        return [
            topic
            for topic, connections in self._topics.items()
            if re.fullmatch(types, connections[0].msgtype)
        ]

    def _beside_events(self, types: str) -> list[str]:
        """The one topic of these types in the events' namespace, or of several the most alike in name."""
        namespace = self._topic.rpartition("/")[0]
        pattern = rf"{re.escape(namespace)}/{'(imu/)?' if namespace else ''}[^/]+"
        likeness = {
            topic: len(name_words(topic) & name_words(self._topic)) - topic.endswith("raw") / 2
            for topic in self._topics_of(types)
            if re.fullmatch(pattern, topic)
        }
        best = [topic for topic, value in likeness.items() if value == max(likeness.values())]
        return best if len(best) == 1 else []

    def _find_imu(self, is_only_camera: bool) -> None:
        own, imus = self._beside_events(_IMU), self._topics_of(_IMU)
        if own:
            self._imu_topic = own[0]
            self._note("imu", own[0])
        elif len(imus) == 1 and is_only_camera:
            self._imu_topic = imus[0]
            advice = (
                "its axes are taken to be the camera's (--imu-axes sets them; evlive calibrate finds them)"
            )
            self._note("imu", f"{imus[0]} is not the camera's own IMU; {advice}", warn=True)
        else:
            if imus:
                self._note(
                    "imu", f"no IMU is used: {', '.join(imus[:4])} may belong to other devices", warn=True
                )
            return
        self._has_imu = True
        self._imu_bag = self._open_bag()  # a reader has one cursor
        self._imu_offset_us = self._sensor_minus_ros_us()
        if self._imu_offset_us:
            self._note(
                "imu", f"{self.grounds['imu']}, moved to the sensor's clock by the first messages' stamps"
            )

    def _sensor_minus_ros_us(self) -> int:
        """A packet is stamped when it reaches the host, so the least delayed one ties the clocks best."""
        decoder, offsets_us = self._decoder(), []
        for message in islice(self._messages(self._bag, self._topic), 50):
            if len(events := decoder.decode(message)) and message.stamp_us:
                offsets_us.append(int(events["t"][0]) - message.stamp_us)
        offset_us = max(offsets_us, default=0)
        return offset_us if self._topic in self._packet_topics and abs(offset_us) > _SAME_CLOCK_US else 0

    def _decoder(self) -> EventArrays | EventPackets:
        return EventPackets() if self._topic in self._packet_topics else EventArrays()

    def _messages(self, bag: Any, topic: str) -> Iterator[Message]:
        for _, _, data in bag.messages([each for each in bag.connections if each.topic == topic]):
            yield Message(data, self.format == "ros2")

    def _first(self, topic: str) -> Message:
        for message in self._messages(self._bag, topic):
            return message
        raise struct.error(f"the messages of {topic} are missing")

    def _read_events(self) -> Iterator[Events | int]:
        decoder, undated, count = self._decoder(), 0, 0
        total = sum(connection.msgcount for connection in self._topics[self._topic])
        for count, message in enumerate(self._messages(self._bag, self._topic), 1):
            self._progress = min(count / total, 1)
            events = decoder.decode(message)
            yield decoder.undated - undated
            yield events
            undated = decoder.undated
        if count < total:
            raise FormatError(f"cut after {count} of its {total} messages of events")

    def _read_imu(self) -> Iterator[ImuSamples]:
        messages = self._messages(self._imu_bag, self._imu_topic)
        while batch := list(islice(messages, _IMU_BATCH)):
            readings = np.array([imu_fields(message) for message in batch]).clip(-1e30, 1e30)
            t_us = [message.stamp_us + self._imu_offset_us for message in batch]
            yield make_imu(t_us, readings[:, :3], readings[:, 3:])
