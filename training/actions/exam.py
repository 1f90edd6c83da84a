"""The simulated exam: every label, by people and avatars kept out of training."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
from tqdm import tqdm

from evlive.drivers.simulator import SHAKE_TIERS_DEG_S, Pixels, Shake
from evlive.models.settings import PipelineSettings

from ..scenes.filming import Film
from ..scenes.library import Library
from ..scenes.sampler import Plan
from .routines import Stretch, single
from .scoring import Figures, Outcome, promptness, summary, watch
from .skeletons import TAKE_HZ
from .staging import staged
from .takes import LABELS, Takes

Suite: TypeAlias = Literal["exam", "still", "bright", "camouflage"]
"""Dark and shaking; dark and still; good light; good light, with clothes that match the wall."""

_WIDTH, _HEIGHT, _FOCAL_PX = 240, 180, 240.0
_TIERS = tuple(SHAKE_TIERS_DEG_S)


def sit_exam(
    data: Path, split: str, suite: Suite, per_class: int, settings: PipelineSettings
) -> Iterator[Figures]:
    """Figures for all clips, and then for each tier of shake. Other suites have the same clips in each."""
    takes, outcomes = Takes(data, split), []
    with tempfile.TemporaryDirectory() as scratch:
        library = Library(data, split, Path(scratch))
        for number in tqdm(range(per_class * len(LABELS)), suite, unit="clip", disable=None):
            film, stretch = exam_clip(library, takes, suite, number)
            said, tier = watch(film, settings), _TIERS[number % len(_TIERS)]
            outcomes.append(Outcome(stretch.label, said, settings.rate_hz, tier, stretch[1:]))
    yield {"case": suite, "simulated": True, **summary(outcomes), **promptness(outcomes)}
    for tier in _TIERS if suite in ("exam", "still") else ():
        figures = summary([outcome for outcome in outcomes if outcome.name == tier])
        del figures["confusion"]
        yield {"case": f"{suite}: the clips of {tier} shake", "simulated": True, **figures}


def exam_clip(library: Library, takes: Takes, suite: Suite, number: int) -> tuple[Film, Stretch]:
    """The clip of this number, and what is done in it."""
    rng = np.random.default_rng([346, number])
    routines = single(rng, takes, LABELS[number % len(LABELS)])
    speed_deg_s = rng.uniform(*SHAKE_TIERS_DEG_S[_TIERS[number % len(_TIERS)]])
    shake = Shake(speed_deg_s, number) if suite == "exam" else None
    plan = Plan(
        cast="pair" if len(routines) > 1 else "one",
        width=_WIDTH,
        height=_HEIGHT,
        duration_s=routines[0].seconds - 1 / TAKE_HZ,
        frame_hz=90 if shake else 45,
        focal_px=_FOCAL_PX,
        shake=shake,
        plain_wall="camouflage" if suite == "camouflage" else None,
        routine="stand",
        person_share=rng.uniform(0.5, 0.85),
    )
    darkness = float(suite in ("exam", "still"))
    pixels = Pixels(threshold=rng.uniform(0.15, 0.25), darkness=darkness, dark_noise_hz=rng.uniform(1, 5))
    scene = staged(rng, library, plan, routines)
    scene.props, scene.supersampling = [], 1
    return Film(scene, pixels, number, gyro=shake, focal_px=_FOCAL_PX), routines[0].stretches[0]
