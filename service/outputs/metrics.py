"""Prometheus metrics. All but the latency histogram are read from the status at each scrape."""

from collections.abc import Callable, Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from ..messages import State, Status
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


class Metrics(Output, Collector):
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
        self._faces: dict[str, int] = {}

    def send_result(self, delivery: Delivery) -> None:
        self._latency.labels(delivery.camera).observe(delivery.latency_us / 1e6)
        self._faces[delivery.camera] = len(delivery.report.result.faces)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        status = self._status()
        yield GaugeMetricFamily("evlive_subscribers", "Open WebSocket streams.", status.subscribers)
        states = GaugeMetricFamily(
            "evlive_camera_state", "1 for the present state.", labels=["camera", "state"]
        )
        faces = GaugeMetricFamily("evlive_faces", "Faces in the latest result.", labels=["camera"])
        for camera in status.cameras:
            faces.add_metric([camera.id], self._faces.get(camera.id, 0) if camera.state == "streaming" else 0)
            for state in get_args(State):
                states.add_metric([camera.id, state], camera.state == state)
        yield from (states, faces)
        for name, meaning in _COUNTERS.items():
            counter = CounterMetricFamily(f"evlive_{name}", meaning, labels=["camera"])
            for camera in status.cameras:
                counter.add_metric([camera.id], getattr(camera, name))
            yield counter
        for name, meaning in _COUNTERS_BY_STAGE.items():
            counter = CounterMetricFamily(f"evlive_{name}", meaning, labels=["camera", "stage"])
            for camera in status.cameras:
                for stage, count in getattr(camera, name).items():
                    counter.add_metric([camera.id, stage], count)
            yield counter
