"""Small recordings made from known events, by encoders written apart from the product's decoders."""

import gzip
import struct
import zipfile

import numpy as np

from evlive.drivers import Packet, Sensor, SourceError, make_events, make_imu
from evlive.drivers.files import FileSettings, open_file
from evlive.drivers.files.settings import CHUNK_BYTES
from evlive.drivers.packets import join_events
from evlive.drivers.recording.recorder import Recorder


def random_events(count=2000, *, seed=0, start_us=5000, mean_step_us=20, width=640, height=480):
    random = np.random.default_rng(seed)
    t_us = start_us + random.integers(0, 2 * mean_step_us + 1, count).cumsum()
    return make_events(t_us, *(random.integers(0, limit, count) for limit in (width, height, 2)))


def random_imu(events, *, seed=0):
    random = np.random.default_rng(seed)
    t_us = np.arange(events["t"][0], events["t"][-1], 1000)
    return make_imu(t_us, random.normal(size=(len(t_us), 3)), random.normal(size=(len(t_us), 3)))


class Played:
    """Everything that a file gives, with the error that ended it, if any."""

    def __init__(self, path, chunk_bytes=CHUNK_BYTES, **settings):
        self.packets, self.error = [], None
        with open_file(path, FileSettings(**settings), chunk_bytes=chunk_bytes) as self.source:
            try:
                self.packets.extend(self.source)
            except SourceError as error:
                self.error = str(error)
        self.size = self.source.sensor.width, self.source.sensor.height
        self.events = join_events([packet.events for packet in self.packets])
        self.imu = np.concatenate([make_imu(), *(packet.imu for packet in self.packets)])
        self.dropped = sum(packet.events_dropped for packet in self.packets)

    def is_exactly(self, events):
        return self.error is None and np.array_equal(self.events, events)


def write_raw(path, encoding, words, header=None):
    header = header or f"% format {encoding.upper()};height=480;width=640\n% end\n"
    dtype = {"evt2": "<u4", "evt21": "<u8", "evt3": "<u2"}[encoding]
    path.write_bytes(header.encode() + np.array(words, dtype).tobytes())
    return path


def evt2_words(events):
    words, high = [], None
    for t, x, y, p in events.tolist():
        if t >> 6 != high:
            high = t >> 6
            words.append(0x8 << 28 | high & 0xFFFFFFF)
        words.append(p << 28 | (t & 63) << 22 | x << 11 | y)
    return words


def evt21_words(events):
    return [w << 32 if w >> 31 else (w & ~(31 << 11)) << 32 | 1 << (w >> 11 & 31) for w in evt2_words(events)]


def evt3_words(events):
    """Every third event goes as a vector."""
    words, high = [], None
    for index, (t, x, y, p) in enumerate(events.tolist()):
        if t >> 12 != high:
            high = t >> 12
            words.append(0x8000 | high & 0xFFF)
        words += [0x6000 | t & 0xFFF, y]
        if index % 3:
            words.append(0x2000 | p << 11 | x)
        else:
            mask = 1 << x % 32
            words += [0x3000 | p << 11 | x & ~31, 0x4000 | mask & 0xFFF, 0x4000 | mask >> 12 & 0xFFF]
            words.append(0x5000 | mask >> 24)
    return words


def write_dat(path, events, header="% Version 2\n% Width 640\n% Height 480\n"):
    records = [(t & 0xFFFFFFFF, p << 28 | y << 14 | x) for t, x, y, p in events.tolist()]
    path.write_bytes(header.encode() + bytes([12, 8]) + np.array(records, "<u4").tobytes())
    return path


def write_aedat2(path, events, chip="eu.seebetter.ini.chips.davis.Davis640"):
    """With an IMU sample of 1 g along X and 10 degrees a second about Y after every fiftieth event."""
    records = []
    for index, (t, x, y, p) in enumerate(events.tolist()):
        records.append(((479 - y) << 22 | (639 - x) << 12 | p << 11, t))
        if index % 50 == 0:
            counts = (4096, 0, 0, 7, 0, 328, 0)
            records += [(1 << 31 | channel << 28 | n << 12 | 3 << 10, t) for channel, n in enumerate(counts)]
            records.append((1 << 31 | 0x123, t))  # a frame's pixel
    path.write_bytes(f"#!AER-DAT2.0\r\n# AEChip: {chip}\r\n".encode() + np.array(records, ">u4").tobytes())
    return path


def aedat3_packet(kind, source, records, overflows=0):
    counts = [len(records)] * 3
    return struct.pack("<hhiiiiii", kind, source, records.itemsize, 4, overflows, *counts) + records.tobytes()


