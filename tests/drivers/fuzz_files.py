"""Feeds damaged files to our parsers, with index checks compiled into the kernels.

    python -m tests.drivers.fuzz_files [SECONDS] [SEED]

A file must play or raise a SourceError, keep its events on the sensor, and give the same events for any
chunking. HDF5 is left out: its parser is not ours. So are bags' containers, but for ROS 1's,
through which the changes reach our readers of messages.
"""

import faulthandler
import logging
import os
import shutil
import sys
import tempfile
import time
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

HANG_S = 120
STREAMED_WORDS = {
    "evt2",
    "evt21",
    "evt3",
    "dat",
    "aedat2",
    "aedat4",
    "aedat4 unpacked",
    "aedat3",
    "nmnist",
    "npy",
}
LEFT_OUT = ("hdf5", "ros2")
CALIBRATION = (
    b"cam0:\n  intrinsics: [250, 251, 177, 130]\n  distortion_coeffs: [0.1]\n  resolution: [346, 260]\n"
)


def mutate(data, random):
    data = bytearray(data)
    for _ in range(random.integers(1, 5)):
        # Half of the changes go to the two ends, where the headers and the indexes are.
        at = int(random.integers(len(data) + 1) if random.random() < 0.5 else random.integers(-200, 200))
        length = int(random.choice([1, 1, 2, 4, 8, 64, 600]))
        match random.integers(6):
            case 0:
                data[at : at + length] = random.bytes(length)
            case 1:
                data[at : at + length] = bytes([random.choice([0, 0x7F, 0x80, 0xFF, 0x4F])]) * length
            case 2:
                data[at : at + 1] = bytes([random.choice(list(b'0123456789.,;-e" \n#%'))])
            case 3:
                data[at:at] = data[:length] if random.random() < 0.5 else b"9" * length
            case 4:
                del data[at : at + length]
            case 5:
                del data[at:]
    return bytes(data)


def without_compression(aedat4):
    """A checksum would stop every change before it reached the FlatBuffers reader."""
    import struct

    import lz4.frame

    position = 18 + struct.unpack_from("<I", aedat4, 14)[0]
    (index_start,) = struct.unpack_from("<q", aedat4, 54)
    data = bytearray(aedat4[:position])
    while position < index_start:
        stream, size = struct.unpack_from("<ii", aedat4, position)
        content = lz4.frame.decompress(aedat4[position + 8 : position + 8 + size])
        data += struct.pack("<ii", stream, len(content)) + content
        position += 8 + size
    struct.pack_into("<i", data, 46, 0)
    struct.pack_into("<q", data, 54, len(data))
    return bytes(data) + lz4.frame.decompress(aedat4[index_start:])


def other_parsers(path):
    """An input, a parser and its refusals, for the parsers that the recordings do not reach."""
    import struct

    from evlive.drivers import SettingsError, SourceSettings
    from evlive.drivers.files.calibration import read_cameras
    from evlive.drivers.files.errors import FormatError
    from evlive.drivers.files.gyro_log import read_gyro_log
    from evlive.drivers.files.ros_messages import EventArrays, EventPackets, Message, camera_info
    from evlive.drivers.imu.lines import GyroLines
    from tests.drivers.files.bags import Bag
    from tests.drivers.files.samples import evt3_words, random_events

    log = b"t(us),gx(d/s),gy,gz,frame\n" + b"".join(b"%d,0.1,-25,3e-2,imu\n" % (n * 1000) for n in range(60))
    events, bag = random_events(40), Bag("mcap")
    bag.events("/a", events).packet("/b", 1, "evt3", np.array(evt3_words(events), "<u2").tobytes())
    array, packet, info = (bytes(message[-1]) for message in bag.camera_info("/c").messages)
    message_errors = FormatError, struct.error, ValueError

    def message():
        return Message(path.read_bytes(), is_cdr=True)

    def live_gyro():
        lines = GyroLines(SourceSettings())
        for line in path.read_bytes().split(b"\n"):
            lines.feed(line)

    return [
        (log, lambda: read_gyro_log(path), FormatError),
        (log, live_gyro, SettingsError),
        (CALIBRATION, lambda: read_cameras(path)[0].lens(346, 260), ValueError),
        (array, lambda: EventArrays().decode(message()), message_errors),
        (packet, lambda: EventPackets().decode(message()), message_errors),
        (info, lambda: camera_info(message(), ""), message_errors),
    ]


def fuzz(folder, seconds, seed):
    from evlive.drivers import SourceError
    from tests.drivers.files.samples import WRITERS, Played, events_for

    events = {name: events_for(name, 200, mean_step_us=200) for name in [*WRITERS, "aedat4 unpacked"]}
    originals = {
        name: write(folder / name, events[name]).read_bytes()
        for name, write in WRITERS.items()
        if not name.startswith(LEFT_OUT)
    }
    originals["aedat4 unpacked"] = without_compression(originals["aedat4"])
    path, random, outcomes = folder / "case", np.random.default_rng(seed), Counter()
    for name, original in originals.items():
        path.write_bytes(original)
        assert Played(path).is_exactly(events[name])
    parsers = other_parsers(path)
    for original, parse, _ in parsers:
        path.write_bytes(original)
        parse()
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        for original, parse, refusals in parsers:
            path.write_bytes(mutate(original, random))
            with suppress(refusals):
                parse()
            outcomes["other parsers"] += 1
        for name, original in originals.items():
            path.write_bytes(mutate(original, random))
            faulthandler.dump_traceback_later(HANG_S, exit=True)
            try:
                played = Played(path)
            except SourceError:
                outcomes["refused"] += 1
                continue
            outcomes["failed" if played.error else "played"] += 1
            assert (played.events["x"] < played.size[0]).all()
            assert (played.events["y"] < played.size[1]).all()
            assert (played.events["p"] <= 1).all()
            if name in STREAMED_WORDS:
                in_pieces = Played(path, int(random.integers(16, 600)))
                assert np.array_equal(played.events, in_pieces.events)
                assert bool(played.error) == bool(in_pieces.error)
    faulthandler.cancel_dump_traceback_later()
    return outcomes


def main(seconds=60, seed=0):
    folder = Path(tempfile.mkdtemp(prefix="evlive-fuzz-"))
    print(f"a failure leaves its input in {folder / 'case'}")
    # Kernels cached without index checks must not be picked up.
    os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(folder / "kernels"))
    assert "numba" not in sys.modules
    logging.disable(logging.WARNING)
    warnings.simplefilter("error", RuntimeWarning)
    print(dict(fuzz(folder, seconds, seed)))
    shutil.rmtree(folder)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
