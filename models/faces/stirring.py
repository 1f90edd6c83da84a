"""Watches the events in a face's box, which tell what the surface cannot: it keeps old pictures too."""

import math

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Events, Image

from .geometry import Box

_MEMORY_S = 0.15
_QUIET_HZ = 0.25
"""Fewer events per pixel and second than this, on top of noise, mean that a face holds still."""
_NOISE_MARGIN = 1.5
_RENEWAL_PER_S = 0.04
"""A face that darts past leaves a heavy imprint, and then only noise. A true one renews this share of it."""
_BURST_EVENTS_PER_PX, _BURST_RISE, _BURST_FALL = 1.5, 4, 50


class Stirring:
    """`counts` is the surface's unsigned plane, when the face is first seen in `box`."""

    def __init__(self, counts: Image, box: Box) -> None:
        left, top, width, height = (max(0, round(value)) for value in box)
        self._least_hz = _RENEWAL_PER_S * float(counts[top : top + height, left : left + width].sum())
        self._canvas_px = counts.size
        self.events_seen = 0.0
        """Beyond what an imprint would get."""
        self.is_quiet = True
        self.is_deserted = False
        """A burst came from the whole box, and then nothing: the face has darted off and left its imprint."""
        self._activity_hz = self._burst_hz = self._burst_age_s = 0.0

    def watch(self, events: Events, box: Box, dt_s: float, noise_hz: float) -> None:
        count, area_px = _count_inside(events, *box), box[2] * box[3]
        rate_hz = count / (area_px * dt_s)
        self._burst_age_s += dt_s
        # A lamp that is switched fires the rest of the image as well.
        elsewhere_hz = (len(events) - count) / (max(self._canvas_px - area_px, 1) * dt_s)
        usual_hz = max(self._activity_hz, elsewhere_hz)
        if count > _BURST_EVENTS_PER_PX * area_px and rate_hz > _BURST_RISE * usual_hz:
            self._burst_hz, self._burst_age_s = rate_hz, 0.0
        self.is_deserted = self._burst_age_s < _MEMORY_S and _BURST_FALL * rate_hz < self._burst_hz
        self.events_seen = max(0.0, self.events_seen + count - self._least_hz * dt_s)
        self._activity_hz += (rate_hz - self._activity_hz) * -math.expm1(-dt_s / _MEMORY_S)
        self.is_quiet = self._activity_hz <= _QUIET_HZ + _NOISE_MARGIN * noise_hz

    def explain_burst(self) -> None:
        """The face was seen to move, which accounts for it."""
        self._burst_hz = 0.0


@kernel
def _count_inside(events: Events, left: float, top: float, width: float, height: float) -> int:
    x0, y0, x1, y1 = int(left), int(top), int(left + width), int(top + height)
    count = 0
    for i in range(len(events)):
        count += (x0 <= events[i].x) & (events[i].x < x1) & (y0 <= events[i].y) & (events[i].y < y1)
    return count
