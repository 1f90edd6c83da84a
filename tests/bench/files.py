"""Each file format, the commands on files and the Python API, on an input and on one ten times as long."""

import contextlib
import io
import logging
import os
import tempfile
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import cv2
import h5py
import numpy as np

from evlive.drivers import make_events, open_source
from evlive.drivers.packets import join_events, join_imu
from evlive.drivers.simulator import Pixels, Shake, SimulatedCamera
from evlive.drivers.windows import cut_windows
from evlive.models import Stabilizer, Surface
from evlive.service.cli import app
from tests.bench.clips import nodding_faces
from tests.bench.timing import Row
from tests.drivers.files.samples import SIZES, WRITERS, events_for, record
from tests.shared_data import SHARED_DATA

LENGTHS = (1, 10)
TABLE_EVENTS = 100_000
VIDEO_FRAMES = 30
TRAINING_CLIPS = 5


def rows():
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            return [
                *formats(folder),
                *commands(folder),
                video_input(folder),
                *training_samples(),
            ]
    finally:
        logging.disable(logging.NOTSET)


def measure(work, unit, amount, run, inputs):
    """`run` takes each of the two inputs, of which the first holds `amount` and the second ten times that."""
    rates, peaks_mb = [], []
    run(inputs[0])  # compiles and imports
    for length, each in zip(LENGTHS, inputs, strict=True):
        start_s = time.process_time()
        run(each)
        rates.append(amount * length / (time.process_time() - start_s))
        tracemalloc.start()  # in a run of its own, since tracing is slow
        run(each)
        peaks_mb.append(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
    details = {"Ten times as long": rates[1], "Peak MB": peaks_mb[0], "Peak MB, long": peaks_mb[1]}
    return Row(work, rates[0], unit, details=details)


def read(path):
    with open_source(path) as source:
        for _ in source:
            pass


def command(name, *options, new_file=None):
    def run(path):
        with contextlib.redirect_stdout(io.StringIO()):
            assert not app([name, str(path), *map(str, options)], standalone_mode=False)
        if new_file:
            new_file.unlink()

    return run


def formats(folder):
    for name, write in WRITERS.items():
        counts = [TABLE_EVENTS * length for length in LENGTHS]
        paths = [
            write(folder / f"{name}{count}", events_for(name, count, mean_step_us=1)) for count in counts
        ]
        size = "x".join(map(str, SIZES.get(name, (640, 480))))
        yield measure(f"Read {name}, {size}", "M events/s", TABLE_EVENTS / 1e6, read, paths)
        if name.startswith("hdf5"):
            yield measure(
                f"The arrays of that {name} file, by h5py alone",
                "M events/s",
                TABLE_EVENTS / 1e6,
                unpack,
                paths,
            )


def unpack(path):
    with h5py.File(path) as file:
        group = file.get("events") or file["CD"]
        return [dataset[()] for dataset in group.values()]


def commands(folder, width=1280, height=720):
    """On a second of a nodding face before a shaking camera, and on that second ten times over."""
    shake, pixels = Shake(12), Pixels(0.5)
    camera = SimulatedCamera(
        nodding_faces(width, height, 1), width, height, duration_s=1, shake=shake, pixels=pixels, step_hz=120
    )
    packets = list(camera)
    events, imu = join_events([each.events for each in packets]), join_imu([each.imu for each in packets])
    imu = imu[imu["t"] < 1_000_000]
    with_imu, without = ([folder / f"{n}{suffix}" for n in LENGTHS] for suffix in (".aedat4", ".raw"))
    for length, *paths in zip(LENGTHS, with_imu, without, strict=True):
        record(paths[0], repeated(events, length), repeated(imu, length), camera.sensor)
        record(paths[1], repeated(events, length), None, replace(camera.sensor, has_imu=False))

    load, millions = f"{width}x{height}, {len(events) / 1e6:.1f} M events/s", len(events) / 1e6
    yield measure(f"`info`, {load}", "M events/s", millions, command("info"), with_imu)
    for name, paths in (("copy.aedat4", with_imu), ("copy.raw", without)):
        run = command("record", folder / name, new_file=folder / name)
        yield measure(f"`record` {paths[0].suffix} to the same, {load}", "M events/s", millions, run, paths)
    video, settings, out = folder / "out.mp4", folder / "evlive.toml", ("--out", os.devnull)
    for work, run in {
        "`process`": command("process", *out),
        "`process --video`": command("process", *out, "--video", video, new_file=video),
        "`calibrate --seconds 10`": command(
            "calibrate", "--seconds", 10, "--out", settings, new_file=settings
        ),
        "`Stabilizer` and `Surface` at 240 Hz": python_api,
    }.items():
        yield measure(f"{work}, {load}", "x real time", 1, run, with_imu)


def repeated(samples, times):
    samples = np.tile(samples.view(np.uint8), times).view(samples.dtype)
    samples["t"] += np.repeat(np.arange(times) * 1_000_000, len(samples) // times)
    return samples


def python_api(path):
    with open_source(path) as source:
        width, height = source.sensor.width, source.sensor.height
        stabilizer, surface = Stabilizer(width, height), Surface(width, height)
        for window in cut_windows(source, 240):
            stabilizer.add_gyro(window.imu["t"], window.imu["gyro"])
            x, y = stabilizer.warp(window.events, window.end_us)
            x, y = x.round().clip(0, width - 1), y.round().clip(0, height - 1)
            surface.update(make_events(window.events["t"], x, y, window.events["p"]), window.duration_s)


def video_input(folder):
    wall = (255 * nodding_faces(1280, 720, 1)(0)[0].image).astype(np.uint8)
    paths = [folder / f"{length}.mp4" for length in LENGTHS]
    for length, path in zip(LENGTHS, paths, strict=True):
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 30, (1280, 720), isColor=False)
        for frame in range(VIDEO_FRAMES * length):
            writer.write(np.roll(wall, 2 * frame, axis=1))
        writer.release()
    return measure("Read a 1280x720 video as events", "frames/s", VIDEO_FRAMES, read, paths)


def training_samples():
    if not (SHARED_DATA / "faces").exists():
        return
    from evlive.training.faces.corpus import Corpus
    from evlive.training.faces.curriculum import simulate

    corpus = Corpus(SHARED_DATA / "faces", "train")
    list(simulate(corpus, TRAINING_CLIPS))  # compiles
    start_s = time.process_time()
    for seed in range(TRAINING_CLIPS):
        list(simulate(corpus, seed))
    yield Row("Simulate face clips for training", TRAINING_CLIPS / (time.process_time() - start_s), "clips/s")
