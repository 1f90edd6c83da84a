"""`evlive info`: what a recording holds."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .options import SourceOptions, source_settings, with_source_options

if TYPE_CHECKING:
    from evlive.drivers import Packet


@with_source_options
def info(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A recording, its folder, or a video.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    *,
    source_options: SourceOptions,
) -> None:
    """Read a recording through, and print its format, size, counts and times, and their grounds."""
    from evlive.drivers import SourceError
    from evlive.drivers.opening import open_source

    from .progress import with_progress

    with open_source(file, source_settings(source_options)) as source:
        summary: dict[str, Any] = {
            "format": source.format,
            "width": source.sensor.width,
            "height": source.sensor.height,
            "events": 0,
            "on_events": 0,
            "t_first_us": None,
            "t_last_us": None,
            "imu_samples": 0,
            "events_dropped": 0,
            "simulated": source.simulated,
            "lens": source.sensor.lens and source.sensor.lens.model_dump(),
            "grounds": dict(source.grounds),
        }
        try:
            for packet in with_progress(source, source):
                _count(packet, summary)
        except SourceError as error:  # the good part is still worth knowing
            _print({**summary, "error": str(error)} if as_json else summary, as_json)
            raise
    _print(summary, as_json)


def _count(packet: "Packet", summary: dict[str, Any]) -> None:
    events = packet.events
    if len(events):
        if summary["t_first_us"] is None:
            summary["t_first_us"] = int(events["t"][0])
        summary["t_last_us"] = int(events["t"][-1])
    summary["events"] += len(events)
    summary["on_events"] += int(events["p"].sum(dtype="uint32"))
    summary["imu_samples"] += len(packet.imu)
    summary["events_dropped"] += packet.events_dropped


def _print(summary: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(summary))
        return
    lens = " ".join(f"{key}={value}" for key, value in (summary["lens"] or {}).items())
    for key, value in (summary | {"lens": lens or None}).items():
        if key != "grounds":
            print(f"{key:<15}{value}")
    if summary["grounds"]:
        print("\ngrounds")
    for topic, grounds in summary["grounds"].items():
        print(f"  {topic + ':':<13}{grounds}")
