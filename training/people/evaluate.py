"""Scores the people stage against exact labels: on simulated scenes, and on a user's recordings."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from evlive.drivers import open_source
from evlive.drivers.simulator import SHAKE_TIERS_DEG_S, Pixels, Shake
from evlive.drivers.windows import cut_windows
from evlive.models import Pipeline, PipelineSettings

from ..scenes.chance import log_uniform, pick_weighted
from ..scenes.filming import Film
from ..scenes.library import Library
from ..scenes.sampler import Cast, Plan, sample_scene
from .labels import labels_of
from .recordings import find_recordings
from .scores import Scores

CONDITIONS = ("good light", "low light", "shake")
_CASTS: dict[Cast, float] = {"nobody": 1, "one": 5, "pair": 2, "several": 2}
_MOMENTS_S = (1.0, 1.4, 1.8, 2.2)
_FIRST_SEED = 1 << 30


def score_scenes(data: Path, settings: Sequence[PipelineSettings], clips: int) -> Iterator[dict[str, Any]]:
    """A row for each condition and settings, on avatars, takes and rooms that training has not seen."""
    with tempfile.TemporaryDirectory() as cache:
        library = Library(data, "test", Path(cache))
        for condition in CONDITIONS:
            scores = [Scores() for _ in settings]
            for seed in range(_FIRST_SEED, _FIRST_SEED + clips):
                _score_film(_film(library, seed, condition), settings, scores)
            for each, score in zip(settings, scores, strict=True):
                yield {"simulated": True, "condition": condition, "rate_hz": each.rate_hz, **score.summary()}


def score_recordings(folder: Path, settings: Sequence[PipelineSettings]) -> Iterator[dict[str, Any]]:
    """A row for each of the settings, over all labelled moments of the folder's recordings."""
    recordings = find_recordings(folder)
    for each in settings:
        scores, simulated = Scores(), False
        for recording in recordings:
            with open_source(recording.path) as source:
                pipeline, simulated = Pipeline(source.sensor, each), simulated or source.simulated
                for window in cut_windows(source, each.rate_hz):
                    people, labels = (
                        pipeline.step(window).people,
                        recording.labels_in(window.start_us, window.end_us),
                    )
                    if labels is not None:
                        scores.add(people, labels)
        yield {"simulated": simulated, "rate_hz": each.rate_hz, **scores.summary()}


def _film(library: Library, seed: int, condition: str) -> Film:
    rng = np.random.default_rng(seed)
    plan = Plan(pick_weighted(rng, _CASTS), duration_s=_MOMENTS_S[-1], person_share=rng.uniform(0.25, 0.95))
    speed_deg_s = log_uniform(rng, SHAKE_TIERS_DEG_S["low"][0], SHAKE_TIERS_DEG_S["high"][1])
    if condition == "shake":
        plan = replace(plan, shake=Shake(speed_deg_s, seed), frame_hz=120)
    pixels = Pixels(darkness=float(condition == "low light"))
    return Film(sample_scene(rng, library, plan), pixels, seed, gyro=plan.shake, focal_px=plan.focal_px)


def _score_film(film: Film, settings: Sequence[PipelineSettings], scores: list[Scores]) -> None:
    packets, scene = list(film), film.scene
    truths = [labels_of(scene.people(int(np.abs(scene.t_s - t_s).argmin())) or ()) for t_s in _MOMENTS_S]
    for each, score in zip(settings, scores, strict=True):
        results = list(Pipeline(film.sensor, each).run(packets))
        for t_s, labels in zip(_MOMENTS_S, truths, strict=True):
            labels["wanted"] &= (labels["box"][:, 2:] - labels["box"][:, :2]).max(axis=1) >= scene.height / 5
            score.add(min(results, key=lambda result: abs(result.t_us - 1e6 * t_s)).people, labels)
