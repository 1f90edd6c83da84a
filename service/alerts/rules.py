"""What a user writes in an `[alerts.NAME]` table."""

import re
from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, model_validator

from evlive.models.declaration import Point

MAX_CLIP_SIDE_S = 300
MANUAL = "manual"
"""The name of the alert that comes with a clip saved on request."""


def _check_name(name: str) -> str:
    if not re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
        raise ValueError("a rule's name must be 1 to 64 of the letters A to Z, digits, _ and -")
    if name == MANUAL:
        raise ValueError(f"{MANUAL!r} is the name of the clips that are saved on request; choose another")
    return name


def _check_zone(corners: tuple[Point, ...]) -> tuple[Point, ...]:
    if any(max(axis) - min(axis) <= 1 for axis in zip(*corners, strict=True)):
        raise ValueError("covers next to nothing; its corners are [x, y] in pixels, not shares of the image")
    return corners


def _check_webhook(address: SecretStr) -> SecretStr:
    import httpx

    try:
        url = httpx.URL(address.get_secret_value())
        usable = url.scheme in ("http", "https") and url.host and 0 < (url.port or 80) < 65536
    except (httpx.InvalidURL, ValueError):  # their text would quote the address, and so its secret
        usable = False
    if not usable:
        raise ValueError("must look like http://HOST[:PORT]/PATH or https://...")
    return address


RuleName: TypeAlias = Annotated[str, AfterValidator(_check_name)]
Zone: TypeAlias = Annotated[
    tuple[Point, ...], Field(min_length=3, max_length=256), AfterValidator(_check_zone)
]
ClipSeconds: TypeAlias = Annotated[float, Field(ge=0, le=MAX_CLIP_SIDE_S)]


class Rule(BaseModel):
    """Raises an alert once all its conditions have held for `for_s`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    action: Annotated[str, Field(min_length=1)] | None = None
    posture: Literal["standing", "sitting", "lying"] | None = None
    people_at_least: Annotated[int, Field(ge=1)] | None = None
    eyes_closed: bool = False
    zone: Zone | None = None
    blind: bool = False
    """The camera is lost, or a stage is failing or being shed."""

    for_s: Annotated[float, Field(ge=0)] = 0.0
    cooldown_s: Annotated[float, Field(ge=0)] = 60.0
    clip_before_s: ClipSeconds = 10.0
    clip_after_s: ClipSeconds = 5.0
    webhook: Annotated[SecretStr, AfterValidator(_check_webhook)] | None = None
    enabled: bool = True

    @property
    def wants_clip(self) -> bool:
        """Whether its alerts come with one."""
        return bool(self.clip_before_s or self.clip_after_s)

    @model_validator(mode="after")
    def _check_conditions(self) -> "Rule":
        looks = any((self.action, self.posture, self.people_at_least, self.eyes_closed, self.zone))
        if looks and self.blind:
            raise ValueError("blind cannot hold together with another condition; give it a rule of its own")
        if self.enabled and not (looks or self.blind):
            raise ValueError(
                "needs a condition: action, posture, people_at_least, eyes_closed, zone or blind"
            )
        return self
