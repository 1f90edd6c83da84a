"""Clips of one face that blinks, dozes, looks about and talks, among things that only look like a blink."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

from evlive.drivers.simulator import Pixels, SimulatedCamera, flicker

from ..scenes.chance import Rng, log_uniform, pick, pick_weighted
from ..scenes.faults import sample_pixels
from .animated_photo import AnimatedPhoto
from .avatar_head import AvatarHead
from .choreography import Choreography
from .corpus import Corpus
from .drawn_head import DrawnHead
from .labels import LabelledClip
from .props import clutter
from .scene import Actor, FaceScene, Figure, backdrop
from .talking_head import TalkingHead

Kind: TypeAlias = Literal["avatar", "photo", "video", "drawn"]
_KIND_ODDS: dict[Kind, float] = {"avatar": 0.55, "photo": 0.25, "video": 0.17, "drawn": 0.03}
_KIND_ODDS_AT_REST: dict[Kind, float] = {"photo": 0.55, "video": 0.42, "drawn": 0.03}
_FRAME_SHARE = 1.5  # of the face: small frames are cheap


def close_up(corpus: Corpus, seed: int, *, at_rest: bool = False) -> LabelledClip:
    """A seed fixes everything about the clip. A head `at_rest` hardly moves, but for its eyes and mouth."""
    rng = np.random.default_rng([seed, 4])
    present = {"avatar": corpus.avatars, "photo": corpus.meshes, "video": corpus.talk_names, "drawn": True}
    kinds = _KIND_ODDS_AT_REST if at_rest else _KIND_ODDS
    kind = pick_weighted(rng, {kind: odds for kind, odds in kinds.items() if present[kind]})
    face_px = log_uniform(rng, 64 if kind == "avatar" else 44, 200)
    duration_s = 5.0 if kind != "avatar" and rng.random() < 0.25 else 2.5
    calm = 1.0 if rng.random() < 0.35 else log_uniform(rng, 0.01, 0.5)
    moves = Choreography(rng, duration_s, reach=0.3, calm=calm, calm_from_s=rng.uniform(0, 1.2))
    if at_rest:
        duration_s, moves = 2.0, Choreography(rng, 2.0, reach=0.3, calm=log_uniform(rng, 0.004, 0.06))
    moves.use_eyes(rng)
    if kind == "video" and (at_rest or rng.random() < 0.6):
        moves.stand_still()
    side_px = round(_FRAME_SHARE * face_px)
    scene = FaceScene(side_px, side_px, backdrop(corpus, side_px, rng), None)
    middle = np.full(2, side_px / 2)
    scene.actors.append(Actor(_figure(corpus, kind, face_px, duration_s, rng), moves, middle, face_px, True))
    if rng.random() < 0.2:
        scene.actors.append(_passing_thing(corpus, middle, face_px, duration_s, rng))
    camera = SimulatedCamera(
        scene,
        side_px,
        side_px,
        duration_s=duration_s,
        pixels=sample_pixels(rng)
        if rng.random() < 0.5
        else Pixels(threshold=log_uniform(rng, 0.08, 0.3), noise_hz=log_uniform(rng, 0.02, 1), hot_pixels=0),
        light=_unsteady_light(rng, duration_s) if rng.random() < 0.15 else None,
        step_hz=30 if at_rest else pick(rng, (30, 60) if kind != "photo" else (60, 120)),
        seed=seed,
    )
    return LabelledClip(camera, lambda t_us: scene.labels(t_us / 1e6, np.eye(3)))


def _figure(corpus: Corpus, kind: Kind, face_px: float, duration_s: float, rng: Rng) -> Figure:
    if kind == "avatar":
        yaw_rad, pitch_rad = rng.normal(0, (0.4, 0.2))
        return AvatarHead(pick(rng, corpus.avatars), face_px, rng, yaw_rad, pitch_rad, rng.uniform(0.3, 1.5))
    if kind == "drawn":
        return DrawnHead(face_px, rng)
    if kind == "photo":
        photo = AnimatedPhoto(corpus.open_eyed_photo(rng), face_px, rng)
        photo.image = np.asarray(rng.uniform(0.6, 1) * photo.image ** rng.uniform(0.8, 1.6), np.float32)
        return photo
    frames, mesh, frame_hz = corpus.talk(pick(rng, corpus.talk_names))
    frame_hz *= 1.0 if rng.random() < 0.5 else rng.uniform(0.6, 1.3)
    first = int(rng.integers(max(1, int(len(frames) - duration_s * frame_hz))))
    return TalkingHead(frames, mesh, first, frame_hz, face_px, rng.uniform(0.8, 1.6))


def _passing_thing(corpus: Corpus, middle: np.ndarray, face_px: float, duration_s: float, rng: Rng) -> Actor:
    """A hand or some such, which crosses the face or comes to rest on it."""
    size_px = face_px * rng.uniform(0.4, 1.1)
    moves = Choreography(rng, duration_s, reach=rng.uniform(0.5, 2.5))
    angle_rad, at_s = rng.uniform(0, 2 * np.pi), rng.uniform(0.4, duration_s - 0.4)
    velocity = log_uniform(rng, 3, 15) * np.array([np.cos(angle_rad), np.sin(angle_rad)])
    moves.travel(at_s, velocity, arriving=True)
    moves.travel(at_s + (rng.random() < 0.4) * rng.uniform(0, 1) - 0.1, -velocity)
    return Actor(
        clutter(corpus, size_px, rng), moves, middle + rng.normal(0, 0.2 * face_px, 2), size_px, False
    )


def _unsteady_light(rng: Rng, duration_s: float) -> Callable[[float], float]:
    if rng.random() < 0.6:
        return flicker(rng.uniform(0.03, 0.25), log_uniform(rng, 2, 110))
    start_s, length_s, level = rng.uniform(0, duration_s), log_uniform(rng, 0.05, 2), log_uniform(rng, 0.4, 2)
    return lambda t_s: level if 0 < t_s - start_s < length_s else 1.0
