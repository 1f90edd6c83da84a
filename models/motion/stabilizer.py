"""Moves events to where the camera would have seen them at another time."""

import numpy as np
from numpy.typing import ArrayLike

from evlive.drivers.lens import Lens
from evlive.drivers.packets import EVENT_DTYPE, Events, Floats, ImuSamples, make_events

from ..status import ImuFaults
from .exact_warp import warp_exactly
from .gyro_faults import GyroScreen
from .gyro_track import GyroTrack
from .optics import Optics, usual_lens
from .paper_warp import warp_like_paper
from .settings import StabilizationSettings

_NO_TURN = np.eye(3)


class Stabilizer:
    """Undoes a camera's rotation from its gyro.

        stabilizer = Stabilizer(346, 260, focal_px=250.0)
        stabilizer.add_gyro(t_us, gyro)
        x, y = stabilizer.warp(events, t_ref_us)

    Give a whole `lens` in place of `focal_px` to take distortion into account. The samples are turned by
    the 3x3 matrix `imu_to_camera`, and then lose `bias_rad_s`. Memory is bounded: the last `history`
    samples are kept, and the last batch whole.
    """

    def __init__(
        self,
        width: int,
        height: int,
        focal_px: float | None = None,
        *,
        lens: Lens | None = None,
        imu_to_camera: ArrayLike = _NO_TURN,
        bias_rad_s: ArrayLike = (0.0, 0.0, 0.0),
        settings: StabilizationSettings | None = None,
        history: int = 300_000,
    ) -> None:
        if focal_px is not None:
            if lens is not None:
                raise ValueError("give focal_px or lens, not both")
            lens = Lens.centered(width, height, focal_px)
        self.optics = Optics(width, height, lens or usual_lens(width, height))
        self.track = GyroTrack(history)
        self.bias_rad_s: Floats = np.array(bias_rad_s, float)
        self._settings = settings = settings or StabilizationSettings()
        self._from_imu = np.array(imu_to_camera, float).T.copy()
        self._screen = GyroScreen(settings.gyro_range_deg_s)

    @classmethod
    def sharing(cls, optics: Optics, settings: StabilizationSettings | None = None) -> "Stabilizer":
        """One for `replace_rates`, on optics whose table of rays is already made."""
        stabilizer = cls(optics.width, optics.height, settings=settings, history=0)
        stabilizer.optics = optics
        return stabilizer

    @property
    def faults(self) -> ImuFaults:
        """What `add_gyro` has set aside so far."""
        return self._screen.faults

    def configure(self, settings: StabilizationSettings) -> None:
        """Change the warp or the gyro's range, keeping the samples."""
        self._settings, self._screen.range_deg_s = settings, settings.gyro_range_deg_s

    def add_gyro(self, t_us: ArrayLike, gyro: ArrayLike) -> None:
        """Add [n] times and [n, 3] rates in rad/s: x right, y down, z forward.

        Repeated, non-finite and saturated samples are counted and left out. Where that or a gap leaves more
        than 10 ms (or, from a slow gyro, three samples) unknown, the camera is taken not to turn.
        """
        times, rates = np.array(t_us, np.int64), np.array(gyro, float, order="C")
        if times.size == rates.size == 0:
            return
        if times.ndim != 1 or rates.shape != (len(times), 3):
            raise ValueError(f"expected [n] times and [n, 3] rates, not {times.shape} and {rates.shape}")
        kept = self._screen.keep(times, rates)
        rates = rates[:kept].dot(self._from_imu) - self.bias_rad_s
        self.track.extend(times[:kept], rates, self._screen.bridge_us)

    def replace_rates(self, rates: ImuSamples) -> None:
        """Know only these rates, which are taken as they are: no gyro gave them."""
        self.track.clear()
        self.track.extend(rates["t"].copy(), rates["gyro"].astype(float), self._screen.bridge_us)

    def warp(self, events: Events, t_ref_us: int, *, then: Floats = _NO_TURN) -> tuple[Floats, Floats]:
        """Columns and rows, in float32, at which the events would be seen at `t_ref_us`.

        They may lie outside the sensor. `then` is a further rotation, from the camera's frame at that time.
        """
        if events.dtype != EVENT_DTYPE:
            events = make_events(events["t"], events["x"], events["y"], 0)
        if not len(self.track):
            return events["x"].astype(np.float32), events["y"].astype(np.float32)
        if self._settings.warp == "paper":
            scale = self._settings.scale_factor
            xy = warp_like_paper(events, self.optics.lens, self.track, t_ref_us, scale, then)
        else:
            to_target = then.dot(self.track.orientation(int(t_ref_us)).T)
            xy = warp_exactly(np.ascontiguousarray(events), self.optics, self.track, to_target)
        return xy[0], xy[1]

    def reset(self) -> None:
        """Forget the samples, for a clock that starts over. The bias and the counts of faults stay."""
        self.track.clear()
        self._screen.restart()
