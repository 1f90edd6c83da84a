"""What real sensors add to the events of ideal pixels. The ranges come from looking at real recordings."""

from dataclasses import dataclass

import numpy as np

from evlive.drivers.packets import Events, Floats, join_events, make_events
from evlive.drivers.simulator import Pixels
from evlive.drivers.source import Sensor

from .chance import Rng, log_uniform


@dataclass(frozen=True, slots=True)
class Faults:
    """Those that concern more than one pixel. The default is none."""

    readout_s: float = 0.0
    """Time stamps tell only which span of about this length an event belongs to."""
    echoes: float = 0.0
    """Events of either polarity that each event sets off nearby, as under a flickering lamp."""
    patches: tuple[Floats, ...] = ()
    """Places that never fall quiet, such as a reflection of a lamp: x and y, and their spreads, as shares of
    the image; then events a second, and the share of them that say brighter."""

    def spoil(self, rng: Rng, events: Events, sensor: Sensor, start_us: int, end_us: int) -> Events:
        """The events of a span, with the faults."""
        size, parts = np.array([sensor.width, sensor.height]), [events]

        def add(t_us: Floats, xy: Floats, on_share: float) -> None:
            inside = ((xy >= 0) & (xy < size)).all(axis=1)
            parts.append(
                make_events(t_us[inside], xy[inside, 0], xy[inside, 1], rng.random(inside.sum()) < on_share)
            )

        if self.echoes and len(events):
            causes = events.take(rng.integers(len(events), size=rng.poisson(self.echoes * len(events))))
            add(
                causes["t"],
                rng.normal(np.column_stack([causes["x"], causes["y"]]) + 0.5, 0.012 * sensor.height),
                0.5,
            )
        for x, y, across, down, rate_hz, on_share in self.patches:
            count = rng.poisson(rate_hz * (end_us - start_us) / 1e6)
            add(
                rng.uniform(start_us, end_us, count),
                rng.normal((x, y), (across, down), (count, 2)) * size,
                on_share,
            )
        if len(parts) == 1 and not self.readout_s:
            return events
        events = join_events(parts)
        spoiled = events.take(
            rng.permutation(len(events)) if self.readout_s else events["t"].argsort(kind="stable")
        )
        spoiled["t"] = np.sort(events["t"])
        return spoiled


def sample_faults(rng: Rng, sensor_px: int) -> Faults:
    """Half of the sensors have none. `sensor_px` is the number of pixels."""
    patches = []
    for _ in range(rng.integers(1, 5) if rng.random() < 0.2 else 0):
        across, down = log_uniform(rng, 0.005, 0.06), log_uniform(rng, 0.005, 0.12)
        rate_hz = log_uniform(rng, 1, 15) * 6 * across * down * sensor_px
        patches.append(np.array([*rng.random(2), across, down, rate_hz, rng.uniform(0.3, 1)]))
    return Faults(
        readout_s=rng.uniform(0.06, 0.16) if rng.random() < 0.12 else 0.0,
        echoes=log_uniform(rng, 0.1, 1.2) if rng.random() < 0.25 else 0.0,
        patches=tuple(patches),
    )


def sample_pixels(rng: Rng) -> Pixels:
    """Anything from a clean, modern sensor to an old one in a dim room."""

    def sometimes(chance: float, low: float, high: float) -> float:
        return log_uniform(rng, low, high) if rng.random() < chance else 0.0

    return Pixels(
        threshold=log_uniform(rng, 0.08, 0.45),
        off_ratio=float(np.exp(rng.normal(0.05, 0.42))),
        threshold_spread=rng.uniform(0.05, 0.35),
        noise_hz=log_uniform(rng, 0.02, 0.5 if rng.random() < 0.8 else 4),
        hot_pixels=int(rng.integers(12)),
        hot_pixel_hz=log_uniform(rng, 10, 500),
        shadow_noise_hz=sometimes(0.4, 0.3, 6),
        noise_on_share=rng.uniform(0.25, 0.97),
        refractory_us=sometimes(0.5, 300, 20_000),
        lag_us=sometimes(0.5, 1000, 25_000),
    )
