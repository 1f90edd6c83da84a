"""Where results go. To add an output, subclass `Output` in a new file and add its line below."""

from typing import TYPE_CHECKING

from ..settings import ServerSettings
from .output import Output

if TYPE_CHECKING:
    from ..hub import Hub


def configured_outputs(settings: ServerSettings, hub: "Hub") -> list[Output]:
    """The outputs beside the web server's own two, `Subscribers` and `Metrics`."""
    from .mqtt import MqttOutput

    outputs = [
        settings.mqtt and MqttOutput(settings.mqtt, hub.statuses()),
    ]
    return [output for output in outputs if output]
