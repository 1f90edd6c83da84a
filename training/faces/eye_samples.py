"""Labelled patches of eyes and mouths, made once by the daemon's own front end and kept on disk."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from evlive.drivers.packets import Floats, Packet
from evlive.models.faces.geometry import LANDMARKS, box_of
from evlive.models.faces.patches import PATCH_SHAPE, RecentPolarities
from evlive.models.faces.pose import facing_deg, head_pose

from ..scenes.chance import Rng, log_uniform
from ..scenes.faults import Faults
from .close_ups import close_up
from .corpus import Corpus
from .curriculum import random_view
from .labels import Label, LabelledClip
from .shards import CLIPS_PER_SHARD
from .snapshots import observe

MARGIN_CELLS = 4
"""Patches are stored this much larger on each side, so that training can misplace them as landmarks do."""
_STORED_SHAPE = (*PATCH_SHAPE[:2], *(side + 2 * MARGIN_CELLS for side in PATCH_SHAPE[2:]))
SAMPLE_DTYPE = np.dtype(
    [
        ("patches", "f2", _STORED_SHAPE),
        ("open", "f4", 3),
        ("visible", "?", 3),
        ("gaze_deg", "f4", 2),
        ("pose_deg", "f4", 2),
        ("exact", "?"),
        ("moving", "?"),
    ],
    align=True,
)
Samples = NDArray[np.void]
_FAR_EYE_YAW_DEG = 55
_STEADY_SHARE = 0.25  # of the moments in which no lid moves


def eye_samples(corpus: Corpus, folder: Path, seeds: range) -> list[Samples]:
    """The samples of one clip for each seed, in shards. Those that the folder holds are not made again."""
    folder.mkdir(parents=True, exist_ok=True)
    shards = []
    for start in tqdm(range(0, len(seeds), CLIPS_PER_SHARD), "simulating eyes", unit="shard", disable=None):
        shard_seeds = seeds[start : start + CLIPS_PER_SHARD]
        path = folder / f"eyes-{shard_seeds[0]}-{shard_seeds[-1]}.npy"
        if not path.exists():
            with path.with_suffix(".part").open("wb") as file:
                np.save(
                    file, np.concatenate([each for seed in shard_seeds for each in _sample(corpus, seed)])
                )
            path.with_suffix(".part").rename(path)
        shards.append(np.asarray(np.load(path, mmap_mode="r")))
    return shards


def _sample(corpus: Corpus, seed: int) -> Iterator[Samples]:
    clip, rng = close_up(corpus, seed), np.random.default_rng([seed, 5])
    packets = list(clip.source)
    yield from _watch(clip, packets, rng)
    faults = Faults(readout_s=0.03 * (rng.random() < 0.5), echoes=rng.uniform(0, 0.3) * (rng.random() < 0.3))
    starts_us = [0, *(packet.clock_us or 0 for packet in packets)]
    packets = [
        replace(packet, events=faults.spoil(rng, packet.events, clip.source.sensor, start_us, end_us))
        for packet, start_us, end_us in zip(packets, starts_us, starts_us[1:], strict=False)
    ]
    yield from _watch(clip, packets, rng)


def _watch(clip: LabelledClip, packets: list[Packet], rng: Rng) -> Iterator[Samples]:
    # The frame stands in for a part of a larger one.
    view = random_view(rng, round(clip.source.sensor.width * log_uniform(rng, 0.9, 4)))
    view = replace(view, rate_hz=30.0 if rng.random() < 0.5 else rng.uniform(30, 70), stabilize=False)
    recent = RecentPolarities()
    before: Floats = np.ones(2)
    patches = np.empty(_STORED_SHAPE, np.float32)
    for seen in observe(clip, packets, view, rng):
        window = seen.window
        recent.add(
            seen.view.events, window.start_us, window.end_us, seen.planes.shape[1:], [(0, 0, 1e4, 1e4)]
        )
        wanted = rng.random() * view.rate_hz / 30
        if wanted > 1 or window.end_us < 100_000 or not (labels := clip.labels_at(window.end_us)):
            continue
        label = labels[0]
        assert label.expression
        moved, before = abs(label.expression.eyes_open - before).max() > 0.12, label.expression.eyes_open
        if moved or wanted < _STEADY_SHARE:
            size_px = max(box_of(label.points)[2:]) * np.exp(rng.normal(0, 0.08))
            points = label.points + rng.normal(0, 0.008 * size_px, label.points.shape)
            recent.cut(patches, seen.planes, points, size_px)
            yield _record(patches, label, bool(moved))


def _record(patches: np.ndarray, label: Label, moving: bool) -> Samples:
    expression = label.expression
    assert expression
    yaw, pitch, roll = head_pose(label.points[:LANDMARKS]) if label.pose_deg is None else label.pose_deg
    visible = ~np.array(expression.covered) & (yaw > -_FAR_EYE_YAW_DEG, yaw < _FAR_EYE_YAW_DEG, True)
    gaze_deg = expression.gaze_deg * (1, 1 if expression.exact else np.nan)
    opening = (*expression.eyes_open, expression.mouth_open)
    return np.array(
        [(patches, opening, visible, gaze_deg, facing_deg(yaw, pitch, roll), expression.exact, moving)],
        SAMPLE_DTYPE,
    )
