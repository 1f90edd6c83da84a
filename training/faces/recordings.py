"""A user's own recordings with face labels."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evlive.drivers import open_source
from evlive.drivers.errors import ModelError
from evlive.models.faces.geometry import face_points

from ..label_tables import recording_beside
from .cleaning import MAX_LABEL_GAP_US, clean
from .label_files import Rows, read_labels
from .labels import Label, LabelledClip

logger = logging.getLogger(__name__)

_CSV_SUFFIX, _FES_SUFFIX = ".faces.csv", "_bbox.npy"


@dataclass(frozen=True, slots=True)
class LabelledRecording:
    """A user's recording, and the rows of its label file."""

    path: Path
    rows: Rows
    """Cleaned, and in the recording's own time."""

    @contextmanager
    def open(self) -> Iterator[LabelledClip]:
        """Its events and its labels, for as long as the context lasts."""
        with open_source(self.path) as source:
            yield LabelledClip(source, self.labels_at)

    def labels_at(self, t_us: int) -> list[Label] | None:
        """Interpolated between the nearest labelled moments, if they are close and hold the same faces."""
        times = self.rows["t_us"]
        earlier, later = np.searchsorted(times, t_us, "right") - 1, np.searchsorted(times, t_us)
        if earlier < 0 or later == len(times) or times[later] - times[earlier] > MAX_LABEL_GAP_US:
            return None
        before, after = self._faces(times[earlier]), self._faces(times[later])
        if before.keys() != after.keys():
            return None
        share = (t_us - times[earlier]) / max(1, times[later] - times[earlier])
        mixed = [points + share * (after[track_id] - points) for track_id, points in before.items()]
        return [Label(np.nan_to_num(points), float(np.isfinite(points).all())) for points in mixed]

    def _faces(self, t_us: int) -> dict[int, np.ndarray]:
        start, end = np.searchsorted(self.rows["t_us"], [t_us, t_us + 1])
        rows = self.rows[start:end]
        return {
            row["track_id"]: face_points(row["box"], row["landmarks"])
            for row in rows
            if np.isfinite(row["box"][0])
        }


def find_recordings(folder: Path) -> list[LabelledRecording]:
    """Every labelled recording below the folder. What cleaning removed is logged."""
    label_paths = sorted([*folder.rglob(f"[!.]*{_CSV_SUFFIX}"), *folder.rglob(f"[!.]*{_FES_SUFFIX}")])
    if not label_paths:
        raise ModelError(f"{folder} holds no *{_CSV_SUFFIX} or *{_FES_SUFFIX}; see docs/models.md")
    fes_recordings = {f"{path.parent.name}_{path.stem}{_FES_SUFFIX}": path for path in folder.rglob("*.raw")}
    recordings, removed, repaired = [], Counter[str](), 0
    for label_path in label_paths:
        cleaned = clean(read_labels(label_path))
        removed += cleaned.removed
        repaired += cleaned.boxes_repaired
        if len(cleaned.rows):
            stem = label_path.name.removesuffix(_CSV_SUFFIX).removesuffix(_FES_SUFFIX)
            path = fes_recordings.get(label_path.name) or recording_beside(label_path, stem)
            recordings.append(LabelledRecording(path, _on_recordings_clock(cleaned.rows, path, label_path)))
        else:
            logger.warning("%s: no label is left after cleaning", label_path)
    kept = sum(len(recording.rows) for recording in recordings)
    logger.info(
        "labels: %d kept, %d removed, %d boxes enlarged to hold their landmarks",
        kept,
        removed.total(),
        repaired,
    )
    for reason, count in removed.most_common():
        logger.info("  removed %d: %s", count, reason)
    if not recordings:
        raise ModelError(
            f"{folder}: no label is left after cleaning. Times must be microseconds, at most 110 ms apart, "
            "and several faces at a time need a track_id column"
        )
    return recordings


def _on_recordings_clock(rows: Rows, path: Path, label_path: Path) -> Rows:
    with open_source(path) as source:
        first_us = next((int(packet.events["t"][0]) for packet in source if len(packet.events)), 0)
    # Prophesee's tools, which FES was labelled with, start a file's clock at zero.
    if label_path.name.endswith(_FES_SUFFIX) and rows["t_us"][0] < first_us:
        rows["t_us"] += first_us
    if rows["t_us"][-1] < first_us:
        raise ModelError(
            f"{label_path}: the labels end at {rows['t_us'][-1]} us, before the first event at {first_us} us"
        )
    return rows
