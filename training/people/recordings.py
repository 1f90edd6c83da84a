"""Recordings with labels: a user's `NAME.people.csv` files."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evlive.drivers import open_source
from evlive.drivers.errors import ModelError
from evlive.models.frontend import FrontEnd
from evlive.models.people.planes import PeoplePlanes
from evlive.models.people.result import JOINT_NAMES, POSTURES

from ..label_tables import read_columns, recording_beside
from .labels import LABEL, Labels
from .samples import Sample, take_sample

SUFFIX = ".people.csv"
_BOX = ("x", "y", "w", "h")
_JOINTS = tuple(f"{name}_{axis}" for name in JOINT_NAMES for axis in "xy")
_SAMPLE_EVERY_US = 200_000


@dataclass(frozen=True, slots=True)
class LabelledRecording:
    """A user's recording, and the rows of its label file."""

    path: Path
    t_us: NDArray[np.int64] | None
    """The moments that are labelled, in order. None if nobody is there from start to end."""
    people: list[Labels]

    def labels_in(self, start_us: int, end_us: int) -> Labels | None:
        """The last labelled moment within half a window of this window's end, if there is one."""
        if self.t_us is None:
            return np.zeros(0, LABEL)
        half_us = (end_us - start_us) / 2
        first, stop = np.searchsorted(self.t_us, [end_us - half_us, end_us + half_us])
        return self.people[stop - 1] if stop > first else None

    def samples(self) -> Iterator[Sample]:
        """Five a second at most."""
        with open_source(self.path) as source:
            planes, taken_us = PeoplePlanes(source.sensor), -np.inf
            for seen in FrontEnd(source.sensor).run(source):
                planes.observe(seen)
                people = self.labels_in(seen.window.start_us, seen.window.end_us)
                if people is not None and abs(seen.window.end_us - taken_us) >= _SAMPLE_EVERY_US:
                    taken_us = seen.window.end_us
                    yield take_sample(planes, seen, source.sensor, people)


def find_recordings(folder: Path) -> list[LabelledRecording]:
    """Every recording below the folder that has a label file beside it."""
    paths = sorted(folder.rglob(f"[!.]*{SUFFIX}"))
    if not paths:
        raise ModelError(f"{folder} holds no *{SUFFIX}; see docs/people.md")
    return [_read(path) for path in paths]


def _read(path: Path) -> LabelledRecording:
    columns = read_columns(path, ("t_us", *_BOX, *_JOINTS), {"posture": POSTURES})
    times_us, box = columns["t_us"], np.column_stack([columns[name] for name in _BOX])
    if not len(times_us) or not np.isfinite(times_us).all():
        raise ModelError(f"{path}: {'a row has no time' if len(times_us) else 'it has no rows'}")
    somebody = ~np.isnan(box).all(axis=1)
    if (bad := somebody & ~(np.isfinite(box).all(axis=1) & (box[:, 2:] > 0).all(axis=1))).any():
        raise ModelError(f"{path}: the box at {times_us[bad][0]:.0f} us needs x, y, and a positive w and h")
    unknown, labels = np.full(len(box), np.nan), np.zeros(len(box), LABEL)
    labels["box"] = np.hstack([box[:, :2], box[:, :2] + box[:, 2:]])
    joints = np.column_stack([columns.get(name, unknown) for name in _JOINTS]).reshape(
        -1, len(JOINT_NAMES), 2
    )
    labels["seen"], labels["wanted"] = np.isfinite(joints).all(axis=2), somebody
    labels["joints"] = np.where(labels["seen"][..., None], joints, np.nan)
    labels["posture"] = np.nan_to_num(columns.get("posture", unknown), nan=-1)
    order = np.argsort(times_us, kind="stable")
    moments_us, starts = np.unique(times_us[order], return_index=True)
    people = [group[group["wanted"]] for group in np.split(labels[order], starts[1:])]
    return LabelledRecording(
        recording_beside(path, path.name.removesuffix(SUFFIX)), moments_us.astype(np.int64), people
    )
