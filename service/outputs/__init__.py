"""Where results go. To add an output, subclass `Output` in a new file and add its line below."""

from ..messages import CameraStatus
from ..settings import ServerSettings
from .mqtt import MqttOutput
from .output import Output


def configured_outputs(settings: ServerSettings, statuses: list[CameraStatus]) -> list[Output]:
    """The outputs beside the web server's own two, `Subscribers` and `Metrics`."""
    outputs = [
        settings.mqtt and MqttOutput(settings.mqtt, statuses),
    ]
    return [output for output in outputs if output]
