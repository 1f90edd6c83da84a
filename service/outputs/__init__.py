"""Where results go. To add an output, subclass `Output` in a new file and add its line below."""

from collections.abc import Mapping

from ..alerts.rules import Rule
from ..messages import CameraStatus
from ..settings import ServerSettings
from .mqtt import MqttOutput
from .output import Output


def configured_outputs(
    settings: ServerSettings, statuses: list[CameraStatus], rules: Mapping[str, Mapping[str, Rule]]
) -> list[Output]:
    """The outputs beside the web server's own two, `Subscribers` and `Metrics`. `rules` are by camera."""
    outputs = [
        settings.mqtt and MqttOutput(settings.mqtt, statuses, rules),
    ]
    return [output for output in outputs if output]
