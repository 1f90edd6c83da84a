"""The one reader of tables of events, whether they are stored as text or as arrays."""

import os
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from ..packets import Events, ImuSamples, make_events, make_imu
from .calibration import read_cameras
from .clock_wraps import ClockUnwrapper
from .columns import (
    SAMPLE_ROWS,
    Column,
    describe_order,
    find_roles,
    infer_columns,
    is_camera_name,
    is_polarity,
    is_rare,
    is_rising,
    is_sorted,
    name_words,
    parse_order,
)
from .errors import FormatError
from .event_words import OFF_SENSOR
from .file_source import FileSource, choose_stream, count_leading
from .gyro_log import read_gyro_log
from .layouts import LAYOUTS, UNKNOWN, Layout, Marks
from .pace import UnitGuess
from .row_order import check_not_grouped, check_not_shuffled
from .settings import TimeUnit
from .sizes import Size
from .text_table import TextPath
from .time_units import (
    ROWS_TO_JUDGE_TIMES,
    check_precision,
    count_times,
    microseconds_in,
    named_time_unit,
    to_microseconds,
)

_MAX_CAMERAS = 256


class Rows(NamedTuple):
    """Some of a table's rows."""

    columns: Sequence[Column]
    error: Callable[[int, str], FormatError]
    """Takes the index of a row and what is wrong with it, and says where in the file that is."""


