"""What the daemon says, on the stream and over HTTP. These classes are also the OpenAPI schema."""

import os
from dataclasses import dataclass
from importlib.metadata import version
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

import orjson
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model

from evlive.models.actions import Action
from evlive.models.declaration import Change, Point
from evlive.models.faces import Face
from evlive.models.people import Person
from evlive.models.results import STAGES, Findings, Result
from evlive.models.status import NoiseStatus, StabilizationStatus, SurfaceStatus

if TYPE_CHECKING:
    from evlive.drivers.packets import ImuSamples

VERSION = version("evlive")
DEFAULT_PORT = 8346

State: TypeAlias = Literal["connecting", "streaming", "lost", "ended", "failed"]
RuleState: TypeAlias = Literal["clear", "pending", "raised", "unknown"]
Vector: TypeAlias = tuple[float, float, float]
Text: TypeAlias = Annotated[
    str, BeforeValidator(lambda text: text and os.fsencode(text).decode(errors="backslashreplace"))
]
"""May hold a file's name, whose bytes need not be UTF-8 as JSON's must."""


class _Schema(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, json_schema_serialization_defaults_required=True)


class Latency(_Schema):
    """Over the last two seconds of results."""

    p50: float | None = None
    p99: float | None = None


class RecordingStatus(_Schema):
    """Every event that the camera has sent is saved, lost, or waiting for the disk."""

    active: bool
    error: Text | None
    path: Text = ""
    stalled: bool = Field(default=False, description="The disk has not answered for a second.")
    events_saved: int = 0
    events_lost: int = 0
    imu_samples_saved: int = 0
    imu_samples_lost: int = 0

    def summary(self) -> str:
        """The state, as one line for a log."""
        saved = (
            f"saved {self.events_saved:,} events and {self.imu_samples_saved:,} IMU samples to {self.path}"
        )
        lost = f"lost {self.events_lost:,} events and {self.imu_samples_lost:,} IMU samples: {self.error}"
        return (f"recording to {self.path}" if self.active else saved) + (f"; {lost}" if self.error else "")


class RuleStatus(_Schema):
    """How one `[alerts.NAME]` rule stands."""

    state: RuleState = Field(description="pending: it holds, and waits for its time or its cool-down.")
    raised: int = Field(description="Alerts since the start.")
    webhooks_lost: int = Field(description="Alerts that did not reach its webhook.")
    zone: tuple[Point, ...] | None


class CameraStatus(_Schema):
    """events_in = events_used + events_filtered + events_dropped, at every moment."""

    id: str
    source: Text | None
    state: State
    error: Text | None = None
    simulated: bool = False
    width: int | None = None
    height: int | None = None
    rate_hz: float
    epoch: int = 0
    action_labels: tuple[str, ...] = ()
    windows: int = Field(0, description="Windows that gave a result.")
    windows_skipped: int = Field(0, description="Windows merged into a later one.")
    windows_shed: dict[str, int] = Field({}, description="Windows in which each task was given up.")
    events_in: int = 0
    events_used: int = 0
    events_filtered: int = 0
    events_dropped: int = 0
    wild_timestamps: int = 0
    last_event_age_s: float | None = None
    postponed_s: float = Field(0.0, description="Time lost by a replay whose source was too slow.")
    latency_ms: Latency = Latency()
    misses: dict[str, int] = Field({}, description="Slow jobs that finished late, by model.")
    model_errors: dict[str, Text] = {}
    stabilization: StabilizationStatus | None = None
    surface: SurfaceStatus | None = None
    noise: NoiseStatus | None = None
    recording: RecordingStatus | None = None
    alerts: dict[str, RuleStatus] = {}

    def summary(self) -> str:
        """The state, as one line for a log."""
        source = f"{self.source}, simulated" if self.simulated else self.source
        return f"{self.id} ({source}) {self.state}" + (f": {self.error}" if self.error else "")


class Status(_Schema):
    """The daemon, and each of its cameras."""

    version: str = VERSION
    run_id: str = Field(description="Differs at each start of the daemon.")
    uptime_s: float
    subscribers: int
    max_subscribers: int
    cameras: list[CameraStatus]


