"""Simulated clips with known faces. A seed fixes everything about one."""

from dataclasses import dataclass

import numpy as np

from evlive.drivers.demo.portrait import random_portrait
from evlive.drivers.simulator import (
    SHAKE_TIERS_DEG_S,
    Layer,
    Pixels,
    Shake,
    SimulatedCamera,
    flicker,
    placement,
)
from evlive.drivers.simulator.layers import Scene, project
from evlive.models.faces.geometry import box_of, face_points
from evlive.models.tracking.boxes import share_inside

from ..scenes.chance import log_uniform, pick
from .animated_photo import AnimatedPhoto, rescale
from .avatar_head import AvatarHead
from .choreography import Choreography
from .corpus import Corpus, Photo
from .frame_scene import FrameScene
from .labels import MODEL_LABEL_WEIGHT, Label, LabelledClip
from .props import clutter, ornament
from .scene import MIN_SHARE_IN_VIEW, Actor, FaceScene, Figure, backdrop


@dataclass(frozen=True, slots=True)
class Conditions:
    """What clips are drawn from. The defaults define the test set: changing one changes every figure."""

    width: int = 480
    height: int = 360
    duration_s: float = 1.2
    step_hz: float = 240.0
    face_count_odds: tuple[float, ...] = (0.1, 0.4, 0.25, 0.15, 0.1)
    face_px: tuple[float, float] = (32.0, 340.0)
    threshold: tuple[float, float] = (0.1, 0.35)
    noise_hz: tuple[float, float] = (0.03, 1.0)
    shake_tier: str | None = None
    low_light: bool = False
    flicker_depth: float = 0.0
    profile_share: float = 0.0
    """Full profiles, on top of those that the photos hold anyway."""
    drawn_share: float = 0.0
    traveller_share: float = 0.0
    """People who walk in or out."""
    side_lit_share: float = 0.0
    small_props: int = 0
    avatar_share: float = 0.0
    """Heads that face any way, out to full profile."""
    faint_share: float = 0.0
    """Faces of low contrast that move slowly."""
    plain_wall: bool = False


def photo_clip(corpus: Corpus, conditions: Conditions, seed: int) -> LabelledClip:
    """A scene of animated photos and clutter, filmed."""
    return film(make_scene(corpus, conditions, seed), conditions, seed)


def make_scene(corpus: Corpus, conditions: Conditions, seed: int) -> FaceScene:
    """Cast the faces and the clutter, and give each its movements."""
    # What the test set lacks is drawn from `extras`, so that it stays as it is.
    rng, extras = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 3])
    duration_s = conditions.duration_s
    drift = Choreography(rng, duration_s) if rng.random() < 0.5 else None
    wall = backdrop(corpus, conditions.width, rng)
    if conditions.plain_wall:
        wall = 0.1 * wall + np.float32(extras.uniform(0.03, 0.9))
    scene = FaceScene(conditions.width, conditions.height, wall, drift)
    faces = rng.choice(len(conditions.face_count_odds), p=conditions.face_count_odds)
    smallest_px, largest_px = conditions.face_px
    largest_px = max(smallest_px, largest_px / max(1, faces) ** 0.75)
    for is_face in rng.permutation(
        [True] * faces + [False] * rng.integers(0 if faces else 2, 4 if faces < 3 else 2)
    ):
        size_px = log_uniform(rng, smallest_px, largest_px if is_face else max(smallest_px, largest_px / 2))
        photo = _cast_face(corpus, conditions, size_px, rng) if is_face else clutter(corpus, size_px, rng)
        # Someone who fills the frame has no room to move far.
        choreography = Choreography(rng, duration_s, reach=min(1.0, 0.25 * conditions.height / size_px))
        figure: Figure = photo
        if is_face and extras.random() < conditions.faint_share:
            photo.image = np.asarray(0.6 * photo.image ** extras.uniform(0.35, 0.9), np.float32)
            choreography = Choreography(extras, duration_s, reach=0.6, calm=log_uniform(extras, 0.08, 0.6))
        if is_face and corpus.avatars and extras.random() < conditions.avatar_share:
            figure = _cast_avatar(corpus, size_px, choreography, extras)
        if rng.random() < conditions.traveller_share:
            velocity = np.array([rng.choice([-1, 1]) * log_uniform(rng, 1.5, 16), rng.normal(0, 0.7)])
            choreography.travel(rng.uniform(0.2, 0.7) * duration_s, velocity, arriving=rng.random() < 0.4)
        scene.actors.append(
            Actor(figure, choreography, scene.free_place(size_px, rng), size_px, bool(is_face))
        )
    _add_extras(scene, corpus, conditions, extras)
    return scene


def film(scene: FaceScene, conditions: Conditions, seed: int) -> LabelledClip:
    """Put a simulated camera before a scene."""
    camera = _camera(scene, conditions, seed)
    return LabelledClip(camera, lambda t_us: scene.labels(t_us / 1e6, camera.view(t_us / 1e6)))


