"""Follows the camera's rotation by keeping new events on the edges that earlier ones drew.

This is contrast maximisation done a step at a time, so that each event is handled once, whatever the windows.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import IMU_DTYPE, Events, Floats, Image, ImuSamples

from .edge_map import blank_map, draw, sum_evidence, turning_pull, uphill
from .optics import Optics, pixel_ray, unpack
from .rotations import multiply, rotation_matrix
from .tile_votes import fresh_tiles, reweigh, tally, tile_numbers
from .turn_filter import (
    ACCELERATION,
    HINDSIGHT,
    RATE,
    coast,
    correct,
    look_back_to_now,
    predict,
    start_filter,
)
from .turn_fit import FittedTurn

_CELLS_PER_SIDE = 300
_FINEST_CELL_PX = 0.85
_MARGIN_PER_SIDE = 1 / 8
_STEP_EVENTS, _STEP_US = 400, 2000
_REWEIGH_US = 4000
_DRAW_DELAY_US = 10_000
"""Whatever moves by itself would always fit the marks that it has only just made."""
_MEMORY_EVENTS = 80_000
_MARKS = 16_384
"""How many marks are kept, to draw the map again when the camera has turned off it."""
_MAX_WEIGHT = 1e9
_MAX_RATE_RAD_S = 35.0
_REPAID_SHARE = 0.125
_LAG_PX, _LAG_TRAVEL_PX = 0.2, 1.0
"""Pixels wait for a threshold's change, so events trail their edge, and change sides as it reverses."""

_MARK = np.dtype([("t", "i8"), *((name, "f4") for name in ("x", "y", "right", "down"))])
_STATE = np.dtype(
    [
        *((name, "i8") for name in ("start_us", "trusted_us", "now_us", "reweighed_us", "marked", "drawn")),
        *((name, "f8") for name in ("behind_s", "weight", "total_weight")),
        *((name, "f4") for name in ("focal", "center_x", "center_y")),
        ("view_cells", "f8"),
        ("max_turn_rad", "f8"),
        ("to_map", "f8", (3, 3)),
        ("corrected", "f8", 3),
        ("owed", "f8", 3),
        ("heading", "f8", 3),
    ]
)


class TurnTracker:
    """Gives what a gyro would, from events in time order. It follows whatever fills most of the view."""

    def __init__(self, optics: Optics, first: FittedTurn) -> None:
        """The tracker starts with the `first` turn, which is taken on trust and draws the first edges."""
        self._optics, side_px = optics, max(optics.width, optics.height)
        cell_px = max(_FINEST_CELL_PX, side_px / _CELLS_PER_SIDE)
        side, margin = side_px / cell_px, _MARGIN_PER_SIDE * side_px / cell_px
        self._edges, focal, center = blank_map(optics, cell_px, margin)
        self._marks, self._tiles = np.empty(_MARKS, _MARK), fresh_tiles()
        self._filter = start_filter(first)
        self.has_open_axis = not first.shown.all()
        state = self._state = np.zeros(1, _STATE)
        state["start_us"] = state["now_us"] = state["reweighed_us"] = first.start_us
        state["trusted_us"], state["weight"], state["to_map"] = first.end_us, 1, np.eye(3)
        state["focal"], state["center_x"], state["center_y"] = focal, *center
        state["heading"] = first.rate_rad_s / (math.hypot(*first.rate_rad_s) + 1e-9)
        state["view_cells"] = optics.width * optics.height / cell_px**2
        state["max_turn_rad"] = margin / (focal + side**2 / 4 / focal)

    def follow(self, events: Events, end_us: int) -> ImuSamples:
        """Take the events up to `end_us`, and give rates at most 2 ms apart, from the last such time.

        What these events show to have been wrong before them is made up for gradually, over the next
        few calls. All at once, it would be an error in this span's mean rate.
        """
        span_us = max(0, end_us - int(self._state["now_us"][0]))
        steps = len(events) // _STEP_EVENTS + span_us // _STEP_US + 3
        samples, optics = np.zeros(steps, IMU_DTYPE), self._optics
        parts = self._state, self._filter, self._edges, self._marks, self._tiles
        in_tile = tile_numbers(events, optics.width, optics.height)
        return samples[: _follow(events, in_tile, end_us, optics.rays, optics.terms, *parts, samples)]


