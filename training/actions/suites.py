"""The measurements of the shipped vocabulary. Each yields rows of figures."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np
from tqdm import tqdm

from evlive.drivers import open_source
from evlive.drivers.simulator import SHAKE_TIERS_DEG_S
from evlive.models.actions.labelling import IDLE, OTHER
from evlive.models.settings import PipelineSettings

from ..tables import read_table
from .filming import DAVIS_346, Conditions, exam_camera, exam_tier, film
from .scoring import Outcome, accuracy, confusion, false_alarms, promptness, watch
from .staging import Look, backdrop, empty
from .studio import Studio

Rows: TypeAlias = Iterator[dict[str, Any]]

_EMPTY_SCENES, _EMPTY_SCENE_S = 40, 15.0
_NOBODY_RECORDINGS = (
    *("davis240_roll.npz", "davis346_newtons_cradle.aedat4", "davis346_street_lz4.aedat4"),
    *("gen3_sparklers_evt2.raw", "gen41_driving_evt3.raw"),
)
_FACE_RECORDINGS = ("face_turning.npz", "dvxplorer_person.aedat4")
_WEIZMANN_HZ = 25


def exam(studio: Studio, settings: PipelineSettings, per_class: int, look: Look = "distinct") -> Rows:
    """Unseen people in low light and three tiers of shake; then the high tier's clips with a still camera."""
    takes = studio.exam_takes(per_class)

    def sit(index: int, tier: str) -> Outcome:
        shot, camera = exam_camera(studio, takes[index], index, tier, look)
        return watch(camera, settings, shot.label, takes[index].person, shot.onset_s)

    outcomes = [sit(index, exam_tier(index)) for index in tqdm(range(len(takes)), "exam", disable=None)]
    yield {
        "case": "all tiers",
        **accuracy(outcomes),
        **promptness(outcomes),
        "confusion": confusion(outcomes),
    }
    tiers = {tier: [i for i in range(len(takes)) if exam_tier(i) == tier] for tier in SHAKE_TIERS_DEG_S}
    for tier, indices in tiers.items():
        yield {"case": f"{tier} shake", **accuracy([outcomes[index] for index in indices])}
    yield {
        "case": "the high tier's clips, still",
        **accuracy([sit(index, "still") for index in tiers["high"]]),
    }


def nobody(data: Path, studio: Studio, settings: PipelineSettings) -> Rows:
    """Scenes in which any named action is a false alarm."""

    def watch_empty(index: int) -> Outcome:
        rng = np.random.default_rng([4, index])
        shot = empty(backdrop(studio.places, rng, *DAVIS_346), _EMPTY_SCENE_S)
        conditions = Conditions(("still", *SHAKE_TIERS_DEG_S)[index % 4], darkness=index // 4 % 2)
        return watch(film(shot, conditions, rng), settings, IDLE, "")

    scenes = tqdm(range(_EMPTY_SCENES), "empty scenes", disable=None)
    yield {"case": "simulated empty scenes", **false_alarms([watch_empty(index) for index in scenes])}
    for name in (*_NOBODY_RECORDINGS, *_FACE_RECORDINGS):
        outcome = watch(open_source(data / "recordings" / name), settings, OTHER, "")
        yield {"case": name, "simulated": False, **false_alarms([outcome])}


def videos(data: Path, settings: PipelineSettings) -> Rows:
    """Sources that no training has seen, through the video source."""
    for name in ("weizmann", "kth_samples", "gmdcsa24"):
        folder = data / "actions" / name
        rows = [
            row for row in read_table(folder / "index.csv", ("clip", "subject")) if row.get("label", True)
        ]
        with tempfile.TemporaryDirectory() as scratch:
            if name == "weizmann":
                folder = _silhouette_videos(folder / "masks.npz", Path(scratch))
            outcomes = [
                watch(open_source(next(folder.glob(f"{row['clip']}.*"))), settings, truth, row["subject"])
                for row in tqdm(rows, name, disable=None)
                for truth in [row.get("label", row["source_label"])]
            ]
        # Falls and daily life are outside the vocabulary, so only what is said of them is of interest.
        yield {
            "case": name,
            **(accuracy(outcomes) if "label" in rows[0] else {}),
            "confusion": confusion(outcomes),
        }


def _silhouette_videos(masks: Path, folder: Path) -> Path:
    for name, frames in np.load(masks).items():
        size = frames.shape[:0:-1]
        writer = cv2.VideoWriter(
            str(folder / f"{name}.avi"), cv2.VideoWriter.fourcc(*"FFV1"), _WEIZMANN_HZ, size, False
        )
        for frame in frames:
            writer.write(60 + 140 * frame)
        writer.release()
    return folder
