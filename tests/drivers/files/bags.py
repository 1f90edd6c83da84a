"""ROS bags, serialised by rosbags from the packages' own message definitions."""

import functools
import shutil

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

STORAGES = ("bag", "db3", "mcap")
_SIZE = "std_msgs/Header header\nuint32 height\nuint32 width\n"
_PACKET = f"{_SIZE}uint64 seq\nuint64 time_base\nstring encoding\nbool is_bigendian\nuint8[] events"


@functools.cache
def _typestore(is_ros1):
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    for package in ("dvs_msgs", "prophesee_event_msgs"):
        event = "uint16 x\nuint16 y\nbuiltin_interfaces/Time ts\nbool polarity"
        store.register(get_types_from_msg(event, f"{package}/msg/Event"))
        store.register(get_types_from_msg(f"{_SIZE}{package}/Event[] events", f"{package}/msg/EventArray"))
    store.register(get_types_from_msg(_PACKET, "event_camera_msgs/msg/EventPacket"))
    return store


class Bag:
    """Collects messages, and writes them in the order of their times."""

    def __init__(self, storage, frame_id="camera"):
        self._storage, self._frame_id, self.messages = storage, frame_id, []
        self._store = _typestore(storage == "bag")
        self._types = self._store.types

    def _time(self, t_us):
        return self._types["builtin_interfaces/msg/Time"](t_us // 10**6, t_us % 10**6 * 1000)

    def _add(self, topic, kind, t_us, *fields):
        sequence = [0] if self._storage == "bag" else []
        header = self._types["std_msgs/msg/Header"](*sequence, self._time(t_us), self._frame_id)
        serialize = self._store.serialize_ros1 if self._storage == "bag" else self._store.serialize_cdr
        self.messages.append((t_us, topic, kind, serialize(self._types[kind](header, *fields), kind)))
        return self

    def events(self, topic, events, size=(640, 480), package="dvs_msgs", per_message=3000):
        event = self._types[f"{package}/msg/Event"]
        for start in range(0, len(events), per_message):
            rows = events[start : start + per_message].tolist()
            items = [event(x, y, self._time(t), bool(p)) for t, x, y, p in rows]
            self._add(topic, f"{package}/msg/EventArray", rows[-1][0], *size[::-1], items)
        return self

    def packet(self, topic, stamp_us, encoding, payload, base_ns=0):
        fields = 480, 640, 0, base_ns, encoding, False, np.frombuffer(payload, np.uint8)
        return self._add(topic, "event_camera_msgs/msg/EventPacket", stamp_us, *fields)

    def imu(self, topic, samples):
        vector, unknown = self._types["geometry_msgs/msg/Vector3"], np.zeros(9)
        pose = self._types["geometry_msgs/msg/Quaternion"](0, 0, 0, 1)
        for t_us, gyro, accel in samples.tolist():
            fields = pose, unknown, vector(*gyro), unknown, vector(*accel), unknown
            self._add(topic, "sensor_msgs/msg/Imu", t_us, *fields)
        return self

    def camera_info(self, topic, focal_px=500.0, model="plumb_bob"):
        matrix = np.array([focal_px, 0, 320, 0, focal_px, 240, 0, 0, 1])
        roi = self._types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
        fields = 480, 640, model, np.array([-0.3, 0.1, 0, 0, 0]), matrix, np.zeros(9), np.zeros(12), 0, 0, roi
        return self._add(topic, "sensor_msgs/msg/CameraInfo", 1, *fields)

    def write(self, path, compress=False):
        """A ROS 1 file, or a ROS 2 folder."""
        if self._storage == "bag":
            writer = rosbag1.Writer(path)
            if compress:
                writer.set_compression(writer.CompressionFormat.LZ4)
        else:
            plugin = rosbag2.StoragePlugin.MCAP if self._storage == "mcap" else rosbag2.StoragePlugin.SQLITE3
            writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
            if compress:
                writer.set_compression(rosbag2.CompressionMode.FILE, rosbag2.CompressionFormat.ZSTD)
        with writer:
            kinds = {topic: kind for _, topic, kind, _ in self.messages}
            links = {t: writer.add_connection(t, kind, typestore=self._store) for t, kind in kinds.items()}
            for t_us, topic, _, data in sorted(self.messages, key=lambda message: message[0]):
                writer.write(links[topic], t_us * 1000, data)
        return path

    def write_file(self, path):
        """The storage file alone, under any name."""
        written = self.write(path.parent / "bag_in_the_making")
        (written if written.is_file() else next(written.glob(f"*.{self._storage}"))).rename(path)
        shutil.rmtree(written, ignore_errors=True)
        return path