def video_clip(corpus: Corpus, name: str, seed: int, conditions: Conditions | None = None) -> LabelledClip:
    """A whole video from a still camera or, given `conditions`, a random part at a random scale."""
    video, rng = corpus.video(name), np.random.default_rng([seed, 0])
    count, height, width = video.frames.shape
    first, scale, drift = 0, 1.0, None
    if conditions:
        first = int(rng.integers(max(1, count - conditions.duration_s * video.frame_hz)))
        scale = conditions.width / width * rng.uniform(0.9, 1.8)
        drift = Choreography(rng, conditions.duration_s) if rng.random() < 0.4 else None
    conditions = conditions or Conditions(width, height, (count - 1) / video.frame_hz, video.frame_hz)
    frames = FrameScene(
        (rescale(frame / np.float32(255), scale) for frame in video.frames[first:]), video.frame_hz
    )
    middle = np.array([conditions.width, conditions.height]) / 2
    anchor = np.array([width, height]) / 2 * scale

    def place(t_s: float) -> np.ndarray:
        return placement(anchor, middle + (20 * drift.at(t_s).offset if drift else 0))

    camera = _camera(lambda t_s: [Layer(layer.image, place(t_s)) for layer in frames(t_s)], conditions, seed)

    def labels_at(t_us: int) -> list[Label]:
        t_s = t_us / 1e6
        homography = camera.view(t_s) @ place(t_s) @ placement((-0.5, -0.5), (-0.5, -0.5), scale)
        labels = []
        for points in video.points[min(count - 1, first + round(t_s * video.frame_hz))]:
            points = project(homography, points)
            in_view = share_inside(box_of(points), (0, 0, conditions.width, conditions.height))
            labels.append(Label(points, MODEL_LABEL_WEIGHT, ignored=in_view < MIN_SHARE_IN_VIEW))
        return labels

    return LabelledClip(camera, labels_at)


def _add_extras(scene: FaceScene, corpus: Corpus, conditions: Conditions, rng: np.random.Generator) -> None:
    for actor in scene.actors:
        if isinstance(photo := actor.figure, AnimatedPhoto) and rng.random() < conditions.side_lit_share:
            across = (np.arange(photo.image.shape[1]) - photo.center[0]) / actor.size_px
            shade = rng.uniform(-0.6, 0.6) * np.tanh((across + rng.normal(0, 0.1)) / rng.uniform(0.05, 0.4))
            photo.image = (photo.image * (1 + shade) / (1 + shade.max())).astype(np.float32)
    for _ in range(rng.integers(conditions.small_props + 1)):
        size_px = log_uniform(rng, 20, 70)
        photo = (ornament if rng.random() < 0.6 else clutter)(corpus, size_px, rng)
        choreography = Choreography(rng, conditions.duration_s)
        scene.actors.insert(
            0, Actor(photo, choreography, scene.free_place(size_px, rng), size_px, is_face=False)
        )


def _cast_face(
    corpus: Corpus, conditions: Conditions, size_px: float, rng: np.random.Generator
) -> AnimatedPhoto:
    if rng.random() < conditions.drawn_share:
        drawn = random_portrait(rng)
        return AnimatedPhoto(
            Photo(drawn.image, face_points(drawn.box, drawn.landmarks), []), size_px, rng, drawn.alpha
        )
    photo = AnimatedPhoto(corpus.photo(rng, profile=rng.random() < conditions.profile_share), size_px, rng)
    # Photos are gamma-encoded, and lit more kindly than most rooms.
    photo.image = np.asarray(rng.uniform(0.6, 1) * photo.image ** rng.uniform(0.9, 1.6), np.float32)
    return photo


def _cast_avatar(
    corpus: Corpus, size_px: float, choreography: Choreography, rng: np.random.Generator
) -> AvatarHead:
    yaw_rad = rng.choice([-1, 1]) * 1.65 * rng.random() ** 0.7
    swing = rng.uniform(1, 3) if rng.random() < 0.3 else 0.0
    choreography.use_eyes(rng)
    if not swing:  # it is then drawn only once
        choreography.hold_expression()
    return AvatarHead(pick(rng, corpus.avatars), size_px, rng, yaw_rad, rng.normal(0, 0.27), swing)


def _camera(scene: Scene, conditions: Conditions, seed: int) -> SimulatedCamera:
    rng = np.random.default_rng([seed, 1])
    pixels = Pixels(
        threshold=log_uniform(rng, *conditions.threshold),
        off_ratio=log_uniform(rng, 0.7, 1.4),
        threshold_spread=rng.uniform(0.05, 0.3),
        noise_hz=log_uniform(rng, *conditions.noise_hz),
        darkness=float(conditions.low_light),
        dark_noise_hz=rng.uniform(1, 5),
        hot_pixels=int(rng.integers(8)),
    )
    tier = conditions.shake_tier
    return SimulatedCamera(
        scene,
        conditions.width,
        conditions.height,
        duration_s=conditions.duration_s,
        pixels=pixels,
        shake=Shake(rng.uniform(*SHAKE_TIERS_DEG_S[tier]), seed) if tier else None,
        light=flicker(conditions.flicker_depth) if conditions.flicker_depth else None,
        step_hz=conditions.step_hz,
        seed=seed,
    )
