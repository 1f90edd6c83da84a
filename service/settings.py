"""The daemon's settings, and each camera's."""

import re
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeAlias
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, model_validator

from evlive.drivers.errors import SettingsError
from evlive.drivers.settings import SourceSettings
from evlive.models.settings import PipelineSettings

from .alerts.rules import Rule, RuleName
from .messages import DEFAULT_PORT
from .validation import dotted_fields, find, merge, path_keys, validate


class UnknownModelError(SettingsError):
    """A live change names a user's model that the camera does not have."""


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class CameraSettings(SourceSettings, PipelineSettings):
    """One flat table: what to open, how it is mounted, and what to find in it."""

    source: str | None = None
    """None is the first connected camera."""
    loop: bool = False
    speed: Annotated[float, Field(ge=0)] = 1.0
    """How fast a recording plays. 0 is as fast as possible, with nothing shed."""
    record: Path | None = None
    record_seconds: Annotated[float, Field(gt=0)] | None = None
    record_megabytes: Annotated[float, Field(gt=0)] | None = None
    alerts: dict[RuleName, Rule] = Field(default_factory=dict)
    clip_memory_megabytes: Annotated[float, Field(gt=0, le=1e6)] | None = None
    """For the events that wait to be part of a clip. The default depends on whether a rule asks for clips."""

    @property
    def is_demo_without_rules(self) -> bool:
        """The demo has rules of its own, unless it is given some."""
        return self.source == "demo" and not self.alerts

    @property
    def record_bytes(self) -> int | None:
        """The recording's size cap."""
        return round(self.record_megabytes * 1e6) if self.record_megabytes else None

    def for_source(self) -> SourceSettings:
        """The part that `open_source` takes."""
        # A camera that hands over four batches a window adds little delay, and wakes us seldom.
        batch_us = min(max(round(1e6 / self.rate_hz / 4), 1000), 4000)
        return SourceSettings.model_validate({"batch_us": batch_us} | self._given(SourceSettings))

    def for_pipeline(self) -> PipelineSettings:
        """The part that a `Pipeline` takes."""
        return PipelineSettings(**self._given(PipelineSettings))

    def live_values(self) -> dict[str, Any]:
        """The settings that can change while the camera runs."""
        values = self.for_pipeline().model_dump(mode="json")
        for key in FIXED_KEYS:
            for table, name in find(values, key):
                del table[name]
        return values

    def changed_live(self, changes: Mapping[str, Any]) -> "CameraSettings":
        """A copy with `changes`, which come from a request. Raises `SettingsError`."""
        for key in sorted(FIXED_KEYS):
            if any(find(changes, key)):
                raise SettingsError(f"{key}: cannot change while running; set it in the settings file")
        for _, name in find(changes, "custom.*"):
            if name not in self.custom:
                raise UnknownModelError(
                    f"there is no custom model {name[:100]!r}; add it in the settings file"
                )
        values = merge(self.for_pipeline().model_dump(exclude_unset=True), changes)
        changed = validate(PipelineSettings, values, strict=True)  # in JSON, true is no rate
        return self.model_copy(update={name: getattr(changed, name) for name in changed.model_fields_set})

    def _given(self, part: type[BaseModel]) -> dict[str, Any]:
        return {name: getattr(self, name) for name in part.model_fields.keys() & self.model_fields_set}


FIXED_KEYS = {
    *(CameraSettings.model_fields.keys() - PipelineSettings.model_fields.keys()),
    *path_keys(PipelineSettings),  # so that no request can make the daemon open a path
    *(key for key, field in dotted_fields(PipelineSettings).items() if field.frozen),
}


def _split_commas(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _as_origin(text: str) -> str:
    """As a browser would send it."""
    url = urlsplit(text.lower())
    if not (url.scheme and url.hostname) or "*" in text:
        raise ValueError(f"{text!r} is not one web origin, such as http://localhost:3000")
    is_usual_port = (url.scheme, url.port) in (("http", 80), ("https", 443))
    return f"{url.scheme}://{url.netloc.rpartition(':')[0] if is_usual_port else url.netloc}"


def _check_token(token: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]+", token.get_secret_value()):
        raise ValueError("must be printable ASCII without spaces")
    return token


def _check_broker(url: SecretStr) -> SecretStr:
    parts = urlsplit(url.get_secret_value())
    try:
        usable = parts.scheme in ("mqtt", "mqtts") and parts.hostname and parts.port != 0
    except ValueError:  # its text would quote the address, and so perhaps a password
        usable = False
    if not usable:
        raise ValueError("must look like mqtt://HOST[:PORT] or mqtts://USER:PASSWORD@HOST[:PORT]")
    if parts.path.strip("/") or parts.query or parts.fragment:  # else a password would be taken for the host
        raise ValueError("must end with the host or port; in a password, write / ? # as %2F %3F %23")
    return url


_Topic: TypeAlias = Annotated[str, Field(pattern=r"^[^$+#\x00-\x1f][^+#\x00-\x1f]*$", max_length=200)]


class MqttSettings(_Table):
    """The `[mqtt]` table."""

    url: Annotated[SecretStr, AfterValidator(_check_broker)]
    topic: _Topic = Field(default_factory=lambda: f"evlive/{socket.gethostname()}")
    results_hz: Annotated[float, Field(ge=0)] = 1.0
    """For each camera. 0 sends only changes and states."""
    ca_file: Path | None = None
    home_assistant: bool = False
    """Announce each camera to Home Assistant."""
    discovery_prefix: _Topic = "homeassistant"

    @model_validator(mode="after")
    def _check_tls(self) -> "MqttSettings":
        if self.ca_file and urlsplit(self.url.get_secret_value()).scheme != "mqtts":
            raise ValueError("ca_file is for TLS, so the url must begin with mqtts://")
        return self


class ServerSettings(_Table):
    """The settings that hold for the whole daemon, and not for one camera."""

    host: Annotated[str, Field(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = DEFAULT_PORT
    allow_origins: Annotated[
        tuple[Annotated[str, AfterValidator(_as_origin)], ...], BeforeValidator(_split_commas)
    ] = ()
    allow_hosts: Annotated[tuple[str, ...], BeforeValidator(_split_commas)] = ()
    token: Annotated[SecretStr, AfterValidator(_check_token)] | None = None
    token_file: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    max_subscribers: Annotated[int, Field(ge=1)] = 256
    hold: bool = False
    """Recordings wait for the first subscriber."""
    mqtt: MqttSettings | None = None
    clips_dir: Path = Path("clips")
    clips_megabytes: Annotated[float, Field(ge=0.01, le=1e9)] = 5000.0
    clips_days: Annotated[float, Field(gt=0)] = 30.0

    @model_validator(mode="after")
    def _check_tls_pair(self) -> "ServerSettings":
        if (self.tls_cert is None) != (self.tls_key is None):
            raise ValueError("TLS needs both tls_cert and tls_key (--tls-cert and --tls-key)")
        return self
