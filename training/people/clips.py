"""Which scenes the model learns from, and the samples that the front end makes of them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from evlive.drivers.simulator import Shake
from evlive.drivers.simulator.pixels import BLACK_LEVEL
from evlive.models.frontend import FrontEnd, FrontEndSettings
from evlive.models.people.planes import HEIGHT_PX, PeoplePlanes

from ..scenes.avatars import Outfit
from ..scenes.chance import Rng, log_uniform, pick, pick_weighted
from ..scenes.faults import sample_faults, sample_pixels
from ..scenes.filming import Film
from ..scenes.library import Library
from ..scenes.performances import ROUTINES
from ..scenes.sampler import Cast, Plan, sample_scene
from ..scenes.videos import VideoScene
from .labels import labels_of
from .samples import LEAST_EVENTS, Sample, take_sample

_SAMPLE_EVERY_S = 0.25
_DARK_SHARE = 0.1


@dataclass(frozen=True, slots=True)
class Mix:
    """How often each kind of clip is drawn."""

    casts: Mapping[Cast, float]
    routines: Mapping[str, float]
    plain_walls: Mapping[Outfit | None, float]
    cameras: Mapping[str, float]
    video_share: float
    person_shares: tuple[float, float] | None = None
    """The range of `Plan.person_share`, if it is narrower than usual."""


BROAD = Mix(
    casts={"nobody": 24, "one": 42, "pair": 20, "several": 14},
    routines=ROUTINES,
    plain_walls={None: 62, "camouflage": 20, "silhouette": 18},
    cameras={"still": 76, "shaking": 12, "travelling": 12},
    video_share=0.08,
)
HARD = Mix(
    casts={"nobody": 34, "one": 58, "pair": 8},
    routines={"sit and stand": 45, "lie": 33, "stand": 16, "seated": 6},
    plain_walls={None: 55, "camouflage": 8, "silhouette": 37},
    cameras={"still": 92, "shaking": 8},
    video_share=0.0,
    person_shares=(0.4, 1.15),
)
"""What a model that has learnt from `BROAD` still gets wrong: people who are not upright, and objects."""


def simulate_clip(library: Library, mix: Mix, seed: int) -> Iterator[Sample]:
    """The samples of one random clip."""
    rng = np.random.default_rng(seed)
    film, moving = _film(rng, library, mix)
    scene, rate_hz = film.scene, pick(rng, (15, 30, 30))
    settings = FrontEndSettings.model_validate(
        {
            "rate_hz": rate_hz,
            "denoise": rng.random() < 0.9,
            "surface": {
                "method": "log" if rng.random() < 0.93 else pick(rng, ("histogram", "global", "rate", "fft"))
            },
            "stabilization": {"enabled": moving and rng.random() < 0.7},
        }
    )
    planes, due_s, last_frame = PeoplePlanes(film.sensor), rng.uniform(0, 0.5 if not moving else 0.15), -1
    brightness, caused = np.log(scene.image(0) + BLACK_LEVEL), np.zeros((scene.height, scene.width))
    for seen in FrontEnd(film.sensor, settings).run(film):
        planes.observe(seen)
        now_s = seen.window.end_us / 1e6
        frame = int(np.abs(scene.t_s - now_s).argmin())
        if now_s >= due_s and frame != last_frame and (people := scene.people(frame)) is not None:
            # Noise on a person who is at rest must not count as seeing them.
            before, brightness = brightness, np.log(scene.image(frame) + BLACK_LEVEL)
            caused = 0.6 * caused + (np.abs(brightness - before) / film.pixels.threshold - 0.5).clip(0, 3)
            labels = labels_of(people)
            for index, person in enumerate(people):
                chance = 3 * math.sqrt(
                    person.mask.sum() * (seen.noise_hz + 0.2 * film.pixels.shadow_noise_hz)
                )
                least = LEAST_EVENTS * (scene.height / HEIGHT_PX) ** 2 + chance
                labels["wanted"][index] &= caused[person.mask].sum() >= least
            yield take_sample(planes, seen, film.sensor, labels, scene.complete)
            due_s, last_frame = now_s + _SAMPLE_EVERY_S * scene.complete, frame


def _film(rng: Rng, library: Library, mix: Mix) -> tuple[Film, bool]:
    """A film, and whether its camera may move."""
    pixels, seed = sample_pixels(rng), int(rng.integers(1 << 32))
    if rng.random() < _DARK_SHARE:
        pixels = replace(
            pixels,
            threshold=rng.uniform(0.1, 0.25),
            darkness=rng.uniform(0.5, 1),
            dark_noise_hz=rng.uniform(1, 5),
        )
    height = pick_weighted(rng, {128: 0.86, 240: 0.14})
    if library.videos and rng.random() < mix.video_share:
        return Film(VideoScene(rng, library, height), pixels, seed), True
    width = round(height * pick(rng, (1.0, 1.33, 1.33)))
    camera = pick_weighted(rng, mix.cameras)
    shake = Shake(log_uniform(rng, 1, 100), seed) if camera == "shaking" else None
    cast = pick_weighted(rng, mix.casts)
    plain = pick_weighted(rng, mix.plain_walls) if camera == "still" else None
    plan = Plan(
        cast=cast,
        width=width,
        height=height,
        duration_s=rng.uniform(2, 4) if camera == "still" else rng.uniform(0.8, 1.3),
        frame_hz=60 if shake or (height == 128 and rng.random() < 0.3) else 30,
        focal_px=height * log_uniform(rng, 0.8, 2.5),
        shake=shake,
        travelling=camera == "travelling",
        plain_wall=plain,
        routine=pick_weighted(rng, mix.routines),
        person_share=rng.uniform(*mix.person_shares) if mix.person_shares else None,
    )
    faults = sample_faults(rng, width * height) if camera == "still" else None
    gyro = shake if rng.random() < 0.5 else None
    scene = sample_scene(rng, library, plan)
    return Film(scene, pixels, seed, gyro=gyro, focal_px=plan.focal_px, faults=faults), camera != "still"
