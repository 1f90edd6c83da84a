"""Faces and actions under high shake: with no compensation, by the events, and by the gyro.

python -m tests.models.motion.without_imu DATA SPLIT FACE_CLIPS ACTION_CLIPS_PER_CLASS
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from evlive.models.actions.labelling import IDLE
from evlive.models.motion import StabilizationSettings
from evlive.models.pipeline import Pipeline
from evlive.models.settings import PipelineSettings
from evlive.training.actions import filming, scoring
from evlive.training.actions.studio import Studio
from evlive.training.faces import clips, evaluate
from evlive.training.faces.corpus import Corpus

VARIANTS = {"none": {"enabled": False}, "events": {"source": "events"}, "gyro": {"source": "imu"}}


def faces(corpus, count, low_light):
    """mAP50 and landmark error."""
    conditions = clips.Conditions(
        face_count_odds=(0, 1), face_px=(80, 220), shake_tier="high", low_light=low_light
    )
    trial = evaluate.Trial(
        "faces",
        lambda: (clips.photo_clip(corpus, conditions, 5_000_000 + seed) for seed in range(count)),
        {name: {"stabilization": variant} for name, variant in VARIANTS.items()},
    )
    rows = evaluate.run_trial(trial, PipelineSettings(people={"enabled": False}), [30])
    return {row["variant"]: (row["map50"], row["nme_large"]) for row in rows}


def actions(studio, per_class, low_light):
    """The clips, and the mean accuracy over classes."""
    outcomes = {name: [] for name in VARIANTS}
    for index, take in enumerate(studio.exam_takes(per_class)):
        rng = np.random.default_rng([346, index])
        shot = studio.exam_shot(take, rng, filming.DAVIS_346)
        camera = filming.film(shot, filming.Conditions("high", float(low_light)), rng)
        packets = list(camera)
        for name, variant in VARIANTS.items():
            changes = {"stabilization": StabilizationSettings(**variant)}
            settings = scoring.settings_for(None, 30).model_copy(update=changes)
            results = Pipeline(replace(camera.sensor, has_imu=name == "gyro"), settings).run(packets)
            said = [result.action.label if result.action else IDLE for result in results]
            outcomes[name].append(scoring.Outcome(shot.label, said, 30, take.person))
    return {name: (len(each), scoring.accuracy(each)["accuracy"]) for name, each in outcomes.items()}


if __name__ == "__main__":
    data, split, face_clips, per_class = Path(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:])
    for low_light in (False, True):
        if face_clips:
            print("faces, low light", low_light, faces(Corpus(data / "faces", split), face_clips, low_light))
        if per_class:
            print("actions, low light", low_light, actions(Studio(data, split), per_class, low_light))
