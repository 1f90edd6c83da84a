"""Labelled pictures of the surface, made once by the daemon's own front end and kept on disk."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.packets import Floats, Packet
from evlive.models.faces.geometry import LANDMARKS, box_of
from evlive.models.faces.pose import head_pose
from evlive.models.frontend import FrontEnd, FrontEndSettings, Observation
from evlive.models.motion import StabilizationSettings
from evlive.models.surfaces import SurfaceSettings

from .labels import LabelledClip

LEVELS_PER_EVENT = 10
"""Planes are stored as int8."""

LABEL_DTYPE = np.dtype(
    [
        ("snapshot", "i4"),
        ("points", "f4", (9, 2)),
        ("landmark_weight", "f4"),
        ("pose_deg", "f4", 3),
        ("pose_weight", "f4"),
        ("ignored", "?"),
    ]
)

_MIN_EVENTS_ON_FACE = 25
_MIN_CLUSTERING = 1.4


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The surface at one moment, in `LEVELS_PER_EVENT`, and its `LABEL_DTYPE` rows."""

    planes: NDArray[np.int8]
    labels: NDArray[np.void]


@dataclass(frozen=True, slots=True)
class ViewSettings:
    """How a clip is turned into a surface."""

    rate_hz: float
    surface: SurfaceSettings
    denoise: bool = True
    stabilize: bool = True
    share_kept: float = 1.0
    """Real pixels miss events, being slow or overloaded."""


def observe(
    clip: LabelledClip, packets: Iterable[Packet], view: ViewSettings, rng: np.random.Generator
) -> Iterator[Observation]:
    """`packets` are the clip's own. They come separately so that one simulation can be viewed in two ways."""
    settings = FrontEndSettings(
        rate_hz=view.rate_hz,
        denoise=view.denoise,
        stabilization=StabilizationSettings(enabled=view.stabilize, source="imu"),
        surface=view.surface,
    )
    if view.share_kept < 1:
        packets = (_thinned(packet, view.share_kept, rng) for packet in packets)
    return FrontEnd(clip.source.sensor, settings).run(packets)


def take_snapshots(
    clip: LabelledClip,
    packets: Iterable[Packet],
    view: ViewSettings,
    interval_s: float,
    rng: np.random.Generator,
) -> Iterator[Snapshot]:
    """One of the labelled surfaces in every `interval_s`."""
    wait_s = rng.uniform(0.5, 1.2) * interval_s
    for seen in observe(clip, packets, view, rng):
        window = seen.window
        wait_s -= window.duration_s
        if wait_s > 0 or (labels := clip.labels_at(window.end_us)) is None:
            continue
        wait_s = interval_s
        records = np.zeros(len(labels), LABEL_DTYPE)
        for index, label in enumerate(labels):
            points = seen.view.to_sensor.inverse_points(label.points)
            # A pose that is fitted to landmarks is off by the way each face differs from a typical one.
            fitted = label.pose_deg is None
            records[index] = (
                0,
                points,
                label.landmark_weight,
                head_pose(points[:LANDMARKS]) if fitted else label.pose_deg,
                0.35 * label.landmark_weight if fitted else 1.0,
                label.ignored or _is_blank(seen.planes, points),
            )
        yield Snapshot(np.rint(seen.planes * LEVELS_PER_EVENT).clip(-127, 127).astype(np.int8), records)


def _thinned(packet: Packet, share_kept: float, rng: np.random.Generator) -> Packet:
    kept = np.flatnonzero(rng.random(len(packet.events), np.float32) < share_kept)
    return replace(packet, events=packet.events.take(kept))


def _is_blank(planes: Floats, points: Floats) -> bool:
    """Whether a face's box holds too few events, or mere noise, so that nothing can be learnt from it."""
    left, top, width, height = (max(0, int(value)) for value in box_of(points))
    inside = planes[:, top : top + height, left : left + width]
    cell_px = max(2, min(inside.shape[1:]) // 8)
    rows, columns = inside.shape[1] // cell_px, inside.shape[2] // cell_px
    if not rows * columns or inside[1].sum() < _MIN_EVENTS_ON_FACE:
        return True
    cells = inside[:, : rows * cell_px, : columns * cell_px].reshape(2, rows, cell_px, columns, cell_px)
    # Independent pixels would make the two variances equal.
    between, within = cells.sum(axis=(2, 4)).var(axis=(1, 2)), inside.var(axis=(1, 2)) * cell_px**2
    return bool(np.all(between < _MIN_CLUSTERING * within))


def save_shard(path: Path, snapshots: Iterable[Snapshot]) -> None:
    """Write the pixels, then the index, whose presence shows that the shard is whole."""
    shapes, labels = [], [np.zeros(0, LABEL_DTYPE)]
    with path.with_suffix(".planes").open("wb") as file:
        for number, snapshot in enumerate(snapshots):
            snapshot.planes.tofile(file)
            snapshot.labels["snapshot"] = number
            shapes.append(snapshot.planes.shape)
            labels.append(snapshot.labels)
    unfinished = path.with_suffix(".part")
    with unfinished.open("wb") as file:
        np.savez(file, shapes=np.array(shapes, np.int64).reshape(-1, 3), labels=np.concatenate(labels))
    unfinished.rename(path)


def load_shard(path: Path) -> list[Snapshot]:
    """The pixels stay on disk until they are used."""
    with np.load(path) as index:
        shapes, labels = index["shapes"], index["labels"]
    if not len(shapes):
        return []
    pixels = np.asarray(np.memmap(path.with_suffix(".planes"), np.int8, "r"))
    planes = np.split(pixels, np.cumsum(shapes.prod(axis=1))[:-1])
    groups = np.split(labels, np.searchsorted(labels["snapshot"], np.arange(1, len(shapes))))
    return [
        Snapshot(flat.reshape(shape), group)
        for flat, shape, group in zip(planes, shapes, groups, strict=True)
    ]
