"""Home Assistant's MQTT discovery: each camera is a device, whose entities read its `summary` topic."""

import re
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from ..alerts.rules import Rule
from ..messages import VERSION


def discovery(
    root: str, camera_topic: str, camera: str, rules: Mapping[str, Rule]
) -> tuple[str, dict[str, Any]]:
    """The topic under the discovery prefix, and its message. A null in the summary shows as unknown."""
    # An id has few characters to choose from, so the digest keeps two cameras' ids apart.
    digest = sha256(camera_topic.encode()).hexdigest()[:12]
    device_id = f"evlive_{re.sub(r'[^A-Za-z0-9]', '_', camera)}_{digest}"
    online = {"topic": f"{root}/online", "payload_available": "true", "payload_not_available": "false"}
    streaming = {
        "topic": f"{camera_topic}/status",
        "value_template": "{{ 'online' if value_json.state == 'streaming' else 'offline' }}",
    }

    def sensor(name: str, value: str, *, needs_camera: bool = True, **options: str) -> dict[str, Any]:
        return {
            "platform": "sensor",
            "name": name,
            "state_topic": f"{camera_topic}/summary",
            "value_template": f"{{{{ value_json{value} }}}}",
            "availability": [online, streaming] if needs_camera else [online],
            "availability_mode": "all",
        } | options

    binary: dict[str, Any] = {"platform": "binary_sensor", "payload_on": "True", "payload_off": "False"}
    entities = {
        "occupancy": sensor("Occupancy", ".occupied", device_class="occupancy", **binary),
        "people": sensor("People", ".people", state_class="measurement"),
        "action": sensor("Action", ".action"),
    }
    for name, rule in rules.items():
        title = name.replace("_", " ").capitalize()
        entities[f"alert_{name}"] = sensor(title, f".alerts['{name}']", needs_camera=not rule.blind, **binary)
    return f"device/{device_id}/config", {
        "device": {"identifiers": [device_id], "name": camera, "model": "evlive", "sw_version": VERSION},
        "origin": {"name": "evlive", "sw_version": VERSION},
        "components": {key: entity | {"unique_id": f"{device_id}_{key}"} for key, entity in entities.items()},
    }