class TableSource(FileSource):
    """Each thing is taken from the options, or the file, or its layout, or last from the values."""

    _time_offset_us = 0
    _logged_imu = make_imu()

    @abstractmethod
    def _read_columns(self, places: Sequence[int]) -> Iterator[Rows]:
        """Yield these columns from the first row on, and keep `_progress` up to date."""

    def _choose_among(self, tables: Mapping[str, Sequence[str]]) -> str:
        """Takes each table's column names. In a lone one with a camera's column, `stream` chooses rows."""
        chooses_rows = len(tables) == 1 and any(map(is_camera_name, *tables.values()))
        return choose_stream(tables, None if chooses_rows else self._settings.stream)

    def _settle_columns(
        self, names: Sequence[str], numeric: Sequence[int], marks: Marks, file: TextPath
    ) -> None:
        """Find the layout and the columns. `numeric` are the places of those that hold numbers."""
        layouts = [
            layout
            for layout in LAYOUTS
            if layout.has_marks(marks) and (not layout.needs_sidecar or any(_sidecars(layout, marks, file)))
        ]
        if order := self._settings.columns:
            if (count := order.count(",") + 1) > len(names):
                raise FormatError(f"--columns names {count} columns, but it has {len(names)}")
            self._places, grounds = parse_order(order), "--columns"
        else:
            self._places, grounds = find_roles(names) or [], "their names"
        if self._places:
            self._sample = self._read_sample(self._places)
            self._note("columns", f"{describe_order(self._places)}, from {grounds}")
        else:
            self._recognise_columns(names, numeric, layouts)
        self._sample[0] = ClockUnwrapper.for_column(self._sample[0].dtype)(self._sample[0])
        self._time_name, polarity_name = names[self._places[0]], names[self._places[3]]
        self._layout = next((each for each in layouts if self._fits(each)), UNKNOWN)
        if self._layout is not UNKNOWN:
            self._note("layout", self._layout.name)
        self._usual_sizes, self._rows_from_bottom = self._layout.usual_sizes, self._layout.rows_from_bottom

        _, x, y, polarity = self._sample
        if len(x) > 1 and all((np.abs(side) <= 1).all() and (side % 1).any() for side in (x, y)):
            raise FormatError("its x and y are shares of the picture; multiply them by its width and height")
        self._on_polarity = 255 if set(np.unique(polarity)) == {0, 255} else 1
        self._polarity_base = self._layout.first_pixel if (polarity == 2).any() else 0
        self._is_flipped = "flipped" in name_words(polarity_name)  # as jAER can write
        self._skips_zeros = bool((polarity == -1).any() and (polarity == 0).any())
        if self._skips_zeros:
            self._note("polarity", "it has -1 and 1, so rows with 0 are no events and are dropped", warn=True)
        self._choose_camera(names, numeric)
        self._read_sidecars(*_sidecars(self._layout, marks, file))

    def _choose_camera(self, names: Sequence[str], numeric: Sequence[int]) -> None:
        """A column may say which of several cameras saw each event."""
        self._camera_places: list[int] = []
        place = next((p for p, name in enumerate(names) if is_camera_name(name)), None)
        if place is None or place in self._places:
            return
        if place not in numeric:
            overlaid = f"its column {names[place]!r} is text, so all its rows are taken for one camera's"
            self._note("stream", overlaid, warn=True)
            return
        numbers: set[float] = set()
        for [column] in self._scan(
            self._read_columns([place])
        ):  # one camera's rows may all come after another's
            numbers.update(np.unique(column[np.isfinite(column)]).tolist())
            if len(numbers) > _MAX_CAMERAS:  # it holds something else
                return
        if len(cameras := {f"{number:.15g}": number for number in sorted(numbers)}) > 1:
            stream = choose_stream(cameras, self._settings.stream)
            self._camera_places, self._camera = [place], cameras[stream]
            self._note("stream", f"the rows whose {names[place]!r} is {stream}")

    def _fits(self, layout: Layout) -> bool:
        """A layout that only its columns and values mark is not that of a table in another order."""
        is_other_order = layout.size and layout.columns and parse_order(layout.columns) != self._places
        return not is_other_order and layout.fits(*self._sample[1:])

    def _recognise_columns(self, names: Sequence[str], numeric: Sequence[int], layouts: list[Layout]) -> None:
        sample = dict(zip(numeric, self._read_sample(numeric), strict=True))
        for layout in layouts:
            if layout.columns and sample.keys() >= set(places := parse_order(layout.columns)):
                t, x, y, p = columns = [sample[place] for place in places]
                if is_polarity(p) and is_rising(t) and not is_polarity(t) and layout.fits(x, y, p):
                    self._places, self._sample = places, columns
                    self._note("columns", f"{layout.columns}, as in {layout.name}")
                    return
        order = infer_columns(list(sample.values()), [names[place] for place in numeric])
        self._places = [numeric[place] for place in order]
        self._sample = [sample[place] for place in self._places]
        looks = f"they look like {describe_order(self._places)} (--columns sets them)"
        self._note("columns", f"it does not name all its columns; {looks}", warn=True)

    def _read_sample(self, places: Sequence[int]) -> list[Column]:
        parts, count = [], 0
        try:
            for rows in self._read_columns(places):
                parts.append(rows.columns)
                if (count := count + len(rows.columns[0])) >= SAMPLE_ROWS:
                    break
        except FormatError:
            if not count:  # otherwise the good part plays first
                raise
        sample = [np.concatenate(column)[:SAMPLE_ROWS] for column in zip(*parts, strict=True)]
        if any(column.dtype.kind not in "biuf" or column.ndim != 1 for column in sample):
            raise FormatError("its t, x, y and p must be plain numbers")
        return sample or [np.empty(0)] * len(places)

    def _settle_time_unit(self, stated: TimeUnit | None, expected: TimeUnit | None = None) -> None:
        """`stated` is in a remark or an attribute. `expected` is for a table in no publisher's layout."""
        times, self._is_unit_guessed, warn = self._sample[0], False, False
        if given := self._settings.time_unit:
            self._unit, grounds = given, "from --time-unit"
        elif named := named_time_unit(self._time_name):
            if (
                named == "s"
                and len(times) >= ROWS_TO_JUDGE_TIMES
                and not (times[np.isfinite(times)] % 1).any()
            ):
                raise FormatError(
                    f"its {self._time_name!r} has no fractions; add them to it, or set --time-unit"
                )
            self._unit, grounds = named, f"from the name {self._time_name!r}"
        elif stated:
            self._unit, grounds = stated, "as the file states"
        else:
            expected, self._is_unit_guessed = self._layout.time_unit or expected, True
            guess = UnitGuess(self._sample[:3], self._read_times, expected)
            self._unit, published = guess.unit, self._layout.time_unit or self._layout.usual_time_unit
            warn = self._unit != published and not guess.is_sure()
            grounds = (
                "as is usual for its layout" if self._unit == expected else "from the times' size and pace"
            )
        check_precision(times, self._unit)
        self._check_order()
        assumed = f"it does not state the unit of its times; {self._unit} is assumed (--time-unit sets it)"
        self._note("time_unit", assumed if warn else f"{self._unit}, {grounds}", warn=warn)

    def _check_order(self) -> None:
        scale_us = microseconds_in(self._unit)
        check_not_shuffled(self._sample[0].astype(np.float64) * scale_us)
        for name, role in (("x", 1), ("y", 2), ("polarity", 3)):
            if is_sorted(self._sample[role][:ROWS_TO_JUDGE_TIMES]):
                chunks = self._scan(self._read_rows(self._places[role]))
                check_not_grouped(name, ((t.astype(np.float64) * scale_us, other) for t, other in chunks))

    def _read_rows(self, *places: int) -> Iterator[Rows]:
        """The times, running on across a counter's overflows, and then these columns."""
        unwrap = None
        for (t, *others), error in self._read_columns([self._places[0], *places]):
            unwrap = unwrap or ClockUnwrapper.for_column(t.dtype)
            yield Rows([unwrap(t), *others], error)

    def _read_times(self) -> Iterator[Column]:
        return (t for [t] in self._scan(self._read_rows()))

    def _scan(self, chunks: Iterator[Rows]) -> Iterator[Sequence[Column]]:
        with suppress(FormatError, OSError, *self._library_errors):  # reported when the events get there
            for rows in chunks:
                yield rows.columns

    def _orient_size(self, size: Size) -> Size:
        """Two bare numbers may have the height first: the events tell."""
        x, y = self._sample[1:3]
        fits, fits_turned = (bool(((x < width) & (y < height)).all()) for width, height in (size, size[::-1]))
        return (size[1], size[0]) if fits_turned and not fits else size

    def _check_not_transposed(self, size: Size) -> None:
        x, y = self._sample[1:3]
        is_given = self._settings.width and self._settings.height
        if not is_given and self._orient_size(size) != size and not is_rare((x >= size[0]) | (y >= size[1])):
            raise FormatError(
                f"it states a size of {size[0]}x{size[1]}, but its events fit {size[1]}x{size[0]}; "
                "swap x and y with --columns, or set --width and --height"
            )

    def _layout_size(self) -> Size | None:
        if self._layout.size:
            self._note("size", f"that of {self._layout.name}")
        return self._layout.size

    def _read_sidecars(self, imu_file: TextPath | None, lens_file: TextPath | None) -> None:
        """Nobody asked for these files, so one that cannot be used costs a warning and not the events."""
        self.companions += [
            Path(os.path.normpath(each)) for each in (imu_file, lens_file) if isinstance(each, Path)
        ]
        faults: tuple[type[Exception], ...] = FormatError, ValueError, OSError, *self._library_errors
        if imu_file:
            try:
                self._logged_imu = read_gyro_log(
                    imu_file, usual_columns=self._layout.imu_columns, with_accel=True
                )
                self._has_imu = True
                self._note("imu", f"{imu_file.name}, beside it")
            except faults as error:
                self._note("imu", f"{imu_file.name} is not used: {error}", warn=True)
        if lens_file:
            try:
                cameras = read_cameras(lens_file)
                (camera,) = (each for each in cameras if self._layout.lens_camera in (None, each.name))
                self._calibration = camera, lens_file.name
            except faults:
                self._note(
                    "lens", f"{lens_file.name} is not used: it holds no lens for this camera", warn=True
                )

    def _read_imu(self) -> Iterator[ImuSamples]:
        yield self._logged_imu.copy()

    def _read_events(self) -> Iterator[Events | int]:
        for rows in self._read_rows(*self._places[1:], *self._camera_places):
            t, x, y, p, *cameras = rows.columns
            p = p - self._polarity_base if self._polarity_base else p
            count = min(count_times(t, self._unit), _count_polarities(p))
            t_us = to_microseconds(t[:count], self._unit)
            events = make_events(
                t_us + self._time_offset_us if self._time_offset_us else t_us,
                self._to_pixels(x[:count]),
                self._to_pixels(y[:count]),
                (p[:count] == self._on_polarity) ^ self._is_flipped,
            )
            p = p[:count]
            if cameras:
                is_chosen = cameras[0][:count] == self._camera
                events, p = events[is_chosen], p[is_chosen]
            if self._skips_zeros:
                events = events[p != 0]
                yield len(p) - len(events)
            yield events
            if count < len(t):
                raise rows.error(count, "has an impossible time, or a polarity other than -1, 0 or 1")

    def _to_pixels(self, values: Column) -> Column:
        steps, first = self._layout.steps_per_pixel, self._layout.first_pixel
        if steps != 1 or first:
            values = values / steps - first
        if values.dtype.kind == "u" and values.itemsize <= 2:
            return values
        if values.dtype.kind == "f":
            values = np.rint(values.astype(np.float64, copy=False))
        if len(values) and values.min() >= 0 and float(values.max()) < OFF_SENSOR:
            return values
        pixels = values.astype(np.float64)
        return np.where((pixels >= 0) & (pixels < OFF_SENSOR), pixels, OFF_SENSOR)


def _count_polarities(p: Column) -> int:
    if p.dtype.kind != "f" and len(p) and int(p.min()) >= -1 and int(p.max()) <= 1:
        return len(p)
    return count_leading((p == 1) | (p == 0) | (p == -1) | (p == 255))  # 255 is -1 in an unsigned column


def _sidecars(layout: Layout, marks: Marks, file: TextPath) -> tuple[TextPath | None, TextPath | None]:
    """The layout's IMU log and lens file, each if it is there."""
    match = re.search(layout.file, marks.file)
    imu_names = [layout.imu_file.format(*match.groups())] if match and layout.imu_file else []
    folder = cast(TextPath, file.parent)
    imu_file, lens_file = (
        next((path for name in names if (path := folder / name).is_file()), None)
        for names in (imu_names, layout.lens_files)
    )
    return imu_file, lens_file
