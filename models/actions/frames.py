"""Gathers compensated events into small frames, on a grid that stands still in the scene."""

import math
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import cv2
import numpy as np

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Events, Floats, Image, ImuSamples
from evlive.drivers.windows import Window

from ..motion import Remap, View

FRAME_HZ = 15
SPAN_FRAMES = 32
"""The frames that one decision looks at."""
POINTS = 15
"""A body's joints, and then the top left and bottom right of its box."""

_CELLS = 7000
"""About how many cells the grid has, on any sensor."""
_SAMPLES_PER_S = 3_000_000  # of the events: nearly thirty for each cell of a frame
_MEMORIES = np.array([0.75, 0.95], np.float32)
_RESTING_RAD_S = 0.02
_ASTRAY_US = 1_500_000
_EVERYWHERE = np.array([0.0, 0.0, 1e6, 1e6])


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """One frame period. Compensation keeps a still edge in its place, but the edge fires all the same, in
    proportion to the camera's speed; so a frame also says what the scene's past would lead one to expect.
    """

    planes: Image
    """[4, rows, columns]: the events; the camera's speed, where it saw the cell; and the events expected
    from a short memory and from a long one. All are compressed to about 0 to 3."""
    bodies: Mapping[int, Floats] = field(default_factory=dict)
    """The [POINTS, 2] of each person, by id, in cells from the grid's corner."""


class FrameHistory:
    """The latest frames, oldest first. When it is full, each new frame pushes the oldest out.

    The canvas turns whenever a hard shake takes the sensor past its edge. The grid does not go with it,
    since resampling distorts the frames, unless the canvas stays away: that is a pan.
    """

    def __init__(self, canvas_width: int, canvas_height: int, length: int | None = SPAN_FRAMES + 2) -> None:
        self.frames: deque[Frame] = deque(maxlen=length)
        self.cell_px = cell_px = max(1, round(math.sqrt(canvas_width * canvas_height / _CELLS)))
        # The foreground network halves each side twice.
        self.shape = (4 * math.ceil(canvas_height / cell_px / 4), 4 * math.ceil(canvas_width / cell_px / 4))
        self._corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (canvas_width - 1.0, canvas_height - 1.0)
        self._aligned = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, cell_px]]) / cell_px
        self.reset()

    def reset(self) -> None:
        """Forget all frames, and start over on a new clock."""
        self.frames.clear()
        self.end_us = 0
        """When the latest frame ended."""
        self.to_grid = self._aligned
        """From the canvas to cells, measured from the grid's corner."""
        self._origin_us: int | None = None
        self._closed = self._home_us = 0
        self._counts = np.zeros(self.shape, np.float32)
        self._past = np.zeros((2 * len(_MEMORIES), *self.shape), np.float32)
        self._turning = np.zeros(2)  # the sum of the gyro's speeds, and their number
        self._seen = self._seen_now = _EVERYWHERE

    def observe(self, window: Window, view: View, bodies: Callable[[], Mapping[int, Floats]] = dict) -> None:
        """Take the next window. At a frame's end, `bodies` gives the people in the sensor's pixels."""
        if window.restarted:
            self.reset()
        if self._origin_us is None:
            self._origin_us = self.end_us = self._home_us = window.start_us
        if view.moved is not None:
            self._undo(view.moved)
        turning = view.to_sensor.rotation is not None
        self._note_field_of_view(view.to_sensor if turning else None)
        events = view.events
        stride = 1 + int(len(events) / (_SAMPLES_PER_S * window.duration_s))
        while True:
            due_us = self._origin_us + (self._closed + 1) * 1_000_000 // FRAME_HZ
            # Window edges are rounded to microseconds too, perhaps the other way.
            last = window.end_us <= due_us + 1
            until_us = 1 << 62 if last else due_us
            events = events[_count(events, stride, until_us, self.to_grid, self._counts) :]
            if turning:
                _add_speeds(view.rates, self.end_us, until_us, self._turning)
            if window.end_us >= due_us - 1:
                on_grid = {
                    person: _project(self.to_grid, view.to_sensor.inverse_points(points))
                    for person, points in bodies().items()
                }
                self._close_frame(min(due_us, window.end_us), on_grid)
            if last:
                return

    def _close_frame(self, end_us: int, bodies: Mapping[int, Floats]) -> None:
        speed = np.float32(_RESTING_RAD_S + self._turning[0] / max(1.0, self._turning[1]))
        self._counts *= np.float32(16 / self.cell_px**2)  # as if every cell had 16 pixels
        planes = np.empty((4, *self.shape), np.float32)
        _expect(self._counts, speed, self._seen, _MEMORIES, self._past, planes)
        np.log(planes, out=planes)
        planes *= np.float32(0.5)
        self.frames.append(Frame(planes, bodies))
        self._counts[:] = self._turning[:] = 0
        self._seen, self.end_us = self._seen_now, end_us
        self._closed += 1
        if self.to_grid is not self._aligned:
            self._follow_pan()

    def _note_field_of_view(self, to_sensor: Remap | None) -> None:
        """Keep the left, top, right and bottom of the cells that have been in view all this frame."""
        if to_sensor is None:
            self._seen_now = _EVERYWHERE
            return
        sensor_corners = np.maximum(self._corners - 2 * to_sensor.from_margin_px, 0)
        x, y = _project(self.to_grid, to_sensor.inverse_points(sensor_corners)).T.tolist()
        self._seen_now = now = np.array([max(x[0], x[3]), max(y[0], y[1]), min(x[1], x[2]), min(y[2], y[3])])
        self._seen = np.concatenate([np.maximum(self._seen, now)[:2], np.minimum(self._seen, now)[2:]])

    def _undo(self, moved: Remap) -> None:
        if self._corners[1, 0] + 1 != moved.optics.width + 2 * moved.from_margin_px:
            return  # this history began on the canvas that has just grown
        # Points well inside the canvas, where a homography is a fair stand-in for a distorting lens.
        before = (self._corners + self._corners.mean(axis=0)) / 2
        after, on_grid = moved.points(before), _project(self.to_grid, before)
        self.to_grid = np.asarray(cv2.getPerspectiveTransform(after.astype("f4"), on_grid.astype("f4")))
        if grown_px := moved.to_margin_px - moved.from_margin_px:  # the grid stays on the canvas's middle
            self._corners = self._corners + 2 * grown_px * (self._corners > 0)
            self._aligned = self._aligned.dot([[1, 0, -grown_px], [0, 1, -grown_px], [0, 0, 1]])

    def _follow_pan(self) -> None:
        astray = np.abs(_project(self.to_grid, self._corners) - _project(self._aligned, self._corners)).max()
        rows, columns = self.shape
        if astray < columns / 12:
            self._home_us = self.end_us
        elif self.end_us - self._home_us > _ASTRAY_US or not astray < columns / 2:
            to_centers = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])
            # In NumPy 1.26, linalg.inv would leave BLAS threads spinning.
            to_old = to_centers @ self.to_grid @ cv2.invert(to_centers @ self._aligned)[1]
            centers = np.mgrid[:columns, :rows].T.astype(np.float32, order="C")
            sources = cv2.perspectiveTransform(centers, to_old)

            def carried(planes: Image) -> Image:
                return np.array([cv2.remap(plane, sources, None, cv2.INTER_NEAREST) for plane in planes])

            def carried_frame(frame: Frame) -> Frame:
                to_new = self._aligned @ cv2.invert(self.to_grid)[1]
                bodies = {person: _project(to_new, points) for person, points in frame.bodies.items()}
                return Frame(carried(frame.planes), bodies)

            self._past = carried(self._past)
            self.frames = deque(map(carried_frame, self.frames), self.frames.maxlen)
            self.to_grid, self._home_us, self._seen = self._aligned, self.end_us, _EVERYWHERE


