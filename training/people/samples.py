"""A sample is the model's input at one moment, with its labels. Shards hold many, compressed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import zstandard
from numpy.typing import NDArray

from evlive.drivers.source import Sensor
from evlive.models.frontend import Observation
from evlive.models.people.contract import PLANES
from evlive.models.people.planes import HEIGHT_PX, PeoplePlanes

from .labels import LABEL

LEAST_EVENTS = 18
"""Recent events, in the sample, below which a person cannot be expected to be found."""

_MOST_NOISE = 0.3  # events per pixel; a busier background means that the camera moves
_UNIT, _STEPS = 0.05, 16
VALUE_OF_BYTE = (_UNIT * np.sinh(np.arange(256).astype(np.int8) / _STEPS)).astype(np.float32)


@dataclass(frozen=True, slots=True)
class Sample:
    """The compressed planes of one moment, and the people in them."""

    packed: bytes
    width: int
    people: NDArray[np.void]
    complete: bool
    """Whoever is not among `people` is not there."""

    def planes(self) -> NDArray[np.uint8]:
        """[height, width, 6] indices into `VALUE_OF_BYTE`."""
        return np.frombuffer(zstandard.decompress(self.packed), np.uint8).reshape(-1, self.width, PLANES)


def take_sample(
    planes: PeoplePlanes, seen: Observation, sensor: Sensor, people: NDArray[np.void], complete: bool = True
) -> Sample:
    """`people` are `LABEL`s in the sensor's pixels. Those with hardly a recent event are not wanted."""
    scale, people = HEIGHT_PX / sensor.height, people.copy()
    image = planes.image(seen)
    people["box"] *= scale
    people["joints"] *= scale
    counts = image[..., -1]
    noise = min(
        float(np.quantile(cv2.resize(counts, (8, 8), interpolation=cv2.INTER_AREA), 0.3)), _MOST_NOISE
    )
    for index, (x0, y0, x1, y1) in enumerate(np.rint(people["box"]).astype(int).clip(0)):
        inside = counts[y0:y1, x0:x1]
        people["wanted"][index] &= (
            inside.sum() >= LEAST_EVENTS + noise * inside.size + 3 * (noise * inside.size) ** 0.5
        )
    stored = np.rint(_STEPS * np.arcsinh(image / np.float32(_UNIT))).clip(-127, 127).astype(np.int8)
    return Sample(zstandard.compress(stored.tobytes(), 1), image.shape[1], people, complete)


def write_shard(path: Path, samples: Iterable[Sample]) -> None:
    """The file appears whole."""
    samples = list(samples)
    table = np.array([(len(s.packed), s.width, len(s.people), s.complete) for s in samples], int).reshape(
        -1, 4
    )
    packed = np.frombuffer(b"".join(sample.packed for sample in samples), np.uint8)
    people = np.concatenate([np.zeros(0, LABEL), *(sample.people for sample in samples)])
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".part").open("wb") as file:
        np.savez(file, table=table, packed=packed, people=people)
    path.with_suffix(".part").replace(path)


def read_shard(path: Path) -> Iterator[Sample]:
    """The samples that `write_shard` stored."""
    with np.load(path) as arrays:
        table, packed, people = arrays["table"], arrays["packed"], arrays["people"]
    parts = zip(
        np.split(packed, table[:, 0].cumsum()), np.split(people, table[:, 2].cumsum()), table, strict=False
    )
    for content, labels, (_, width, _, complete) in parts:
        yield Sample(content.tobytes(), int(width), labels, bool(complete))
