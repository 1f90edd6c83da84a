"""EIS-HAR on one span, for each person: compensated frames, keyframes by IGS, then HSTS."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from pydantic import Field
from scipy.special import softmax
from typing_extensions import override

from evlive.drivers.errors import ModelError
from evlive.drivers.packets import Floats, Image

from ..network import CPU_PROVIDER, SHIPPED_WEIGHTS, Contract, Network, Shape
from .activity import SHIPPED_FOREGROUND, Foreground
from .clips import CHANNELS, cut_clip, main_mover
from .frames import SPAN_FRAMES, Frame
from .labelling import IDLE
from .trails import CORNERS, FEATURES, joint_features, partner_of, trails_in

SHIPPED_ACTIONS = SHIPPED_WEIGHTS / "action.onnx"
FEWEST_FRAMES = 6
"""The shortest span that is decided on."""
RECENT_FRAMES = 20
"""The span's end is also judged alone, or a vigorous action would drown the gentle one that follows it."""
_FAINT_ACTIVITY = 0.25

Subject: TypeAlias = Literal["person", "motion"]


class ActionContract(Contract):
    """Gives a logit for each label, from a clip of keyframes."""

    kind: str = "action"
    input: str = (
        "keyframes of activity from 0 to 1, cropped around the subject; "
        "the channels are the frame before, the keyframe, the frame after and the keyframe's age"
    )
    labels: tuple[str, ...] = Field(min_length=2)
    keyframes: int = Field(default=8, ge=1, le=64)
    side: int = Field(default=48, ge=8, le=512)
    size: str = "small"
    """Which network this is, for fine-tuning."""
    mirror_alike: bool = True
    """An action seen in a mirror is the same action, so mirror images serve as second opinions."""
    subject: Subject = "motion"
    """What it judges: each person, or whatever moves."""
    joints_weight: float = Field(default=0, ge=0)
    """How much the joint model beside this file counts. Zero if there is none."""
    paired: tuple[str, ...] = ()
    """The labels that take two people."""
    aimed: tuple[str, ...] = ()
    """The labels that one person can do alone, or to another."""

    @override
    def input_shape(self) -> Shape:
        return ("batch", self.keyframes, self.side, self.side, CHANNELS)

    @override
    def output_shapes(self) -> list[Shape]:
        return [("batch", len(self.labels))]


class JointsContract(Contract):
    """Gives a logit for each label, from the trails of a person and their partner."""

    kind: str = "action joints"
    input: str = "the joints and travel of a person and of their partner, in each frame of a span"

    @override
    def input_shape(self) -> Shape:
        return ("batch", FEATURES, SPAN_FRAMES)

    @override
    def output_shapes(self) -> list[Shape]:
        return [("batch", len(self.labels))]


class Opinion(NamedTuple):
    """How likely each label is for one person, and who is near them."""

    probabilities: Floats
    partner_id: int | None


@dataclass(frozen=True, slots=True)
class Decision:
    """What the networks made of one span."""

    people: dict[int, Opinion]
    rest: Floats
    """How likely each label is for whatever moves outside the people's boxes."""
    t_us: int
    """The end of the span."""


def joints_file(model: Path) -> Path:
    """Where an action model's joint model is."""
    return model.with_stem(f"{model.stem}_joints")


class Recognizer:
    """The networks. `path` is the action model's, or None for the shipped one."""

    def __init__(self, path: Path | None = None, provider: str = CPU_PROVIDER) -> None:
        path = path or SHIPPED_ACTIONS
        self._network = Network(path, ActionContract, provider)
        self._foreground = Foreground(SHIPPED_FOREGROUND, provider)
        self.contract = contract = self._network.contract
        self._joints = (
            Network(joints_file(path), JointsContract, provider) if contract.joints_weight else None
        )
        if self._joints and self._joints.contract.labels != contract.labels:
            raise ModelError(f"{joints_file(path)} has other labels than {path.name}; keep the two together")
        self._needs_partner = np.isin(contract.labels, contract.paired)

    def decide(self, frames: Sequence[Frame], t_us: int) -> Decision:
        """Judge the people in the last of these frames, and the rest of the scene."""
        # People are found a little late, so a frame's activity goes with the next frame's bodies.
        return self.judge(self._foreground(frames), trails_in(frames[2:]), t_us)

    def judge(self, activity: Image, trails: Mapping[int, Floats], t_us: int) -> Decision:
        """As `decide`, from [frames, rows, columns] of activity and the people's trails in them."""
        contract, rest = self.contract, _without_people(activity, trails)
        present = [person for person, trail in trails.items() if np.isfinite(trail[-1, 0, 0])]
        partners = [partner_of(person, trails) for person in present]
        views = [view for person in present for view in self._views(activity, trails[person])]
        # A model of whatever moves may have been taught something faint.
        quiet = contract.subject == "person" and rest[-RECENT_FRAMES:].max() < _FAINT_ACTIVITY
        if not quiet:
            # With nobody found, whatever moves most may be a person all the same.
            is_alone = contract.subject == "person" and not trails
            views += self._views(main_mover(rest) if is_alone else rest, None)
        logits = np.tile(np.where(np.equal(contract.labels, IDLE), 0.0, -1e3), (len(present) + 1, 1))
        if views:
            outputs, judged = self._network(np.array(views, np.float32) / np.float32(255))[0], len(views) // 2
            logits[:judged] = outputs.reshape(judged, -1, len(contract.labels)).mean(axis=1)
        if self._joints and present:
            pairs = [
                (trails[person], trails[person] * np.nan if partner is None else trails[partner])
                for person, partner in zip(present, partners, strict=True)
            ]
            logits[:-1] += contract.joints_weight * self._joints(joint_features(np.array(pairs)))[0]
        logits[np.outer([partner is None for partner in (*partners, None)], self._needs_partner)] = -np.inf
        *people, unclaimed = softmax(logits, axis=1)
        return Decision(dict(zip(present, map(Opinion, people, partners), strict=True)), unclaimed, t_us)

    def at_rest(self, people: Sequence[int], t_us: int) -> Decision:
        """The decision on a span in which nothing has moved. It needs no network."""
        idle = np.equal(self.contract.labels, IDLE).astype(float)
        return Decision(dict.fromkeys(people, Opinion(idle, None)), idle, t_us)

    def _views(self, activity: Image, trail: Floats | None) -> list[np.ndarray]:
        whole, recent = (
            cut_clip(
                activity[part],
                self.contract.keyframes,
                self.contract.side,
                None if trail is None else trail[part],
            ).pixels
            for part in (slice(None), slice(-RECENT_FRAMES, None))
        )
        return [whole, recent[:, :, ::-1] if self.contract.mirror_alike else recent]


def _without_people(activity: Image, trails: Mapping[int, Floats]) -> Image:
    """Blank wherever somebody has been, and as far as their limbs and their shadow might reach."""
    rest = activity.copy()
    for trail in trails.values():
        corners = trail[:, CORNERS]
        reach = 0.5 * np.nanmax(np.ptp(corners, axis=1))
        (left, top), (right, bottom) = (
            np.array([np.nanmin(corners, (0, 1)) - reach, np.nanmax(corners, (0, 1)) + reach])
            .clip(0)
            .astype(int)
        )
        rest[:, top:bottom, left:right] = 0
    return rest
