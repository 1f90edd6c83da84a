"""Prometheus metrics. All but the latency histogram are read from the status at each scrape."""

import math
from collections.abc import Callable, Iterator
from typing import TypeAlias, get_args

from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.registry import Collector
from typing_extensions import override

from evlive.models.results import Findings, Result, parts, stages_of

from ..messages import CameraStatus, State, Status
from .output import Delivery, Output

_LATENCY_BUCKETS_S = (0.0005, 0.001, 0.002, 0.004, 0.008, 0.016, 0.033, 0.066, 0.125, 0.25, 0.5, 1.0)
_COUNTERS = {
    "windows": "Windows that gave a result.",
    "windows_skipped": "Windows merged into a later one under overload.",
    "events_in": "Events received: the sum of those used, filtered and dropped.",
    "events_used": "Events that passed the noise filter.",
    "events_filtered": "Events removed as noise.",
    "events_dropped": "Events lost to overload, or outside the sensor.",
}
_COUNTERS_BY_STAGE = {
    "windows_shed": "Windows in which a stage was given up under overload.",
    "misses": "Slow jobs that finished late.",
}

_Sample: TypeAlias = tuple[type[Counter | Gauge], str, str, dict[str, str], float]
"""A metric's kind, name and meaning, and one value with its labels."""


class Metrics(Output, Collector):
    """Serves /metrics. It calls `status` at each scrape."""

    def __init__(self, status: Callable[[], Status]) -> None:
        self._status = status
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self._latency = Histogram(
            "evlive_latency_seconds",
            "From a window's end to the hand-over to subscribers.",
            ["camera"],
            buckets=_LATENCY_BUCKETS_S,
            registry=self._registry,
        )
        self._latest: dict[str, Result] = {}

    @override
    def send_result(self, delivery: Delivery) -> None:
        self._latency.labels(delivery.camera).observe(delivery.latency_us / 1e6)
        self._latest[delivery.camera] = delivery.report.result

    @override
    def send_status(self, status: CameraStatus) -> None:
        if status.state != "streaming":
            self._latest.pop(status.id, None)

    def text(self) -> bytes:
        """Every metric, in Prometheus's text format."""
        return generate_latest(self._registry)

    @override
    def collect(self) -> Iterator[Metric]:
        status = self._status()
        yield Gauge("evlive_subscribers", "Open WebSocket streams.", status.subscribers)
        families: dict[str, Counter | Gauge] = {}
        for camera in status.cameras:
            for kind, name, meaning, labels, value in self._samples(camera, status.uptime_s):
                if name not in families:
                    families[name] = kind(f"evlive_{name}", meaning, labels=["camera", *labels])
                families[name].add_metric([camera.id, *labels.values()], value)
        yield from families.values()

    def _samples(self, camera: CameraStatus, uptime_s: float) -> Iterator[_Sample]:
        for state in get_args(State):
            yield Gauge, "camera_state", "1 for the present state.", {"state": state}, camera.state == state
        age_s = uptime_s if camera.last_event_age_s is None else camera.last_event_age_s
        yield Gauge, "last_event_age_seconds", "Since the last event, or else since the start.", {}, age_s
        latest = self._latest.get(camera.id) if camera.state == "streaming" else None
        for name, part in parts(latest or Findings()).items():
            if isinstance(part, tuple):
                is_known = part or (latest and name not in stages_of(latest.skipped))
                count = len(part) if is_known else math.nan
                yield Gauge, name, "How many the latest result holds; NaN if that is not known.", {}, count
        for name, meaning in _COUNTERS.items():
            yield Counter, name, meaning, {}, getattr(camera, name)
        for name, meaning in _COUNTERS_BY_STAGE.items():
            for task, count in getattr(camera, name).items():
                yield Counter, name, meaning, {"stage": task}, count
        if recording := camera.recording:
            yield Gauge, "recording_active", "1 while the camera is being recorded.", {}, recording.active
            yield (
                Gauge,
                "recording_error",
                "1 if it has lost something or has stalled.",
                {},
                bool(recording.error),
            )
            yield Gauge, "recording_events_saved", "Events in the file.", {}, recording.events_saved
            yield Counter, "recording_events_lost", "Events that the file lacks.", {}, recording.events_lost
        for name, rule in camera.alerts.items():
            yield Counter, "alerts", "Alerts raised.", {"name": name}, rule.raised
            yield (
                Counter,
                "webhooks_lost",
                "Alerts that did not reach their webhook.",
                {"name": name},
                rule.webhooks_lost,
            )
        for task in camera.model_errors:
            yield Gauge, "model_error", "1 for a task that has had an error.", {"stage": task}, 1
