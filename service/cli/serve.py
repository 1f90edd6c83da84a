"""`evlive serve`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from .options import (
    SOURCE_HELP,
    ConfigFile,
    Rate,
    Settings,
    SourceOptions,
    collect_settings,
    with_source_options,
)


@with_source_options
def serve(
    sources: Annotated[
        list[str] | None, Argument(metavar="[SOURCE]...", help=f"{SOURCE_HELP} Default: the first camera.")
    ] = None,
    rate: Rate = None,
    host: Annotated[
        str | None, Option(help="Default 127.0.0.1. Beyond loopback, clients need a token.")
    ] = None,
    port: Annotated[int | None, Option(help="Default 8346.")] = None,
    loop: Annotated[bool | None, Option(help="Play a recording over and over.")] = None,
    speed: Annotated[
        float | None, Option(help="How fast a recording plays; 0 is as fast as possible.")
    ] = None,
    hold: Annotated[bool | None, Option(help="A recording waits for its first subscriber.")] = None,
    config: ConfigFile = None,
    settings: Settings = None,
    record: Annotated[
        Path | None, Option(help="Also save events and IMU here. A name that is taken gets a number.")
    ] = None,
    record_seconds: Annotated[float | None, Option(help="Stop recording after this long.")] = None,
    record_megabytes: Annotated[float | None, Option(help="Stop recording at this size.")] = None,
    allow_origin: Annotated[list[str] | None, Option(help="Admit pages from this web origin.")] = None,
    allow_host: Annotated[list[str] | None, Option(help="Another name that this machine goes by.")] = None,
    token_file: Annotated[Path | None, Option(help="Demand the token in this file, made if absent.")] = None,
    tls_cert: Annotated[Path | None, Option(help="Serve TLS with this PEM certificate.")] = None,
    tls_key: Annotated[Path | None, Option(help="The certificate's private key.")] = None,
    mqtt: Annotated[str | None, Option(metavar="URL", help="Publish to mqtt://HOST[:PORT].")] = None,
    *,
    source_options: SourceOptions,
) -> None:
    """Run the daemon: results on a WebSocket, and a dashboard."""
    flags = collect_settings(
        settings,
        **source_options,
        rate_hz=rate,
        host=host,
        port=port,
        loop=loop,
        speed=speed,
        hold=hold,
        record=record,
        record_seconds=record_seconds,
        record_megabytes=record_megabytes,
        allow_origins=allow_origin,
        allow_hosts=allow_host,
        token_file=token_file,
        tls_cert=tls_cert,
        tls_key=tls_key,
        mqtt=mqtt and {"url": mqtt},
    )
    from ..config import load_config
    from ..daemon import run_daemon
    from ..logs import log_when_compiling

    log_when_compiling()
    raise Exit(run_daemon(load_config(config, sources or [], flags)))
