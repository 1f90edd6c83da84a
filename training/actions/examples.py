"""Cuts labelled clips out of a shot's activity, as the daemon would at some moment."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.packets import Floats
from evlive.models.actions.activity import Activity
from evlive.models.actions.clips import CHANNELS, Sampler, cut_clip
from evlive.models.actions.frames import SPAN_FRAMES
from evlive.models.actions.labelling import IDLE
from evlive.models.actions.recognizer import FEWEST_FRAMES

from .hsts import KEYFRAMES, SIDE

POSE_JOINTS = ((3, 3), (0, 0), (5, 9), (7, 11), (13, 17), (14, 18))
"""Head, hips, elbows, hands, knees and ankles. Left and right are not told apart."""

EXAMPLE_DTYPE = np.dtype(
    [
        ("pixels", "u1", (KEYFRAMES, SIDE, SIDE, CHANNELS)),
        ("joints", "f4", (KEYFRAMES, len(POSE_JOINTS), 2, 2)),  # in the clip's pixels; NaN if unknown
        ("label", "U64"),
        ("kind", "U80"),
    ]
)
Examples: TypeAlias = NDArray[Any]

_BARELY_BEGUN, _RECOGNISABLE = 0.12, 0.25


def example(
    frames: Sequence[Activity], label: str, kind: str, sampler: Sampler, joints: Floats | None = None
) -> Examples:
    clip = cut_clip(frames, KEYFRAMES, SIDE, sampler)
    result = np.zeros((), EXAMPLE_DTYPE)
    result["pixels"], result["label"], result["kind"], result["joints"] = clip.pixels, label, kind, np.nan
    if joints is not None:
        crops = clip.crops[:, None, None]
        result["joints"] = (joints[clip.keyframes][:, POSE_JOINTS] - crops[..., :2]) * SIDE / crops[
            ..., 2:
        ] - 0.5
    return result


def coverage(effort: Floats) -> Floats:
    """How much of the action the span that ends with each frame holds, next to the fullest span."""
    held = np.convolve(effort, np.ones(SPAN_FRAMES))[: len(effort)]
    return np.asarray(held / (held.max() + 1e-12))


def span(last: int) -> slice:
    return slice(max(0, last + 1 - SPAN_FRAMES), last + 1)


def random_spans(effort: Floats, count: int, rng: np.random.Generator) -> Iterator[tuple[slice, bool]]:
    """Spans spread over a shot, the fuller the likelier, and whether each holds the action or nothing.

    Some hold only the action's start or end, so that the network learns to be unsure of those.
    """
    share = coverage(effort)
    undisturbed = np.convolve(effort == 0, np.ones(SPAN_FRAMES))[: len(effort)] == 0
    weights = np.where(share < _BARELY_BEGUN, 0.12 * undisturbed, (share > _RECOGNISABLE) * share**1.5) + 1e-9
    weights[: FEWEST_FRAMES - 1] = 0
    done = weights.cumsum()
    for last in np.searchsorted(done, (np.arange(count) + rng.uniform(0.01, 1, count)) / count * done[-1]):
        yield span(last), bool(share[last] >= _BARELY_BEGUN)


def shot_examples(
    frames: Sequence[Activity],
    effort: Floats,
    names: tuple[str, str],
    count: int,
    sampler: Sampler,
    rng: np.random.Generator,
    joints: Floats | None = None,
) -> list[Examples]:
    """`names` are the shot's label and kind."""
    return [
        example(
            frames[part],
            *(names if acting else (IDLE, IDLE)),
            sampler,
            None if joints is None else joints[part],
        )
        for part, acting in random_spans(effort, count, rng)
    ]
