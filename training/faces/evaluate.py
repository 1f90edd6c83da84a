"""Scores the face models through the pipeline that the daemon runs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from tqdm import tqdm

from evlive.drivers.simulator import SHAKE_TIERS_DEG_S
from evlive.models.pipeline import Pipeline
from evlive.models.settings import PipelineSettings
from evlive.models.surfaces.surface import METHODS

from .clips import Conditions, photo_clip, video_clip
from .corpus import Corpus
from .labels import LabelledClip
from .scores import Scores

RATES_HZ = (30, 240)
SETTLING_US = 300_000
"""A clip starts on a blank surface, so this much of it is not scored."""
_SCORING_HZ = 30
_FIRST_SEED = 5_000_000
_ONE_FACE = Conditions(face_count_odds=(0, 1), face_px=(80, 220))


@dataclass(frozen=True, slots=True)
class Comparison:
    """Some clips, and the settings to compare on them: named changes to `PipelineSettings`."""

    name: str
    clips: Callable[[], Iterable[LabelledClip]]
    variants: dict[str, dict[str, Any]]


def run_comparison(
    comparison: Comparison, settings: PipelineSettings, rates_hz: Iterable[float]
) -> Iterator[dict[str, object]]:
    """One row of figures for each variant and rate."""
    scores = {(variant, rate_hz): Scores() for variant in comparison.variants for rate_hz in rates_hz}
    events = pixel_seconds = 0.0
    for clip in tqdm(comparison.clips(), comparison.name, unit="clip", leave=False, disable=None):
        # A simulation is kept for the next variant. A recording may be too long for that.
        packets = list(clip.source) if len(scores) > 1 else clip.source
        sensor = clip.source.sensor
        for (variant, rate_hz), tally in scores.items():
            changes = {
                "rate_hz": rate_hz,
                "people": {"enabled": False},
                "action": {"enabled": False},
                **comparison.variants[variant],
            }
            results = list(Pipeline(sensor, _changed(settings, changes)).run(packets))
            for result in results[
                round(SETTLING_US * rate_hz / 1e6) : -1 : max(1, round(rate_hz / _SCORING_HZ))
            ]:
                if (labels := clip.labels_at(result.t_us)) is not None:
                    tally.add(result.faces, labels)
        events += sum(result.events for result in results)
        pixel_seconds += sensor.width * sensor.height * len(results) / rate_hz
    for (variant, rate_hz), tally in scores.items():
        activity_hz = round(events / pixel_seconds, 2) if pixel_seconds else None
        yield {
            "clips": comparison.name,
            "activity_hz": activity_hz,
            "variant": variant,
            "rate_hz": rate_hz,
            **tally.summary(),
        }


def simulated_suites(corpus: Corpus, count: int) -> dict[str, list[Comparison]]:
    """Every simulated comparison, each of `count` clips. The seeds are fixed."""
    seeds = range(_FIRST_SEED, _FIRST_SEED + count)

    def photos(conditions: Conditions) -> Callable[[], Iterable[LabelledClip]]:
        return lambda: (photo_clip(corpus, conditions, seed) for seed in seeds)

    def videos() -> Iterable[LabelledClip]:
        return (
            video_clip(corpus, name, _FIRST_SEED + index) for index, name in enumerate(corpus.video_names)
        )

    def at_activity(activity_hz: float) -> Callable[[], Iterable[LabelledClip]]:
        return lambda: (_clip_at_activity(corpus, activity_hz, seed) for seed in seeds)

    default: dict[str, dict[str, Any]] = {"default": {}}
    stabilization = {"on": {}, "off": {"stabilization": {"enabled": False}}}
    denoising = {"filtered": {}, "unfiltered": {"denoise": False}}
    presets = {name: {"surface": {"preset": name}} for name in ("auto", "fes", "blink")}
    faceless = Conditions(face_count_odds=(1,), duration_s=4.0)
    return {
        "photos": [Comparison("photos", photos(Conditions()), default)],
        "videos": [Comparison("videos", videos, default)],
        "shake": [Comparison("still", photos(_ONE_FACE), default)]
        + [
            Comparison(f"{tier} shake", photos(replace(_ONE_FACE, shake_tier=tier)), stabilization)
            for tier in SHAKE_TIERS_DEG_S
        ],
        "tuning": [
            Comparison("sparse", at_activity(1), presets),
            Comparison("dense", at_activity(16), presets),
        ],
        "noise": [
            Comparison("clean", photos(replace(_ONE_FACE, noise_hz=(0.01, 0.1))), denoising),
            Comparison("low light", photos(replace(_ONE_FACE, low_light=True)), denoising),
        ],
        "methods": [
            Comparison(
                "photos", photos(Conditions()), {name: {"surface": {"method": name}} for name in METHODS}
            )
        ],
        "faceless": [
            Comparison("clutter", photos(faceless), default),
            Comparison("clutter and flicker", photos(replace(faceless, flicker_depth=0.2)), default),
        ],
    }


def _clip_at_activity(corpus: Corpus, activity_hz: float, seed: int) -> LabelledClip:
    """Film a scene roughly, to find the contrast threshold at which it gives that many events per pixel."""
    conditions = replace(
        _ONE_FACE, face_px=(120, 280), noise_hz=(activity_hz / 20,) * 2, threshold=(0.2, 0.2)
    )
    for _ in range(2):
        events = sum(
            len(packet.events) for packet in photo_clip(corpus, replace(conditions, step_hz=40), seed).source
        )
        excess = events / (conditions.width * conditions.height * conditions.duration_s * activity_hz)
        threshold = min(max(conditions.threshold[0] * excess**0.75, 0.02), 1.0)
        conditions = replace(conditions, threshold=(threshold, threshold))
    return photo_clip(corpus, conditions, seed)


def _changed(settings: PipelineSettings, changes: dict[str, Any]) -> PipelineSettings:
    values = settings.model_dump()
    for name, change in changes.items():
        values[name] = values[name] | change if isinstance(change, dict) else change
    return PipelineSettings.model_validate(values)
