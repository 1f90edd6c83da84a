"""Teaches a trained model a user's own classes."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch

from evlive.drivers import SourceSettings
from evlive.drivers.errors import ModelError
from evlive.drivers.simulator import Layer
from evlive.drivers.source import Source
from evlive.models.actions.activity import Activity, Foreground
from evlive.models.actions.frames import FRAME_HZ, FrameHistory
from evlive.models.actions.labelling import IDLE, OTHER
from evlive.models.actions.recognizer import FEWEST_FRAMES, RECENT_FRAMES, ActionContract
from evlive.models.actions.sampling import greedy_keyframes
from evlive.models.frontend import FrontEnd, FrontEndSettings
from evlive.models.network import Network

from ..export import read_weights
from .classifier import export_classifier, train_classifier
from .examples import Examples, example
from .filming import film, random_conditions
from .folders import LabelledClip, find_clips, read_each
from .hsts import Design, Hsts
from .staging import empty

_BATCH = 32
_STRIDE_FRAMES = 3
_MOST_SPANS_PER_CLIP = 200
_LEAST_MOVEMENT = 2.0
"""A span with less activity than this, frame for frame, shows nothing."""
_EMPTY_SCENES = 12


def fine_tune(
    data: Path, out: Path, start: Path, steps: int, mirror_alike: bool, source_settings: SourceSettings
) -> None:
    """Write a model of the folder's classes and `idle` to `out`."""
    known = Network(start, ActionContract).contract
    clips, foreground = find_clips(data), Foreground()
    labels = tuple(dict.fromkeys([IDLE, *(clip.label for clip in clips)]))
    if len(labels) < 2:
        raise ModelError(f"{data} needs a class besides {IDLE}")
    out.parent.mkdir(parents=True, exist_ok=True)

    def read(clip: LabelledClip, source: Source) -> list[Examples]:
        return _examples(source, clip.label, foreground)

    by_label: dict[str, list[Examples]] = {label: [] for label in labels}
    for clip, examples in zip(clips, read_each(clips, source_settings, read), strict=True):
        by_label[clip.label] += examples
    # Without these, an empty room would have to be called one of the user's actions.
    for camera in _empty_scenes():
        by_label[IDLE] += _examples(camera, IDLE, foreground)

    torch.manual_seed(0)
    model = Hsts(len(labels), Design(known.size))
    read_weights(model, start, skip=("head.",))
    contract = known.model_copy(update={"labels": labels, "mirror_alike": mirror_alike})
    pools = [(np.array(examples), max(2, _BATCH // len(labels))) for examples in by_label.values()]
    with tempfile.TemporaryDirectory() as scratch:
        train_classifier(model, contract, pools, steps, Path(scratch) / "action.pt", lr=1e-3)
    export_classifier(model, contract, out)


def _examples(source: Source, label: str, foreground: Foreground) -> list[Examples]:
    """A clip's spans, but for those that show little of its action. Long clips are thinned out evenly."""
    found: list[tuple[float, Examples]] = []
    stride = _STRIDE_FRAMES
    for index, frames in enumerate(_spans(source, foreground)):
        if index % stride == 0:
            frames = frames[-RECENT_FRAMES:] if index // stride % 3 == 2 else frames
            found.append(
                (sum(frame.relevance for frame in frames), example(frames, label, label, greedy_keyframes))
            )
        if len(found) > _MOST_SPANS_PER_CLIP:
            found, stride = found[::2], 2 * stride
    if not found:
        raise ModelError(f"it is shorter than {(FEWEST_FRAMES + 2) / FRAME_HZ:.1f} s")
    if label in (IDLE, OTHER):
        return [row for _, row in found]
    fullest = max(movement for movement, _ in found)
    if fullest < _LEAST_MOVEMENT * FEWEST_FRAMES:
        raise ModelError("nothing moves in it")
    return [row for movement, row in found if movement > 0.2 * fullest]


def _spans(source: Source, foreground: Foreground) -> Iterator[list[Activity]]:
    front_end = FrontEnd(source.sensor, FrontEndSettings(rate_hz=FRAME_HZ))
    history = FrameHistory(front_end.camera.width, front_end.camera.height)
    for seen in front_end.run(source):
        history.observe(seen.window, seen.view)
        if len(history.frames) >= FEWEST_FRAMES + 2:
            yield foreground(list(history.frames))


def _empty_scenes() -> Iterator[Source]:
    rng = np.random.default_rng(0)
    for _ in range(_EMPTY_SCENES):
        blocks = rng.uniform(0.1, 0.8, rng.integers(3, 16, 2)).astype(np.float32)
        wall = cv2.blur(cv2.resize(blocks, (173, 130), interpolation=cv2.INTER_NEAREST), (2, 2))
        yield film(empty(Layer(np.asarray(wall, np.float32)), 3.0), random_conditions(rng), rng)
