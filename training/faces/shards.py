"""Fills a work folder with snapshots, a shard at a time, so that an interrupted run can go on."""

import resource
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from evlive.drivers import open_source
from evlive.models.surfaces.settings import MethodName

from ..tables import read_table
from .corpus import Corpus
from .curriculum import SNAPSHOT_INTERVAL_S, random_view, simulate
from .labels import LabelledClip
from .recordings import LabelledRecording
from .snapshots import Snapshot, load_shard, save_shard, take_snapshots

CLIPS_PER_SHARD = 100


def simulated_snapshots(
    corpus: Corpus, folder: Path, seeds: range, method: MethodName | None = None
) -> list[Snapshot]:
    """The snapshots of one clip for each seed. Shards that the folder already holds are not made again."""
    folder.mkdir(parents=True, exist_ok=True)
    snapshots = []
    for start in tqdm(range(0, len(seeds), CLIPS_PER_SHARD), "simulating", unit="shard", disable=None):
        shard_seeds = seeds[start : start + CLIPS_PER_SHARD]
        path = folder / f"{method or 'mixed'}-{shard_seeds[0]}-{shard_seeds[-1]}.npz"
        if not path.exists():
            save_shard(
                path, (snapshot for seed in shard_seeds for snapshot in simulate(corpus, seed, method))
            )
        snapshots += load_shard(path)
    return snapshots


def recorded_snapshots(
    recordings: list[LabelledRecording], folder: Path, method: MethodName | None = None
) -> list[Snapshot]:
    """Snapshots of each recording, seen with two random settings. New labels or events make a new shard."""
    folder.mkdir(parents=True, exist_ok=True)
    # Each shard stays mapped, which takes a file descriptor.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(soft + len(recordings), hard % 2**63), hard))
    snapshots = []
    for recording in tqdm(recordings, "reading", unit="recording", disable=None):
        file = recording.path.stat()
        key = zlib.crc32(recording.rows.tobytes() + f"{file.st_size} {file.st_mtime_ns}".encode())
        path = folder / f"{method or 'mixed'}-{recording.path.stem}-{key:08x}.npz"
        if not path.exists():
            save_shard(path, _view_twice(recording, np.random.default_rng(key), method))
        snapshots += load_shard(path)
    return snapshots


def _view_twice(
    recording: LabelledRecording, rng: np.random.Generator, method: MethodName | None
) -> Iterator[Snapshot]:
    for _ in range(2):
        with recording.open() as clip:
            view = random_view(rng, max(clip.source.sensor.width, clip.source.sensor.height), method)
            yield from take_snapshots(clip, clip.source, view, SNAPSHOT_INTERVAL_S, rng)


def snapshots_of_nobody(folder: Path, work: Path) -> list[Snapshot]:
    """Of the real recordings that the folder's `index.csv` gives for training, and that show nobody."""

    def view(path: Path) -> Iterator[Snapshot]:
        rng = np.random.default_rng(zlib.crc32(path.name.encode()))
        for _ in range(2):
            with open_source(path) as source:
                settings = replace(random_view(rng, source.sensor.width), rate_hz=30.0)
                yield from take_snapshots(
                    LabelledClip(source, lambda _: []), source, settings, SNAPSHOT_INTERVAL_S, rng
                )

    snapshots = []
    for row in read_table(folder / "index.csv", ["file", "people"], "train") if folder.exists() else ():
        if row["people"] == "0":
            if not (path := work / f"nobody-{Path(row['file']).stem}.npz").exists():
                save_shard(path, view(folder / row["file"]))
            snapshots += load_shard(path)
    return snapshots
