"""Scores blinks, shut eyes, gaze and head pose, through the pipeline that the daemon runs."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import find_objects
from scipy.ndimage import label as number_runs

from evlive.drivers import open_source
from evlive.drivers.errors import ModelError
from evlive.drivers.packets import Floats, Image
from evlive.drivers.simulator import Layer, Pixels, SimulatedCamera, placement
from evlive.drivers.source import Source
from evlive.models import Blink, Face, Pipeline, PipelineSettings, Result

from ..scenes.chance import log_uniform, pick
from . import meshes
from .avatar_head import AvatarHead
from .choreography import Choreography
from .corpus import Corpus
from .scene import Actor, FaceScene, backdrop

Row: TypeAlias = dict[str, object]
Suite: TypeAlias = Callable[[Corpus, int, Sequence[PipelineSettings]], Iterator[Row]]

_File = TypeVar("_File")

_FIRST_SEED = 6_000_000
_BLINKED, _DROOPED, _LONGEST_BLINK_S, _NEAR_S = 0.35, 0.7, 0.8, 0.15
_SHUT_S, _SHUT = (1.5, 4.5), 0.3


def blinks(corpus: Corpus, count: int, settings: Sequence[PipelineSettings]) -> Iterator[Row]:
    """In talking videos, against a model's labels. One reported where the lids drooped is let off."""
    names = [name for name in corpus.talk_names if name.startswith("uadfv/")][:count]
    tallies, seconds = np.zeros((len(settings), 3), int), 0.0
    for name in _required(names, "uadfv/ and meshes.npz"):
        _, mesh, frame_hz = corpus.talk(name)
        opening = meshes.eyes_open(mesh).mean(axis=1)
        true_s = [(a, b) for a, b in _spans_s(opening < _BLINKED, frame_hz) if b - a < _LONGEST_BLINK_S]
        drooped_s, seconds = _spans_s(opening < _DROOPED, frame_hz), seconds + len(mesh) / frame_hz
        with open_source(corpus.folder / name) as source:
            for tally, results in zip(tallies, _watch(source, settings), strict=True):
                said = {face.last_blink for result in results for face in result.faces if face.last_blink}
                found = sum(any(_meets(blink, span) for blink in said) for span in true_s)
                false = sum(not any(_meets(blink, span) for span in drooped_s) for blink in said)
                tally += len(true_s), found, false
    for each, (true, found, false) in zip(settings, tallies.tolist(), strict=True):
        figures = {"blinks": true, "found": found, "false": false, "minutes": round(seconds / 60, 2)}
        yield {"clips": "talking videos", "rate_hz": each.rate_hz, **figures}


def shut_eyes(corpus: Corpus, count: int, settings: Sequence[PipelineSettings]) -> Iterator[Row]:
    """Avatars shut their eyes for three seconds, and go on moving, sway a little, or keep quite still."""
    held = np.zeros(len(settings), int)
    for seed in range(count):
        rng = np.random.default_rng(_FIRST_SEED + seed)
        moves = Choreography(rng, _SHUT_S[1], reach=0.3, calm=(0.0, 0.1, 0.6)[seed % 3], calm_from_s=1.0)
        moves.shut_eyes(_SHUT_S[0] - 0.25)
        for index, results in enumerate(_watch(_film(corpus, moves, _SHUT_S[1], rng)[0], settings)):
            faces = [_only_face(result) for result in results if result.t_us >= 1e6 * _SHUT_S[0]]
            held[index] += all(face and face.eyes_open and max(face.eyes_open) < _SHUT for face in faces)
    for each, shut in zip(settings, held.tolist(), strict=True):
        yield {"clips": "shut eyes", "rate_hz": each.rate_hz, "count": count, "shut_throughout": shut}


def gaze(corpus: Corpus, count: int, settings: Sequence[PipelineSettings]) -> Iterator[Row]:
    """Avatars look about, blink and talk. Errors are of the values given, while the eyes are truly open."""
    errors: list[list[tuple[float, float]]] = [[] for _ in settings]
    for seed in range(count):
        rng = np.random.default_rng(_FIRST_SEED + seed)
        moves = Choreography(rng, 2.5, reach=0.3, calm=rng.uniform(0.1, 1))
        moves.use_eyes(rng)
        camera, scene = _film(corpus, moves, 2.5, rng)
        for each, own, results in zip(settings, errors, _watch(camera, settings), strict=True):
            for result in results[round(each.rate_hz / 2) :: max(1, round(each.rate_hz / 30))]:
                truth, face = scene.labels(result.t_us / 1e6, np.eye(3))[0].expression, _only_face(result)
                if truth and truth.eyes_open.min() > 0.6:
                    mouth = math.nan if not face or face.mouth_open is None else face.mouth_open
                    own.append((_gaze_error_deg(face, truth.gaze), abs(mouth - truth.mouth_open)))
    for each, own in zip(settings, errors, strict=True):
        given, means = np.isfinite(own).mean(axis=0).round(3), np.nanmean(own, axis=0).round(3)
        figures = {"gaze_given": given[0], "gaze_error_deg": means[0]}
        yield {
            "clips": "gaze",
            "rate_hz": each.rate_hz,
            **figures,
            "mouth_given": given[1],
            "mouth_error": means[1],
        }


