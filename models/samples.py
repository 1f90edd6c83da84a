"""Surfaces for a network of the user's own, with no model loaded."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evlive.drivers import Source, open_source
from evlive.drivers.packets import Image

from .frontend import FrontEnd, FrontEndSettings
from .surfaces import SurfaceSettings


def iter_surfaces(
    source: Source | str | Path, rate_hz: float = 30, **settings: Any
) -> Iterator[tuple[int, Image]]:
    """Yield each window's end, `t_us`, and a copy of its signed surface: what a `[custom]` model is fed.

    `source` is an open source, or a name to open. `settings` are `denoise`, `stabilization` and `surface`,
    as in a settings file. The surface's keys may also stand alone, as in `method="fft"`. A wrong one raises
    `ValueError`.
    """
    if alone := {key: settings.pop(key) for key in SurfaceSettings.model_fields.keys() & settings.keys()}:
        settings["surface"] = dict(settings.get("surface", {})) | alone
    return _surfaces(source, FrontEndSettings(rate_hz=rate_hz, **settings))


def _surfaces(source: Source | str | Path, settings: FrontEndSettings) -> Iterator[tuple[int, Image]]:
    if isinstance(source, str | Path):
        with open_source(source) as opened:
            yield from _surfaces(opened, settings)
    else:
        for seen in FrontEnd(source.sensor, settings).run(source):
            yield seen.window.end_us, seen.surface_image()
