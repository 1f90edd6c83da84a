"""Faces and actions under high shake: with no compensation, by the events, and by the gyro.

python -m tests.models.motion.without_imu DATA SPLIT FACE_CLIPS ACTION_CLIPS_PER_CLASS
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from evlive.models.actions.labelling import IDLE
from evlive.models.motion import StabilizationSettings
from evlive.models.pipeline import Pipeline
from evlive.models.settings import PipelineSettings
from evlive.training.actions import scoring
from evlive.training.actions.exam import exam_clip
from evlive.training.actions.takes import LABELS, Takes
from evlive.training.faces import clips, evaluate
from evlive.training.faces.corpus import Corpus
from evlive.training.scenes.library import Library

VARIANTS = {"none": {"enabled": False}, "events": {"source": "events"}, "gyro": {"source": "imu"}}


def faces(corpus, count, low_light):
    """mAP50 and landmark error."""
    conditions = clips.Conditions(
        face_count_odds=(0, 1), face_px=(80, 220), shake_tier="high", low_light=low_light
    )
    trial = evaluate.Comparison(
        "faces",
        lambda: (clips.photo_clip(corpus, conditions, 5_000_000 + seed) for seed in range(count)),
        {name: {"stabilization": variant} for name, variant in VARIANTS.items()},
    )
    rows = evaluate.run_comparison(trial, PipelineSettings(people={"enabled": False}), [30])
    return {row["variant"]: (row["map50"], row["nme_large"]) for row in rows}


def actions(data, split, per_class):
    """The clips, and the mean accuracy over classes, in the exam's low light."""
    outcomes, takes = {name: [] for name in VARIANTS}, Takes(data, split)
    with tempfile.TemporaryDirectory() as scratch:
        library = Library(data, split, Path(scratch))
        for index in range(per_class * len(LABELS)):
            film, stretch = exam_clip(library, takes, "exam", 3 * index + 2)  # those of high shake
            packets = list(film)
            for name, variant in VARIANTS.items():
                changes = {"stabilization": StabilizationSettings(**variant)}
                settings = scoring.settings_for(None, 30).model_copy(update=changes)
                results = Pipeline(replace(film.sensor, has_imu=name == "gyro"), settings).run(packets)
                said = [result.action.label if result.action else IDLE for result in results]
                outcomes[name].append(scoring.Outcome(stretch.label, said, 30, name, stretch[1:]))
    return {name: (len(each), scoring.summary(each)["accuracy"]) for name, each in outcomes.items()}


if __name__ == "__main__":
    data, split, face_clips, per_class = Path(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:])
    for low_light in (False, True):
        if face_clips:
            print("faces, low light", low_light, faces(Corpus(data / "faces", split), face_clips, low_light))
    if per_class:
        print("actions, low light", actions(data, split, per_class))