class Alert(_Schema):
    """An alert that was raised, and what has become of its clip."""

    alert_id: str
    name: str = Field(description="The rule's, or `manual` for a clip saved on request.")
    camera: str
    reason: Text
    unix_us: int
    seq: int | None = None
    t_us: int | None = None
    simulated: bool = False
    clip: str | None = Field(description="The AEDAT4 file's name, for /clips/NAME.")
    video: str | None = Field(None, description="The MP4's name, once it is made.")
    saving: bool = Field(False, description="The clip or its video is not finished yet.")
    clip_before_s: float | None = Field(None, description="What the finished clip holds before the alert.")
    clip_after_s: float | None = None
    clip_problem: Text | None = Field(None, description="Why the clip was cut short, or is absent.")
    video_problem: Text | None = None
    webhook: Literal["sending", "sent", "failed"] | None = None


@dataclass(frozen=True)
class Summary:
    """How things stand before one camera, for home automation. None is not known."""

    occupied: bool | None
    people: int | None
    action: str | None
    alerts: dict[str, bool | None]


class Problem(_Schema):
    """Why a request was refused."""

    detail: str


_NAMES: dict[str, Any] = {
    key: (tuple[str, ...], names) for stage in STAGES.values() for key, names in stage.names.items()
}
_StageNames: Any = create_model("_StageNames", __base__=_Schema, **_NAMES)


class HelloMessage(_StageNames):  # type: ignore[misc]
    """Opens the stream."""

    type: Literal["hello"] = "hello"
    protocol: int = 1
    version: str = VERSION
    cameras: list[CameraStatus]
    action_labels: tuple[str, ...]


class CameraMessage(CameraStatus):
    """A camera's state or settings changed, or its clock started over."""

    type: Literal["camera"] = "camera"


class GapMessage(_Schema):
    """This subscriber read too slowly and lost its oldest messages."""

    type: Literal["gap"] = "gap"
    lost: int


@dataclass(frozen=True, kw_only=True)
class _Origin:
    type: Literal["result"] = "result"
    camera: str
    epoch: Annotated[int, Field(description="Rises when the source's clock starts over.")]


class ResultMessage(_Schema, Result, _Origin):  # type: ignore[misc]
    """What was found in one window."""

    unix_us: int = Field(description="The window's end on the host's clock.")
    latency_us: int = Field(description="From the window's end to the hand-over to subscribers.")


class ChangeMessage(_Schema):
    """News, such as `face_appeared`, `action_changed` or `alert`. Its type says which fields it has."""

    model_config = ConfigDict(extra="allow", json_schema_serialization_defaults_required=False)

    type: str
    camera: str
    unix_us: int
    seq: int | None = Field(None, description="Absent if no window caused it.")
    t_us: int | None = Field(None, description="That window's end, or the start of a `blink`.")
    duration_us: int | None = None
    camera_state: State | None = Field(None, description="Present if the cause is that the camera stopped.")
    skipped: bool | None = Field(None, description="Present if its stage was shed, late or failing.")
    id: int | None = None
    face: Face | None = None
    person: Person | None = None
    action: Action | None = None
    previous: str | None = None
    name: str | None = None
    reason: str | None = None
    clip: str | None = None


class ImuMessage(_Schema):
    """One window's IMU samples, in the camera frame: x right, y down, z forward."""

    type: Literal["imu"] = "imu"
    camera: str
    t_us: list[int]
    gyro: list[Vector] = Field(description="rad/s")
    accel: list[Vector] = Field(description="m/s²")


class SurfaceHeader(_Schema, Findings):  # type: ignore[misc]
    """A binary message is this header's length (4 bytes, little-endian), this header, and the image."""

    type: Literal["surface"] = "surface"
    camera: str
    seq: int
    t_us: int
    width: int
    height: int
    format: Literal["raw", "jpeg"] = Field(description="raw: one byte a pixel, row by row.")
    scale: float = Field(description="A pixel's value is (byte - 128) * scale.")


StreamMessage: TypeAlias = (
    HelloMessage | CameraMessage | GapMessage | ResultMessage | ChangeMessage | ImuMessage | SurfaceHeader
)


def result_json(result: Result, camera: str, epoch: int, **timing_us: int) -> bytes:
    """A `ResultMessage`, written without building one: this runs for every window."""
    fields = {"type": "result", "camera": camera, "epoch": epoch, **vars(result), **timing_us}
    return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)


def change_json(change: Change) -> bytes:
    """A `ChangeMessage`, likewise."""
    return orjson.dumps(change, option=orjson.OPT_SERIALIZE_NUMPY)


def imu_json(samples: "ImuSamples", camera: str) -> bytes:
    """An `ImuMessage`, likewise."""
    columns = {"t_us": samples["t"].copy(), "gyro": samples["gyro"].copy(), "accel": samples["accel"].copy()}
    return orjson.dumps({"type": "imu", "camera": camera} | columns, option=orjson.OPT_SERIALIZE_NUMPY)
