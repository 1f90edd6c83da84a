"""Makes footage once and keeps it in the work folder. Each clip depends only on its number."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from .filming import DAVIS_346, exam_camera, film, random_conditions
from .footage import Footage, record
from .staging import Shot
from .studio import Studio

# A quarter of the pixels make much the same frames at a fraction of the cost.
_SENSORS = ((173, 130), DAVIS_346, (173, 130), DAVIS_346, (180, 144), DAVIS_346, (240, 180), DAVIS_346)


class Cache:
    def __init__(self, data: Path, work: Path, stabilized: bool = True) -> None:
        self._data, self._stabilized = data, stabilized
        self._folder = work / ("footage" if stabilized else "footage-unstabilized")

    @cached_property
    def studio(self) -> Studio:
        return Studio(self._data, "train")

    def training_footage(self, clips: int) -> list[Path]:
        return self._kept("train", clips, partial(self._film, self.studio.training_shot, 1))

    def still_footage(self, clips: int) -> list[Path]:
        """People who hold a pose. Shake makes their outlines flicker in a way that sketches do not catch."""
        return self._kept("still", clips, partial(self._film, self.studio.still_shot, 5))

    def validation_footage(self, per_class: int) -> list[Path]:
        studio = Studio(self._data, "val")
        takes = studio.exam_takes(per_class)

        def make(index: int) -> Footage:
            return record(*exam_camera(studio, takes[index], index), self._stabilized)

        return self._kept(f"val{per_class}", len(takes), make)

    def _film(
        self, shoot: Callable[[np.random.Generator, int, int], Shot], series: int, index: int
    ) -> Footage:
        rng = np.random.default_rng([series, index])
        shot = shoot(rng, *_SENSORS[index % len(_SENSORS)])
        return record(shot, film(shot, random_conditions(rng), rng), self._stabilized)

    def _kept(self, name: str, clips: int, make: Callable[[int], Footage]) -> list[Path]:
        paths = [self._folder / f"{name}-{index:05}.npz" for index in range(clips)]
        self._folder.mkdir(parents=True, exist_ok=True)
        for index, path in enumerate(tqdm(paths, f"filming {name}", disable=None)):
            if not path.exists():
                make(index).save(path.with_suffix(".part"))
                path.with_suffix(".part").replace(path)
        return paths
