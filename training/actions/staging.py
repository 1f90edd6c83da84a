"""Puts routines in a scene, before a simulated sensor."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.demo.body import HIPS
from evlive.drivers.packets import Floats
from evlive.drivers.simulator import Pixels, Shake

from ..scenes.avatars import Outfit
from ..scenes.chance import Rng, log_uniform, pick, pick_weighted
from ..scenes.faults import sample_faults, sample_pixels
from ..scenes.filming import Film
from ..scenes.library import Library
from ..scenes.meshes import project
from ..scenes.performances import Performance
from ..scenes.sampler import Plan, sample_scene
from ..scenes.scene import MeshScene
from .routines import Routine, before_the_lens, daily_life, meeting
from .skeletons import TAKE_HZ, joints_at
from .takes import Takes

_CASTS = {"one": 65.0, "pair": 23.0, "neighbours": 7.0, "things": 3.0, "empty": 2.0}
_CLOSE_SHARES = {"head": (2.2, 6.0), "upper_body": (1.4, 2.4)}
"""The least and the most that a person's height is of the image's."""
_FRAMINGS = 5


@dataclass(frozen=True, slots=True)
class Hardships:
    """The shares of the clips that are filmed in each hard way."""

    shaken: float = 0.08
    dark: float = 0.0
    """Of those with a still camera. A shaking one is always in some darkness."""
    close_up: float = 0.0


@dataclass(frozen=True, slots=True)
class Shot:
    """A scene, what its first actors do, and its events."""

    scene: MeshScene
    routines: list[Routine]
    film: Film


def training_shot(rng: Rng, library: Library, takes: Takes, hardships: Hardships) -> Shot:
    """Anything from a bright room and a still camera to a dark one and a shaking camera."""
    cast, seed = pick_weighted(rng, _CASTS), int(rng.integers(1 << 32))
    shaken = cast != "things" and rng.random() < (0.6 if cast == "empty" else hardships.shaken)
    if rng.random() < hardships.close_up:
        cast, shaken = pick(rng, list(_CLOSE_SHARES)), rng.random() < 0.15
    routines = _routines(rng, takes, cast, 4.5 if shaken else 7.0)
    # The action model's grid is no finer on a larger sensor, which would only be slower to film.
    width, height = pick_weighted(rng, {(170, 128): 0.85, (128, 128): 0.15})
    shares = {rng.uniform(0.45, 0.9): 72.0, rng.uniform(0.24, 0.45): 17.0, rng.uniform(0.9, 1.6): 11.0}
    outfits: dict[Outfit | None, float] = {None: 76, "silhouette": 14, "camouflage": 10 * (not shaken)}
    plan = Plan(
        cast={"things": "nobody", "empty": "nobody", "pair": "pair"}.get(cast, "one"),  # type: ignore[arg-type]
        width=width,
        height=height,
        duration_s=routines[0].seconds - 1 / TAKE_HZ if routines else 4.0,
        frame_hz=60 if shaken else 30,
        focal_px=height * log_uniform(rng, 0.95, 2.4),
        shake=Shake(log_uniform(rng, 5, 130), seed) if shaken else None,
        plain_wall=pick_weighted(rng, outfits),
        routine="stand",
        person_share=pick_weighted(rng, shares),
    )
    if cast in _CLOSE_SHARES:
        scene = _close_up(rng, library, plan, routines[0], log_uniform(rng, *_CLOSE_SHARES[cast]))
    else:
        scene = staged(rng, library, plan, routines)
    scene.supersampling = 1
    if cast == "empty" or (cast != "things" and rng.random() < 0.5):
        scene.props = []
    pixels, faults = sample_pixels(rng), sample_faults(rng, width * height)
    if rng.random() < 0.3:  # a larger sensor's cells hold more pixels, and so more events
        pixels = replace(pixels, threshold=log_uniform(rng, 0.07, 0.15))
    if shaken or rng.random() < hardships.dark:
        darkness = min(1.0, rng.uniform(0, 1.5))
        pixels = Pixels(threshold=rng.uniform(0.1, 0.25), darkness=darkness, dark_noise_hz=rng.uniform(1, 5))
    elif rng.random() < 0.22:
        faults = replace(faults, readout_s=rng.uniform(0.06, 0.16))
    film = Film(
        scene, pixels, seed, gyro=plan.shake, focal_px=plan.focal_px, faults=None if shaken else faults
    )
    return Shot(scene, routines, film)


def staged(rng: Rng, library: Library, plan: Plan, routines: list[Routine]) -> MeshScene:
    """The plan's scene with these routines, from a side and a distance that keep most of them in view."""
    t_s = np.arange(round(plan.duration_s * plan.frame_hz) + 1) / plan.frame_hz
    performances = [Performance(joints_at(one.joints, t_s), one.labels_at(t_s)) for one in routines]
    if not performances:
        return sample_scene(rng, library, plan)
    hips: Floats = np.concatenate([one.joints[:, HIPS] for one in performances]) * (1, 0, 1)
    performances = [one.placed(0, -(hips.min(axis=0) + hips.max(axis=0)) / 2) for one in performances]
    heading = pick(rng, (rng.uniform(-np.pi, np.pi), rng.normal(pick(rng, (-1, 0, 0, 1)) * np.pi / 2, 0.35)))
    if plan.cast == "pair":  # mostly in profile
        x, _, z = np.subtract(*(one.joints[len(t_s) // 2, HIPS] for one in performances))
        heading = pick(rng, (0, np.pi)) - np.arctan2(z, x) + rng.normal(0, 0.45)
    plan = replace(
        plan, cast="one", performances=tuple(one.placed(heading, np.zeros(3)) for one in performances)
    )
    wanted_share = rng.uniform(0.65, 0.95)
    for _ in range(_FRAMINGS):
        scene = sample_scene(rng, library, plan)
        points = project(
            scene.cameras[0], np.concatenate([actor.points[::5] for actor in scene.actors]).reshape(-1, 3)
        )
        if in_view(scene, points).mean() > wanted_share:
            break
        plan = replace(plan, person_share=0.88 * (plan.person_share or 0.7))
    return scene


def _close_up(rng: Rng, library: Library, plan: Plan, routine: Routine, person_share: float) -> MeshScene:
    """The top of a person, mostly from the front."""
    t_s = np.arange(round(plan.duration_s * plan.frame_hz) + 1) / plan.frame_hz
    performance = Performance(joints_at(routine.joints, t_s), routine.labels_at(t_s))
    plan = replace(
        plan,
        focal_px=plan.height * log_uniform(rng, 1.3, 3),
        person_share=person_share,
        performances=(performance.placed(rng.normal(0, 0.5), np.zeros(3)),),
    )
    return sample_scene(rng, library, plan)


def in_view(scene: MeshScene, points: Floats) -> NDArray[np.bool_]:
    """Which of these projected points are in the image."""
    return np.asarray(((points > 0) & (points < (scene.width, scene.height, np.inf))).all(axis=1))


def _routines(rng: Rng, takes: Takes, cast: str, seconds: float) -> list[Routine]:
    if cast == "pair":
        return meeting(rng, takes)
    if cast in _CLOSE_SHARES:
        return [before_the_lens(rng, takes, 4.5, arms_seen=cast == "upper_body")]
    people = [daily_life(rng, takes, seconds) for _ in range({"one": 1, "neighbours": 2}.get(cast, 0))]
    if cast == "neighbours":
        people[1] = people[1].cut(0, people[0].seconds - 1 / TAKE_HZ)
        angle = rng.uniform(0, 2 * np.pi)
        beside = rng.uniform(0.9, 2) * np.array([np.cos(angle), 0, np.sin(angle)])
        joints = Performance(people[1].joints, np.array([])).placed(pick(rng, (0, rng.uniform(0, 7))), beside)
        people[1].joints = joints.joints
    return people
