"""Folders of recordings: beside a shell loop over release 0.1.0, and beside event-lads with h5py."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import h5py
import numpy as np

from evlive.drivers import make_events
from evlive.models import iter_surfaces
from evlive.service.cli import app
from tests.bench.clips import film
from tests.bench.scenes import split_windows
from tests.bench.timing import Row
from tests.bench.versions import release
from tests.models.lads_peer import make_peer, peer_update
from tests.service.harness import EVLIVE, environment
from tests.shared_data import SHARED_DATA

CLIPS, LOOP_SAMPLE, CLIPS_WITH_PEOPLE = 100, 3, 10
TWO_SECONDS = ("--seconds", 2)
AS_THE_RELEASE = ("--set", "people.enabled=false")

# A process inherits the peak of the one that starts it, so a small one does.
PEAK_PROGRAM = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def rows():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clip = film(folder / "simulated.npz", 346, 260, events_hz=300_000)
        long = repeated(clip, folder / "simulated_long.npz", times=10)
        real = SHARED_DATA / "recordings" / "face_turning.npz"
        exports = [export_row(each, folder) for each in (long, real) if each.exists()]
        return [*folder_rows(clip, folder), *exports, *memory_rows(clip, long, folder)]


def folder_rows(clip, folder):
    def process(clips, workers, *options):
        data, out = (Path(tempfile.mkdtemp(dir=folder)) for _ in range(2))
        for number, each in enumerate(clips):
            shutil.copyfile(each, data / f"{number}.npz")
        command = [*EVLIVE, "process", data, *TWO_SECONDS, "--out", out, "--workers", workers, *options]
        return seconds(run, *command), {path.name: path.read_bytes() for path in out.glob("*.jsonl")}

    def loop_s(clips):
        sample = [clips[len(clips) * turn // LOOP_SAMPLE] for turn in range(LOOP_SAMPLE)]
        commands = [
            (*release().evlive, "process", each, *TWO_SECONDS, "--out", os.devnull) for each in sample
        ]
        return sum(seconds(run, *command) for command in commands) * len(clips) / LOOP_SAMPLE

    run(*release().evlive, "process", clip, "--out", os.devnull)  # both compile their kernels
    process([clip], 1)
    simulated, loop = [clip] * CLIPS, "beside a shell loop over 0.1.0"
    released_s = loop_s(simulated)
    (one_s, by_one), (two_s, by_two) = (process(simulated, workers, *AS_THE_RELEASE) for workers in (1, 2))
    assert len(by_one) == CLIPS
    assert by_one == by_two
    yield Row(f"{CLIPS} simulated clips, {loop}", two_s, "s", "The other", released_s, "10x")
    yield Row("The same, beside one worker, whose output is identical", two_s, "s", peer=one_s, target="1.7x")
    if real := list(islice(cycle(sorted(SHARED_DATA.glob("real/paf/*.npz"))), CLIPS)):
        real_s, _ = process(real, 2, *AS_THE_RELEASE)
        yield Row(f"{CLIPS} clips of PAF, 170x128, {loop}", real_s, "s", peer=loop_s(real), target="10x")
    people_s, _ = process([clip] * CLIPS_WITH_PEOPLE, 2)
    work = f"{CLIPS_WITH_PEOPLE} simulated clips with people on, {loop}, which finds none"
    yield Row(work, people_s, "s", peer=released_s * CLIPS_WITH_PEOPLE / CLIPS)


def export_row(path, folder):
    for _ in iter_surfaces(path):  # loads the kernels, which the worker inherits
        pass
    arguments = ["export", str(path), "--out", str(folder / "exports")]
    ours_s = seconds(lambda: app(arguments, standalone_mode=False))
    make_peer(64, 64, "log")  # imports torch
    peer_s = seconds(plain_export, path, folder / "plain.h5")
    count, height, width = shape_of(folder / "exports" / f"{path.name}.h5")
    assert abs(shape_of(folder / "plain.h5")[0] - count) <= 1
    work = f"`export`, {path.name}, {count} surfaces of {width}x{height}, beside event-lads with h5py"
    return Row(work, ours_s, "s", peer=peer_s, target="10x")


def plain_export(path, target):
    with np.load(path) as file:
        events = make_events(*(file[name] for name in "txyp"))
        width, height = int(file["width"]), int(file["height"])
    lads, windows = make_peer(width, height, "log", tau=12.5, falloff=0.25), split_windows(events, 30)
    with h5py.File(target, "w") as file:
        shape = len(windows), height, width
        surfaces = file.create_dataset("surfaces", shape, "f4", chunks=(1, height, width), compression="gzip")
        for index, window in enumerate(windows):
            surfaces[index] = peer_update(lads, window, 1 / 30)


def memory_rows(clip, long, folder):
    for command in (("export",), ("process", "--format", "parquet", *AS_THE_RELEASE)):
        out = tempfile.mkdtemp(dir=folder)
        short_mb, long_mb = (peak_mb(*EVLIVE, *command, each, "--out", out) for each in (clip, long))
        work = f"`{' '.join(command[:3])}`: peak memory for 20 s, beside that for 2 s"
        yield Row(work, long_mb, "MB", peer=short_mb, target="1x")


def peak_mb(*command):
    return int(run(sys.executable, "-c", PEAK_PROGRAM, *command)) / (1e6 if sys.platform == "darwin" else 1e3)


def repeated(clip, target, times):
    with np.load(clip) as file:
        arrays = dict(file)
    for name, array in arrays.items():
        if array.ndim:
            laps = [array + lap * 2_000_001 if name in ("t", "imu_t") else array for lap in range(times)]
            arrays[name] = np.concatenate(laps)
    np.savez(target, **arrays)
    return target


def shape_of(path):
    with h5py.File(path) as file:
        return file["surfaces"].shape


def run(*command):
    done = subprocess.run(
        list(map(str, command)), env=environment(models=True), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def seconds(work, *arguments):
    began_s = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began_s
