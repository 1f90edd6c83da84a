"""Settles which rules a camera has, and refuses those that could never hold."""

from collections.abc import Mapping
from difflib import get_close_matches

import cv2
import numpy as np

from evlive.drivers import Sensor, SettingsError
from evlive.models.pipeline import Pipeline

from ..settings import CameraSettings
from .conditions import is_on, stages_needed
from .rules import Rule

_DEMO_RULES = {
    "second_person": Rule(people_at_least=2, for_s=1, clip_before_s=0, clip_after_s=0),
    "on_the_floor": Rule(posture="lying", for_s=1, clip_before_s=4, clip_after_s=1),
}


def checked_rules(camera: CameraSettings) -> dict[str, Rule]:
    """Raises `SettingsError` for a rule that the camera's models cannot judge. It opens no camera."""
    if camera.is_bare_demo:
        return {name: rule for name, rule in _DEMO_RULES.items() if not _what_is_lacking(rule, camera)}
    rules = {name: rule for name, rule in camera.alerts.items() if rule.enabled}
    for name, rule in rules.items():
        if lacking := _what_is_lacking(rule, camera):
            raise SettingsError(f"alerts.{name} needs {lacking}, which is not running")
    if wanted := {name: rule.action for name, rule in rules.items() if rule.action}:
        labels = Pipeline(Sensor(64, 64), camera.for_pipeline()).status().action_labels
        for name, label in wanted.items():
            if label not in labels:
                hint = "".join(
                    f"the nearest is {each!r}, and " for each in get_close_matches(label, labels, 1)
                )
                raise SettingsError(
                    f"alerts.{name}.action: the model has no label {label!r}; "
                    f"{hint}it has {', '.join(labels)}"
                )
    return rules


def check_zones(rules: Mapping[str, Rule], sensor: Sensor) -> None:
    """Raise `SettingsError` for a zone that nobody could enter."""
    for name, rule in rules.items():
        if rule.enabled and rule.zone:
            image = np.zeros((sensor.height, sensor.width), np.uint8)
            if not cv2.fillPoly(image, [np.clip(rule.zone, -1e5, 1e5).astype(np.int32)], (1,)).any():
                raise SettingsError(
                    f"alerts.{name}.zone lies outside the {sensor.width}x{sensor.height} image"
                )


def _what_is_lacking(rule: Rule, camera: CameraSettings) -> str | None:
    for stage in sorted(stages_needed(rule)):
        if not is_on(stage, camera):
            return f"the {stage} stage"
    return "a model of the eyes" if rule.eyes_closed and not getattr(camera.faces, "eyes", False) else None