@kernel
def _follow(
    events: Events,
    in_tile: NDArray[np.int32],
    end_us: int,
    rays: Floats,
    terms: Floats,
    states: NDArray[Any],
    filters: NDArray[Any],
    edges: Image,
    marks: NDArray[Any],
    tiles: NDArray[Any],
    samples: ImuSamples,
) -> int:
    state, turning, lens = states[0], filters[0], unpack(terms)
    mean = turning.mean
    batch, placed = np.empty((4, _STEP_EVENTS), np.float32), np.empty((4, _STEP_EVENTS), np.float32)
    done, emitted, start_us = 0, 1, state.now_us
    samples[0].t = start_us
    _give_rate(state, mean, state.behind_s, 0.0, lens[0], samples[0].gyro)
    look_back_to_now(turning)
    while state.now_us < end_us and emitted < len(samples):
        until_us, count = min(state.now_us + _STEP_US, end_us), 0
        while count < _STEP_EVENTS and done + count < len(events) and events[done + count].t < until_us:
            count += 1
        step = events[done : done + count]
        if count == _STEP_EVENTS:
            until_us = max(step[count - 1].t, state.now_us) + 1
        half_s = (until_us - state.now_us) * 0.5e-6
        for i in range(count):
            batch[0, i], batch[1, i] = pixel_ray(step[i], rays, lens)
            batch[2, i], batch[3, i] = (step[i].t - state.now_us) * 1e-6 - half_s, 2.0 * step[i].p - 1
        # The filter stands in the middle of the step, where its events say most.
        if state.now_us < state.trusted_us:
            coast(turning, state.behind_s + half_s)
            _take_angle(state, mean)
        else:
            predict(turning, state.behind_s + half_s)
            _take_angle(state, mean)
            _place(batch, count, state, mean, placed)
            correct(turning, _weigh(in_tile[done : done + count], batch, placed, state, edges, tiles))
        if not abs(mean[RATE]) + abs(mean[RATE + 1]) + abs(mean[RATE + 2]) < _MAX_RATE_RAD_S:
            mean[:] = turning.covariance[:] = turning.recent_rate[:] = turning.acceleration_power[:] = 0
        samples[emitted].t = until_us
        _give_rate(state, mean, half_s, 2 * half_s, lens[0], samples[emitted].gyro)
        _take_angle(state, mean)
        _place(batch, count, state, mean, placed)
        state.now_us, state.behind_s, done, emitted = until_us, half_s, done + count, emitted + 1
        _remember(step, placed, state, edges, marks)
        if until_us - state.reweighed_us >= _REWEIGH_US:
            reweigh(tiles, (until_us - state.reweighed_us) * 1e-6)
            state.reweighed_us = until_us
    for axis in range(3):
        state.owed[axis] += mean[HINDSIGHT + axis]
        paid = _REPAID_SHARE * state.owed[axis]
        extra_rad = state.corrected[axis] - mean[HINDSIGHT + axis] + paid
        state.owed[axis] -= paid
        state.corrected[axis] = mean[HINDSIGHT + axis] = 0
        for sample in samples[:emitted]:
            sample.gyro[axis] += extra_rad * 1e6 / max(1, end_us - start_us)
    return emitted


@kernel
def _give_rate(
    state: Any, mean: Floats, ahead_s: float, step_s: float, focal_px: float, rate: Floats
) -> None:
    """The rate at the step's end. What it does not account for is added to `corrected`."""
    speed = math.sqrt(mean[RATE] ** 2 + mean[RATE + 1] ** 2 + mean[RATE + 2] ** 2) + 1e-9
    swing = min(1.0, speed * step_s * focal_px / _LAG_TRAVEL_PX)
    for axis in range(3):
        swung = swing * (mean[RATE + axis] / speed - state.heading[axis])
        state.heading[axis] += swung
        state.corrected[axis] += mean[axis] + swung * _LAG_PX / focal_px
        rate[axis] = mean[RATE + axis] + ahead_s * mean[ACCELERATION + axis]


@kernel
def _take_angle(state: Any, mean: Floats) -> None:
    multiply(state.to_map.copy(), rotation_matrix(mean[0], mean[1], mean[2]), state.to_map)
    mean[0] = mean[1] = mean[2] = 0


@kernel
def _place(batch: Image, count: int, state: Any, mean: Floats, placed: Image) -> None:
    """From rows of u, v, seconds from the filter's time, and sign, to rows of marks."""
    pitch, yaw, roll = np.float32(mean[RATE]), np.float32(mean[RATE + 1]), np.float32(mean[RATE + 2])
    view = _view(state)
    for i in range(count):
        u, v, elapsed_s = batch[0, i], batch[1, i], batch[2, i]
        right, down, ahead = yaw - roll * v, roll * u - pitch, pitch * v - yaw * u
        placed[0, i], placed[1, i] = _on_map(
            u + elapsed_s * right, v + elapsed_s * down, np.float32(1) + elapsed_s * ahead, view
        )
        scale = batch[3, i] / np.sqrt(right * right + down * down + np.float32(1e-4))
        placed[2, i], placed[3, i] = scale * right, scale * down