def _project(homography: Floats, points: Floats) -> Floats:
    return np.asarray(cv2.perspectiveTransform(points[None], homography)[0])


@kernel
def _count(events: Events, stride: int, until_us: int, to_grid: Floats, counts: Image) -> int:
    """Count events into their cells, up to the first at or after `until_us`, and say how many that was."""
    rows, columns = counts.shape
    (a, b, c), (d, e, f), (g, h, k) = to_grid[0], to_grid[1], to_grid[2]
    for i in range(0, len(events), stride):
        if events[i].t >= until_us:
            return i
        x, y = events[i].x, events[i].y
        scale = 1 / (g * x + h * y + k)
        column, row = (a * x + b * y + c) * scale, (d * x + e * y + f) * scale
        if 0 <= column < columns and 0 <= row < rows:
            counts[np.uint32(row), np.uint32(column)] += stride
    return len(events)


@kernel
def _add_speeds(imu: ImuSamples, start_us: int, end_us: int, sums: Floats) -> None:
    for sample in imu:
        speed = np.sqrt(sample.gyro[0] ** 2 + sample.gyro[1] ** 2 + sample.gyro[2] ** 2)
        if start_us <= sample.t < end_us and speed < 100:
            sums[0] += speed
            sums[1] += 1


@kernel
def _expect(
    counts: Image, speed: np.float32, seen: Floats, memories: Image, past: Image, planes: Image
) -> None:
    """Fill in a frame's planes, plus one and before the logarithm, and add the frame to the `past` sums."""
    one = np.float32(1)
    for y in range(counts.shape[0]):
        row_seen = seen[1] <= y <= seen[3] - 1
        for x in range(counts.shape[1]):
            in_view = np.float32(row_seen & (seen[0] <= x) & (x <= seen[2] - 1))
            planes[0, y, x] = one + counts[y, x]
            planes[1, y, x] = one + np.float32(10) * speed * in_view
        for index, memory in enumerate(memories):
            events, turned, expected = past[2 * index, y], past[2 * index + 1, y], planes[2 + index, y]
            for x in range(counts.shape[1]):
                in_view = np.float32(planes[1, y, x] > one)
                expected[x] = one + speed * events[x] / (turned[x] + np.float32(1e-3))
                # The small addend keeps an empty cell's sum from decaying into slow, subnormal numbers.
                events[x] = memory * events[x] + in_view * counts[y, x] + np.float32(1e-12)
                turned[x] = memory * turned[x] + in_view * speed + np.float32(1e-12)
