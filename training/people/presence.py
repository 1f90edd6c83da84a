"""Scores the people stage on a folder whose `index.csv` tells only how many people each file shows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from evlive.drivers import open_source
from evlive.drivers.errors import ModelError
from evlive.models import Pipeline, PipelineSettings, Result
from evlive.models.frontend import FrontEnd
from evlive.models.people.contract import BOX, SCORE
from evlive.models.people.detector import Detector
from evlive.models.people.planes import HEIGHT_PX, PeoplePlanes
from evlive.models.tracking.boxes import area, iou

from ..index_table import INDEX, Entry, read_index
from .scores import MATCH_IOU, box_of, share

_SETTLE_S = 0.96  # someone who waited quite still before a labelled stretch cannot be seen until they move
_GOOD_CLIP_SHARE = 0.8
_LEAST_MOVEMENT_EVENTS = 30
_PAUSE_S = 0.2
_POSTURE_AFTER = {"stand_up": "standing", "sit_down": "sitting"}
_SINGLE_WINDOW_SCORE = 0.5


@dataclass
class Tally:
    """What was right and wrong in one file, or in several."""

    windows: list[bool] = field(default_factory=list)
    windows_after_movement: list[bool] = field(default_factory=list)
    """Only for a file that begins with a still picture, in which no event camera can see anybody."""
    ids_kept: list[bool] = field(default_factory=list)
    clips: list[bool] = field(default_factory=list)
    pauses: list[bool] = field(default_factory=list)
    boxes: list[bool] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        """Count another tally in with this one."""
        for name, flags in vars(self).items():
            flags += getattr(other, name)

    def summary(self) -> dict[str, Any]:
        """The counts, for a row of figures."""
        return {
            name: {"right": share(flags), "of": len(flags)} for name, flags in vars(self).items() if flags
        }


def score_presence(folder: Path, settings: PipelineSettings, only: str = "*") -> Iterator[dict[str, Any]]:
    """A row for each file that is not for training, then one for each subfolder and number of people."""
    files: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in read_index(folder, "people", only):
        if not entry.people:
            raise ModelError(
                f"{folder / INDEX}: people is empty for {entry.file}; write a number, such as 1 or 2+"
            )
        files[entry.file][entry.people].append(entry)
    totals: dict[tuple[str, str], Tally] = defaultdict(Tally)
    for name, by_count in files.items():
        single = _single_window(folder / name, settings)
        results = [] if single else _results(folder / name, settings)
        for people, entries in by_count.items():
            tally = single or judge(results, entries, settings.rate_hz, pauses_count=len(by_count) == 1)
            totals[f"{entries[0].folder}/", people].add(tally)
            yield {"file": name, "people": people, "rate_hz": settings.rate_hz, **tally.summary()}
    for (name, people), tally in totals.items():
        yield {"folder": name, "people": people, "rate_hz": settings.rate_hz, **tally.summary()}


def judge(results: Sequence[Result], entries: list[Entry], rate_hz: float, *, pauses_count: bool) -> Tally:
    """Compare a file's results with its entries of one head count, and perhaps the time between them."""
    t_s, people = (np.arange(len(results)) + 1) / rate_hz, entries[0].people
    stretches = [entry.stretch_s for entry in entries if entry.stretch_s]
    spans_s = stretches or [(-np.inf, np.inf)]
    if pauses_count:
        spans_s = [(min(start_s for start_s, _ in spans_s), max(end_s for _, end_s in spans_s))]
    scored = [
        result.people
        for result, at_s in zip(results, t_s, strict=True)
        if any(start_s + _SETTLE_S <= at_s <= end_s for start_s, end_s in spans_s)
    ]
    count, or_more = int(people.removesuffix("+")), people.endswith("+")
    tally = Tally([len(found) == count or (or_more and len(found) > count) for found in scored])
    if not count or not scored:
        return tally
    events = np.array([result.events for result in results])
    if not stretches and (
        first_moved := int(np.argmax(events > 2 * events[:3].mean() + _LEAST_MOVEMENT_EVENTS))
    ):
        tally.windows_after_movement = tally.windows[first_moved:]
    full = [found for found in scored if len(found) >= count]
    if not or_more:
        tally.ids_kept = [len({person.id for found in scored for person in found}) == count]
    elif full:
        # Bystanders come and go. The largest people must be there at the end, and not have changed places.
        main = {person.id for person in sorted(full[0], key=lambda person: -area(person.box))[:count]}
        first, last = (
            [
                person.id
                for person in sorted(found, key=lambda person: person.joints[0][0])
                if person.id in main
            ]
            for found in (full[0], scored[-1])
        )
        tally.ids_kept = [first == last]
    else:
        tally.ids_kept = [False]
    tally.clips = [tally.ids_kept[0] and bool(np.mean(tally.windows) >= _GOOD_CLIP_SHARE)]
    for entry in entries:
        if entry.stretch_s and (after := _POSTURE_AFTER.get("|".join(entry.labels).lower())):
            near = np.flatnonzero(abs(t_s - entry.stretch_s[1]) <= _PAUSE_S).tolist()
            shown = Counter(results[i].people[0].posture if results[i].people else None for i in near)
            tally.pauses += [posture == after for posture, _ in shown.most_common(1)]
    return tally


def _results(path: Path, settings: PipelineSettings) -> list[Result]:
    with open_source(path) as source:
        return list(Pipeline(source.sensor, settings).run(source))


def _single_window(path: Path, settings: PipelineSettings) -> Tally | None:
    """For an .npz with `boxes`, which is too short for a track: which of them the model alone finds."""
    if path.suffix != ".npz" or "boxes" not in (arrays := np.load(path)):
        return None
    with open_source(path) as source:
        planes = PeoplePlanes(source.sensor)
        for seen in FrontEnd(source.sensor, settings).run(source):
            planes.observe(seen)
    detector = Detector(settings.people.model, settings.provider)
    rows = detector.search(planes.image(seen), settings.people.max_people)
    found = [
        box_of(row[BOX] * source.sensor.height / HEIGHT_PX)
        for row in rows
        if row[SCORE] >= _SINGLE_WINDOW_SCORE
    ]
    return Tally(
        boxes=[any(iou(box_of(box), other) >= MATCH_IOU for other in found) for box in arrays["boxes"]]
    )