@kernel
def _view(state: Any) -> tuple[Any, ...]:
    """The rows of the homography from rays to the map. A loop vectorises over tuples."""
    m, focal, x, y, single = state.to_map, state.focal, state.center_x, state.center_y, np.float32
    a, b, c = single(m[2, 0]), single(m[2, 1]), single(m[2, 2])
    return (
        (single(focal * m[0, 0]) + x * a, single(focal * m[0, 1]) + x * b, single(focal * m[0, 2]) + x * c),
        (single(focal * m[1, 0]) + y * a, single(focal * m[1, 1]) + y * b, single(focal * m[1, 2]) + y * c),
        (a, b, c),
    )


@kernel
def _on_map(u: Any, v: Any, w: Any, view: tuple[Any, ...]) -> tuple[Any, Any]:
    x, y, z = view
    depth = z[0] * u + z[1] * v + z[2] * w
    return (x[0] * u + x[1] * v + x[2] * w) / depth, (y[0] * u + y[1] * v + y[2] * w) / depth


@kernel
def _weigh(
    in_tile: NDArray[np.int32], batch: Image, placed: Image, state: Any, edges: Image, tiles: NDArray[Any]
) -> Floats:
    """What the events say of the angle, as the filter takes it."""
    # An event far from every edge, as noise is, should pull nowhere.
    floor = np.float32(state.weight + 0.5 * state.total_weight / state.view_cells)
    pulls = np.empty((5, len(in_tile)), np.float32)
    for i in range(len(in_tile)):
        x, y = uphill(edges, (placed[0, i], placed[1, i], placed[2, i], placed[3, i]), floor)
        tile = tiles[in_tile[i]]
        tally(tile, x, y)
        pulls[0, i], pulls[1, i], pulls[2, i] = turning_pull(
            batch[0, i], batch[1, i], x * state.focal, y * state.focal
        )
        pulls[3, i], pulls[4, i] = 1, tile.weight
    return sum_evidence(pulls)


@kernel
def _remember(step: Events, placed: Image, state: Any, edges: Image, marks: NDArray[Any]) -> None:
    """Keep the new marks, and draw those whose delay is over. Rising weights make the older ones fade."""
    for i in range(len(step)):
        mark = marks[(state.marked + i) % _MARKS]
        mark.t, mark.x, mark.y = step[i].t, placed[0, i], placed[1, i]
        mark.right, mark.down = placed[2, i], placed[3, i]
    state.marked += len(step)
    m = state.to_map
    if m[0, 0] + m[1, 1] + m[2, 2] < 3 - state.max_turn_rad**2 or state.weight > _MAX_WEIGHT:
        _face_the_camera(state, edges, marks)
    due_us = state.now_us - min(_DRAW_DELAY_US, (state.now_us - state.start_us) // 3)
    drawn = first = max(state.drawn, state.marked - _MARKS)
    while drawn < state.marked and marks[drawn % _MARKS].t < due_us:
        mark = marks[drawn % _MARKS]
        draw(edges, (mark.x, mark.y, mark.right, mark.down), np.float32(state.weight))
        drawn += 1
    state.drawn, state.total_weight = drawn, state.total_weight + (drawn - first) * state.weight
    state.weight *= math.exp((drawn - first) / _MEMORY_EVENTS)


@kernel
def _face_the_camera(state: Any, edges: Image, marks: NDArray[Any]) -> None:
    """Start a blank map at the present orientation, with all the kept marks still to be drawn."""
    m = state.to_map
    for row, column in ((0, 1), (0, 2), (1, 2)):  # transposed, it leads from the old map to the new
        m[row, column], m[column, row] = m[column, row], m[row, column]
    view = _view(state)
    for mark in marks[: state.marked]:
        u, v = (mark.x - state.center_x) / state.focal, (mark.y - state.center_y) / state.focal
        mark.x, mark.y = _on_map(u, v, np.float32(1), view)
    m[:] = 0
    m[0, 0] = m[1, 1] = m[2, 2] = 1
    edges.reshape(-1)[:] = 0
    state.drawn, state.weight, state.total_weight = 0, 1, 0
