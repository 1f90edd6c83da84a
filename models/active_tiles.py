"""Tells a model that searches the whole view where, and how soon, a search can find anything new."""

import math

import numpy as np

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Events, Image

from .frontend import Observation
from .tracking.boxes import Box

_TILES_PER_SIDE, _SMALLEST_TILE_PX = 32, 10
_SAMPLES_PER_S = 300_000
_UNMEASURED_NOISE_HZ = 0.03  # what the noise filter lets through of a noise that is too faint to measure
_ACTIVE_EVENTS = 6.0
_SURGE, _PEAK_HALF_LIFE_S = 2.0, 2.0
_SURGING_SHARE = 0.1
"""A surge is this share of the active tiles' events, beyond `_SURGE` times their recent peak rates."""
_EAGER_US = 350_000
_ROUTINE_US = 290_000
_NEW, _SURPLUS, _PEAK_HZ = range(3)


class ActiveTiles:
    """A tile is active once it has had more events than noise explains, until it has been searched.

    Active tiles are searched at every turn for a third of a second after a surge, as where somebody
    comes in. Steady activity, such as a fan's or a shaking camera's, is searched about three times a second.
    """

    def __init__(self) -> None:
        self._tiles = np.zeros((3, 0, 0), np.float32)
        self._canvas: tuple[int, ...] = ()
        self._tile_px = _SMALLEST_TILE_PX
        self._watched_s = 0.0
        self._eager_until_us = self._searched_us = -(2**62)

    def watch(self, seen: Observation) -> None:
        """Take in the next window's events."""
        if (canvas := seen.planes.shape[1:]) != self._canvas:
            self._canvas, self._tile_px = canvas, max(_SMALLEST_TILE_PX, max(canvas) // _TILES_PER_SIDE)
            self._tiles = np.zeros((3, *(math.ceil(side / self._tile_px) for side in canvas)), np.float32)
        elif seen.view.moved:
            self._tiles = seen.view.moved.image(self._tiles)
        events, dt_s = seen.view.events, seen.window.duration_s
        _count(events, 1 + int(len(events) / (_SAMPLES_PER_S * dt_s)), self._tile_px, self._tiles[_NEW])
        self._watched_s += dt_s

    def area_to_search(self, seen: Observation, *, eager: bool = False) -> Box | None:
        """Call at each turn to search, after `watch`. None says to pass this turn.

        Args:
            seen: The window that was last watched.
            eager: Search at once though nothing has surged, because something has gone missing.

        Returns:
            The box on the canvas around the active tiles, which then count as searched.
        """
        now_us, (dt_s, self._watched_s) = seen.window.end_us, (self._watched_s, 0.0)
        noise = (1.5 * seen.noise_hz + _UNMEASURED_NOISE_HZ) * self._tile_px**2 * dt_s
        left, top, right, bottom, has_surged = _review(self._tiles, noise, dt_s)
        if has_surged or eager:
            self._eager_until_us = now_us + _EAGER_US
        if right <= left or self._eager_until_us < now_us < self._searched_us + _ROUTINE_US:
            return None
        self._searched_us, self._tiles[_SURPLUS] = now_us, 0
        side_px = self._tile_px
        return left * side_px, top * side_px, (right - left) * side_px, (bottom - top) * side_px

    @staticmethod
    def warm_up(seen: Observation) -> None:
        """Compile the kernels."""
        tiles = ActiveTiles()
        tiles.watch(seen)
        tiles.area_to_search(seen)


@kernel
def _count(events: Events, stride: int, tile_px: int, counts: Image) -> None:
    per_px, weight = np.float32(1 / tile_px), np.float32(stride)
    for i in range(0, len(events), stride):
        x, y = np.float32(events[i].x) + np.float32(0.5), np.float32(events[i].y) + np.float32(0.5)
        counts[np.uint32(y * per_px), np.uint32(x * per_px)] += weight


@kernel
def _review(tiles: Image, noise: float, dt_s: float) -> tuple[int, int, int, int, bool]:
    """The edges of the active tiles, and whether they have surged. `noise` is a tile's events in `dt_s`."""
    _, rows, columns = tiles.shape
    left, top, right, bottom, events, surging = columns, rows, 0, 0, 0.0, 0.0
    spread, kept = math.sqrt(noise), 0.5 ** (dt_s / _PEAK_HALF_LIFE_S)
    for y in range(rows):
        for x in range(columns):
            new, tiles[_NEW, y, x] = tiles[_NEW, y, x], 0
            # A leaking bucket: noise never fills it, and a faint movement does in time.
            tiles[_SURPLUS, y, x] = max(0.0, tiles[_SURPLUS, y, x] + new - noise - spread / 2)
            tiles[_PEAK_HZ, y, x] *= kept
            if tiles[_SURPLUS, y, x] > _ACTIVE_EVENTS + 4 * spread:
                left, top, right, bottom = min(left, x), min(top, y), max(right, x + 1), y + 1
                events, surging = (
                    events + new,
                    surging + max(0.0, new - _SURGE * tiles[_PEAK_HZ, y, x] * dt_s),
                )
                tiles[_PEAK_HZ, y, x] = max(tiles[_PEAK_HZ, y, x], new / dt_s)
    return left, top, right, bottom, surging > _SURGING_SHARE * events