def profiles(corpus: Corpus, count: int, settings: Sequence[PipelineSettings]) -> Iterator[Row]:
    """Level heads of Pointing'04, each photo swaying as a whole. `count` people at most, and ten at most."""
    for pan_deg in (0, 45, 90):
        errors_deg: list[list[float]] = [[] for _ in settings]
        for person in range(1, min(count, 10) + 1):
            for pan in {pan_deg, -pan_deg}:
                pattern = f"pointing04/Person{person:02}/person{person:02}1??+0{pan:+}.jpg"
                (path,) = _required(sorted(corpus.folder.glob(pattern)), pattern)
                photo = np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), np.float32) / np.float32(255)
                for own, results in zip(errors_deg, _watch(_swaying(photo), settings), strict=True):
                    faces = [_only_face(result) for result in results if result.t_us > 500_000]
                    # Its pan is positive towards the image's left.
                    own += [abs(face.pose_deg.yaw + pan) if face else math.nan for face in faces]
        for each, own in zip(settings, errors_deg, strict=True):
            found, error_deg = np.isfinite(own).mean().round(3), np.nanmean(own).round(1)
            yield {
                "clips": f"pan {pan_deg}",
                "rate_hz": each.rate_hz,
                "found": found,
                "yaw_error_deg": error_deg,
            }


SUITES: dict[str, Suite] = {"blinks": blinks, "shut": shut_eyes, "gaze": gaze, "profiles": profiles}


def _watch(source: Source, settings: Sequence[PipelineSettings]) -> Iterator[list[Result]]:
    packets = list(source)
    return (list(Pipeline(source.sensor, each).run(packets)) for each in settings)


def _only_face(result: Result) -> Face | None:
    return result.faces[0] if len(result.faces) == 1 else None


def _required(files: list[_File], what: str) -> list[_File]:
    if not files:
        raise ModelError(f"this suite needs {what} in the data folder; see docs/models.md")
    return files


def _spans_s(is_on: NDArray[np.bool_], frame_hz: float) -> list[tuple[float, float]]:
    return [
        (run.start / frame_hz, (run.stop - 1) / frame_hz) for (run,) in find_objects(number_runs(is_on)[0])
    ]


def _meets(blink: Blink, span_s: tuple[float, float]) -> bool:
    return blink.t_us / 1e6 - _NEAR_S <= span_s[1] and span_s[0] <= (blink.t_us + blink.duration_us) / 1e6


def _gaze_error_deg(face: Face | None, truth: Floats) -> float:
    if not face or not face.gaze_deg:
        return math.nan
    yaw, pitch = math.radians(face.gaze_deg.yaw), math.radians(face.gaze_deg.pitch)
    said = (math.sin(yaw) * math.cos(pitch), -math.sin(pitch), math.cos(yaw) * math.cos(pitch))
    return math.degrees(math.acos(min(1.0, float(truth @ said))))


def _film(
    corpus: Corpus, moves: Choreography, duration_s: float, rng: np.random.Generator
) -> tuple[SimulatedCamera, FaceScene]:
    face_px, (yaw_rad, pitch_rad) = rng.uniform(128, 180), rng.normal(0, (0.25, 0.12))
    head = AvatarHead(pick(rng, _required(corpus.avatars, "valid/")), face_px, rng, yaw_rad, pitch_rad, 0.7)
    scene = FaceScene(346, 260, backdrop(corpus, 346, rng), None)
    scene.actors.append(Actor(head, moves, np.array([173.0, 130.0]), face_px, True))
    pixels = Pixels(threshold=log_uniform(rng, 0.1, 0.3), noise_hz=log_uniform(rng, 0.03, 1))
    return SimulatedCamera(scene, 346, 260, duration_s=duration_s, pixels=pixels, step_hz=60), scene


def _swaying(photo: Image) -> SimulatedCamera:
    def scene(t_s: float) -> list[Layer]:
        return [Layer(photo, placement((0, 0), (8 * math.sin(5 * t_s), 4 * math.sin(7 * t_s))))]

    return SimulatedCamera(scene, *photo.shape[::-1], duration_s=1.5, step_hz=120)