def polarity_records(events):
    t, x, y, p = (events[name].astype(np.uint64) for name in "txyp")
    return t % (1 << 31) << 32 | x << 17 | y << 2 | p << 1 | 1


def write_aedat3(path, events):
    """With an IMU sample of 1 g along X and 10 degrees a second about Y before each packet of fifty."""
    packets = [b"#!AER-DAT3.1\r\n#Format: RAW\r\n#Source 1: DAVIS640\r\n#!END-HEADER\r\n"]
    for start in range(0, len(events), 50):
        imu = np.array([(1, events["t"][start], (1, 0, 0, 0, 10, 0, 25))], "<u4,<i4,7<f4")
        packets += aedat3_packet(3, 1, imu), aedat3_packet(1, 1, polarity_records(events[start : start + 50]))
    path.write_bytes(b"".join(packets))
    return path


def write_nmnist(path, events):
    """It holds at most 256x240 pixels: see `SIZES`."""
    t, x, y, p = (events[name].astype(np.int64) for name in "txyp")
    path.write_bytes(np.column_stack([x, y, p << 7 | t >> 16, t >> 8, t]).astype(np.uint8).tobytes())
    return path


def bag_writer(storage):
    def write(path, events):
        from tests.drivers.files.bags import Bag

        return Bag(storage).events("/dvs/events", events).imu("/dvs/imu", random_imu(events)).write_file(path)

    return write


def record(path, events, imu=None, sensor=None, **options):
    recorder = Recorder(path, sensor or Sensor(640, 480, has_imu=imu is not None), **options)
    recorder.write(Packet(events, make_imu() if imu is None else imu), wait=True)
    return recorder.close()


def write_aedat4(path, events):
    record(path, events, random_imu(events))
    return path


def columns(events):
    return {name: events[name] for name in "txyp"}


def write_npz(path, events):
    imu = random_imu(events)
    with path.open("wb") as file:
        np.savez_compressed(file, **columns(events), width=640, height=480, imu_t=imu["t"], gyro=imu["gyro"])
    return path


def write_npy(path, events):
    with path.open("wb") as file:
        np.save(file, np.column_stack(list(columns(events).values())))
    return path


def write_hdf5(path, events):
    import h5py

    with h5py.File(path, "w") as file:
        file.attrs["geometry"] = "640x480"
        file.create_dataset("CD/events", data=events, chunks=(min(300, len(events)),), compression="gzip")
    return path


def write_blosc(path, events):
    import h5py
    import hdf5plugin

    with h5py.File(path, "w") as file:
        for name, values in columns(events).items():
            file.create_dataset(f"events/{name}", data=values, **hdf5plugin.Blosc("zstd", 1))
        file["t_offset"] = 0
    return path


def write_mat(path, events):
    import scipy.io

    with path.open("wb") as file:
        scipy.io.savemat(file, {"events": columns(events), "width": 640, "height": 480})
    return path


def write_text(path, events):
    path.write_text("t,x,y,p\n" + "".join(f"{t},{x},{y},{p}\n" for t, x, y, p in events.tolist()))
    return path


def write_gzip(path, events):
    path.write_bytes(gzip.compress(write_text(path, events).read_bytes(), 1))
    return path


def write_zip(path, events):
    rows = "".join(f"{t / 1e6:.9f} {x} {y} {p}\n" for t, x, y, p in events.tolist())
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("events.txt", f"640 480\n{rows}")
    return path


def events_for(name, *arguments, **options):
    """Random events on the sensor that this writer's files have."""
    width, height = SIZES.get(name, (640, 480))
    return random_events(*arguments, width=width, height=height, **options)


SIZES = {"nmnist": (240, 180)}

# A name's first word is the format.
WRITERS = {
    "evt2": lambda path, events: write_raw(path, "evt2", evt2_words(events)),
    "evt21": lambda path, events: write_raw(path, "evt21", evt21_words(events)),
    "evt3": lambda path, events: write_raw(path, "evt3", evt3_words(events)),
    "dat": write_dat,
    "aedat2": write_aedat2,
    "aedat4": lambda path, events: write_aedat4(path.with_suffix(".aedat4"), events).rename(path),
    "npz": write_npz,
    "npy": write_npy,
    "hdf5": write_hdf5,
    "hdf5 blosc": write_blosc,
    "text": write_text,
    "text gzip": write_gzip,
    "text zip": write_zip,
    "aedat3": write_aedat3,
    "nmnist": write_nmnist,
    "mat": write_mat,
    "ros1": bag_writer("bag"),
    "ros2 db3": bag_writer("db3"),
    "ros2 mcap": bag_writer("mcap"),
}
