"""Finds faulty labels by the rules of the LADS paper's Appendix B."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .label_files import Rows

MAX_LABEL_GAP_US = 110_000
"""Labels further apart than this belong to separate stretches."""

_MIN_STRETCH_US = 1_000_000
_REPAIRABLE_SHARE = 0.1
_MAX_DRIFT_SHARE = 0.2

Mask = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Cleaned:
    """The labels that are left, and why the others went."""

    rows: Rows
    removed: Counter[str]
    """Rows by the first rule that they broke."""
    boxes_repaired: int


def clean(rows: Rows) -> Cleaned:
    """A moment with one faulty row is removed whole, since its face would otherwise pass for background."""
    rows = rows.copy()
    reasons = np.full(len(rows), "", object)
    boxes_repaired = 0
    for track_id in np.unique(rows["track_id"]):
        (index,) = np.nonzero((rows["track_id"] == track_id) & ~np.isnan(rows["box"]).all(axis=1))
        track = rows[index]
        for reason, faulty in _faults(track, np.isfinite(rows["landmarks"]).any()).items():
            reasons[index[faulty & (reasons[index] == "")]] = reason
        rows["box"][index] = _enclosing_boxes(track)
        boxes_repaired += int(
            ((rows["box"][index] > track["box"] + 1e-6).any(axis=1) & (reasons[index] == "")).sum()
        )
    reasons[np.isin(rows["t_us"], rows["t_us"][reasons != ""]) & (reasons == "")] = "beside a faulty face"
    reasons[_in_short_stretch(rows["t_us"], reasons == "")] = "in a stretch under one second"
    return Cleaned(rows[reasons == ""], Counter(reasons[reasons != ""]), boxes_repaired)


def _faults(track: Rows, has_landmarks: bool) -> dict[str, Mask]:
    box, landmarks = track["box"], track["landmarks"]
    _, moment, rows_at_moment = np.unique(track["t_us"], return_inverse=True, return_counts=True)
    faults = {
        "several labels at one time": rows_at_moment[moment] > 1,
        "no usable box": ~(box[:, 2:] > 0).all(axis=1) | ~np.isfinite(box).all(axis=1),
    }
    if not has_landmarks:
        return faults
    diagonal = np.hypot(box[:, 2], box[:, 3])
    beyond = np.maximum(box[:, None, :2] - landmarks, landmarks - (box[:, :2] + box[:, 2:])[:, None]).clip(0)
    outside = np.linalg.norm(beyond, axis=2).max(axis=1) >= _REPAIRABLE_SHARE * diagonal
    within_box = landmarks.mean(axis=1) - box[:, :2] - box[:, 2:] / 2
    drift = np.linalg.norm(np.diff(within_box, axis=0, prepend=within_box[:1]), axis=1)
    adjacent = np.diff(track["t_us"], prepend=track["t_us"][:1]) <= MAX_LABEL_GAP_US
    inconsistent = adjacent & (drift > _MAX_DRIFT_SHARE * diagonal)
    return faults | {
        "fewer than five landmarks": ~np.isfinite(landmarks).all(axis=(1, 2)),
        "landmarks outside the box": outside,
        "landmarks out of order": _out_of_order(landmarks),
        "landmarks and box move apart": inconsistent,
        "next to a faulty label": _widen(outside, 2) | _widen(inconsistent, 5),
    }


def _out_of_order(landmarks: np.ndarray) -> Mask:
    x, y = landmarks[:, :, 0].T, landmarks[:, :, 1].T
    left, right, eyes, mouth = (x[0] + x[3]) / 2, (x[1] + x[4]) / 2, (y[0] + y[1]) / 2, (y[3] + y[4]) / 2
    turned = mouth - eyes > right - left
    nose_in_place = np.where(turned, (eyes <= y[2]) & (y[2] <= mouth), (left <= x[2]) & (x[2] <= right))
    return np.asarray(~((x[0] < x[1]) & (x[3] < x[4]) & (y[0] < y[3]) & (y[1] < y[4]) & nose_in_place))


def _enclosing_boxes(track: Rows) -> np.ndarray:
    corner = np.fmin(track["box"][:, :2], track["landmarks"].min(axis=1))
    far = np.fmax(track["box"][:, :2] + track["box"][:, 2:], track["landmarks"].max(axis=1))
    return np.hstack([corner, far - corner])


def _widen(mask: Mask, rows: int) -> Mask:
    widened = mask.copy()
    for shift in range(1, rows + 1):
        widened[shift:] |= mask[:-shift]
        widened[:-shift] |= mask[shift:]
    return widened


def _in_short_stretch(t_us: np.ndarray, kept: Mask) -> Mask:
    breaks = np.flatnonzero(np.diff(kept) | (np.diff(t_us) > MAX_LABEL_GAP_US)) + 1
    short = np.zeros(len(t_us), bool)
    for stretch in np.split(np.arange(len(t_us)), breaks):
        short[stretch] = len(stretch) > 0 and np.ptp(t_us[stretch]) < _MIN_STRETCH_US
    return short & kept
