"""Teaches a trained model a user's own classes."""

import logging
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
import torch

from evlive.drivers import SourceSettings
from evlive.drivers.errors import ModelError
from evlive.drivers.packets import Floats, Image
from evlive.drivers.simulator import Layer, Pixels, Shake, SimulatedCamera
from evlive.drivers.source import Source
from evlive.models.actions.activity import Foreground
from evlive.models.actions.cast import body_of
from evlive.models.actions.frames import FRAME_HZ, FrameHistory
from evlive.models.actions.labelling import IDLE, OTHER
from evlive.models.actions.recognizer import FEWEST_FRAMES, RECENT_FRAMES, ActionContract, Subject
from evlive.models.actions.trails import CORNERS, trails_in
from evlive.models.frontend import FrontEnd
from evlive.models.pipeline import Pipeline
from evlive.models.settings import PipelineSettings

from ..scenes.chance import Rng, pick
from .classifier import Pupil, export_classifier, starting_from, train_classifier
from .examples import Example, cut_example
from .folders import find_clips, read_each

logger = logging.getLogger(__name__)

_BATCH = 32
_STRIDE_FRAMES = 3
_MOST_SPANS_PER_CLIP = 200
_LEAST_MOVEMENT = 2.0
"""A span with less activity than this, frame for frame, shows nothing."""
_EMPTY_SCENES = 12
_PEOPLED_SHARE = 0.9
"""A model judges people if one was found in most of the spans of this share of the clips."""


@dataclass(slots=True)
class _Crops:
    """A clip's examples, cut in both ways."""

    of_motion: list[Example] = field(default_factory=list)
    of_person: list[Example] = field(default_factory=list)


def fine_tune(
    data: Path,
    out: Path,
    start: Path,
    steps: int,
    mirror_alike: bool,
    source_settings: SourceSettings,
    subject: Subject | None = None,
) -> None:
    """Write a model of the folder's classes and `idle` to `out`. The clips may decide its `subject`."""
    clips, foreground = find_clips(data), Foreground()
    labels = tuple(dict.fromkeys([IDLE, *clips.values()]))
    if len(labels) < 2:
        raise ModelError(f"{data} needs a class besides {IDLE}")
    torch.manual_seed(0)
    model = starting_from(start, labels)
    out.parent.mkdir(parents=True, exist_ok=True)

    def read(path: Path, source: Source) -> _Crops:
        return _crops(source, clips[path], foreground, subject != "motion")

    crops = read_each(list(clips), source_settings, read)
    subject = _subject(data, subject, crops)
    # Without these, an empty room would have to be called one of the user's actions.
    crops += [_crops(camera, IDLE, foreground, False) for camera in _empty_scenes()]
    pools: dict[str, list[Example]] = defaultdict(list)
    for clip in crops:
        for example in clip.of_motion + 2 * clip.of_person * (subject == "person"):
            pools[example.label].append(example)

    def draw(rng: Rng) -> list[Example]:
        return [pick(rng, pool) for pool in pools.values() for _ in range(max(2, _BATCH // len(labels)))]

    contract = ActionContract(labels=labels, size=model.size, mirror_alike=mirror_alike, subject=subject)
    with tempfile.TemporaryDirectory() as scratch:
        train_classifier(Pupil(model), contract, draw, steps, Path(scratch) / "action.pt", lr=1e-3)
    export_classifier(model, contract, out)


def _subject(data: Path, wanted: Subject | None, crops: list[_Crops]) -> Subject:
    acting = [clip for clip in crops if clip.of_motion[0].label not in (IDLE, OTHER)] or crops
    peopled = sum(2 * len(clip.of_person) > len(clip.of_motion) for clip in acting)
    if wanted == "person" and not peopled:
        raise ModelError(f"nobody was found in the clips of {data}; use --subject motion")
    subject = wanted or ("person" if peopled >= _PEOPLED_SHARE * len(acting) else "motion")
    if not wanted:
        judged = "each person" if subject == "person" else "whatever moves"
        logger.info("%d of %d clips show a person, so the model will judge %s", peopled, len(acting), judged)
    return subject


def _crops(source: Source, label: str, foreground: Foreground, find_people: bool) -> _Crops:
    """A clip's spans, but for those that show little of its action. Long clips are thinned out evenly."""
    found: list[tuple[float, Example, Example | None]] = []
    stride = _STRIDE_FRAMES
    for index, (activity, trail) in enumerate(_spans(source, foreground, find_people)):
        if index % stride == 0:
            part = slice(-RECENT_FRAMES if index // stride % 3 == 2 else 0, None)
            own = None if trail is None else cut_example(activity[part], trail[part], label)
            found.append(
                (float(np.square(activity[part]).sum()), cut_example(activity[part], None, label), own)
            )
        if len(found) > _MOST_SPANS_PER_CLIP:
            found, stride = found[::2], 2 * stride
    if not found:
        raise ModelError(f"it is shorter than {(FEWEST_FRAMES + 2) / FRAME_HZ:.1f} s")
    if label not in (IDLE, OTHER):
        fullest = max(span[0] for span in found)
        if fullest < _LEAST_MOVEMENT * FEWEST_FRAMES:
            raise ModelError("nothing moves in it")
        found = [span for span in found if span[0] > 0.2 * fullest]
    return _Crops([span[1] for span in found], [span[2] for span in found if span[2]])


def _spans(
    source: Source, foreground: Foreground, find_people: bool
) -> Iterator[tuple[Image, Floats | None]]:
    """At each frame, the span's activity and the trail of the largest person."""
    stages = {"faces": {"enabled": False}, "action": {"enabled": False}, "people": {"enabled": find_people}}
    settings = PipelineSettings.model_validate({"rate_hz": FRAME_HZ, **stages})
    front_end, pipeline = FrontEnd(source.sensor, settings), Pipeline(source.sensor, settings)
    history = FrameHistory(front_end.camera.width, front_end.camera.height)
    for seen in front_end.run(source):
        people = pipeline.step(seen.window).people if find_people else ()
        history.observe(seen.window, seen.view, {person.id: body_of(person) for person in people}.copy)
        if len(frames := list(history.frames)) >= FEWEST_FRAMES + 2:
            trails = [trail for person, trail in trails_in(frames[2:]).items() if person in frames[-1].bodies]
            yield (
                foreground(frames),
                max(trails, key=lambda trail: np.ptp(trail[-1, CORNERS], axis=0).prod(), default=None),
            )


def _empty_scenes() -> Iterator[Source]:
    rng = np.random.default_rng(0)
    for seed in range(_EMPTY_SCENES):
        blocks = rng.uniform(0.1, 0.8, rng.integers(3, 16, 2)).astype(np.float32)
        wall = cv2.blur(cv2.resize(blocks, (173, 130), interpolation=cv2.INTER_NEAREST), (2, 2))
        layers = [Layer(np.asarray(wall, np.float32))]
        yield SimulatedCamera(
            lambda _, layers=layers: layers,  # type: ignore[misc]
            *wall.shape[::-1],
            duration_s=3.0,
            pixels=Pixels(darkness=rng.random()),
            shake=Shake(max(0.0, rng.uniform(-30, 100)), seed),
            step_hz=60,
            seed=seed,
        )
