"""The mix of scenes, sensors and settings that the models learn from. It is wider than the test set."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from evlive.drivers.simulator import SHAKE_TIERS_DEG_S
from evlive.models.surfaces import SurfaceSettings
from evlive.models.surfaces.settings import MethodName

from ..scenes.chance import log_uniform
from .clips import Conditions, photo_clip, video_clip
from .close_ups import close_up
from .corpus import Corpus
from .snapshots import Snapshot, ViewSettings, take_snapshots

SNAPSHOT_INTERVAL_S = 0.2
RESTING_SEEDS = range(500_000, 600_000)
"""Their clips are close-ups of a head at rest, of which little more than the eyes and the mouth shows."""

# Small frames are cheaper, and a network sees every face at one size anyway.
_CROWD = Conditions(
    width=320,
    height=240,
    duration_s=0.75,
    step_hz=72,
    face_count_odds=(0.08, 0.1, 0.22, 0.3, 0.3),
    face_px=(28, 300),
    threshold=(0.07, 0.45),
    noise_hz=(0.02, 2.0),
    profile_share=0.12,
    drawn_share=0.02,
    traveller_share=0.2,
    side_lit_share=0.35,
    small_props=3,
    avatar_share=0.25,
    faint_share=0.2,
)
_CLOSE_UP = replace(_CROWD, width=360, height=360, face_count_odds=(0, 1), face_px=(150, 340))
_LOOKALIKES = replace(_CROWD, face_count_odds=(0.8, 0.2), face_px=(50, 240), step_hz=60, small_props=5)
# Their outlines and trails are far stronger than their features.
_GROUP_PHOTO = replace(
    _CROWD, duration_s=1.6, step_hz=30, face_px=(36, 200), faint_share=0.85, plain_wall=True, small_props=2
)
_SHAKE_SHARE = 0.15
_STABILIZED_SHARE = 0.9
_METHOD_ODDS: dict[MethodName, float] = {
    "log": 0.76,
    "rate": 0.06,
    "global": 0.06,
    "fft": 0.06,
    "histogram": 0.06,
}


def simulate(corpus: Corpus, seed: int, method: MethodName | None = None) -> Iterator[Snapshot]:
    """One clip's snapshots. Given a `method`, they all show that surface."""
    rng = np.random.default_rng([seed, 2])
    conditions = (_CROWD, _CLOSE_UP, _LOOKALIKES, _GROUP_PHOTO)[rng.choice(4, p=[0.65, 0.06, 0.19, 0.1])]
    if rng.random() < 0.08:  # long enough for old trails to litter the surface
        conditions = replace(conditions, duration_s=1.8, traveller_share=0.4)
    if rng.random() < _SHAKE_SHARE:
        tier = str(rng.choice(list(SHAKE_TIERS_DEG_S)))
        conditions = replace(conditions, shake_tier=tier, step_hz=180 if tier == "high" else 120)
    if rng.random() < 0.25:
        conditions = replace(conditions, low_light=True, threshold=(0.07, 0.35))
    if rng.random() < 0.09:
        conditions = replace(
            conditions, flicker_depth=rng.uniform(0.05, 0.3), step_hz=240, threshold=(0.1, 0.45)
        )
    if seed in RESTING_SEEDS:
        clip = close_up(corpus, seed, at_rest=True)
    elif rng.random() < 0.07 and corpus.video_names:
        clip = video_clip(corpus, str(rng.choice(corpus.video_names)), seed, conditions)
    else:
        clip = photo_clip(corpus, conditions, seed)
    packets = list(clip.source)
    for _ in range(2):
        view = random_view(rng, max(conditions.width, conditions.height), method)
        yield from take_snapshots(clip, packets, view, SNAPSHOT_INTERVAL_S, rng)


def random_view(
    rng: np.random.Generator, longer_side_px: int, method: MethodName | None = None
) -> ViewSettings:
    """Front-end settings as users might choose them, mostly the defaults."""
    chosen = list(_METHOD_ODDS)[rng.choice(len(_METHOD_ODDS), p=list(_METHOD_ODDS.values()))]
    method = method or chosen
    surface = SurfaceSettings.model_validate(
        {
            "method": method,
            "preset": str(rng.choice(["auto", "fes", "blink"], p=[0.7, 0.22, 0.08])),
            # Small frames stand in for parts of larger ones.
            "patch_size": None
            if method == "fft"
            else max(4, round(longer_side_px / log_uniform(rng, 4.5, 9))),
        }
    )
    if (surface.method, surface.preset) == ("log", "auto") and rng.random() < 0.35:
        tau = log_uniform(rng, 3, 12)
        surface = surface.model_copy(update={"tau": tau, "falloff": 1 / tau})
    return ViewSettings(
        rate_hz=float(rng.choice([30, 60, 240], p=[0.55, 0.25, 0.2])),
        surface=surface,
        denoise=rng.random() < 0.92,
        stabilize=rng.random() < _STABILIZED_SHARE,
        share_kept=rng.uniform(0.3, 1) if rng.random() < 0.3 else 1.0,
    )
