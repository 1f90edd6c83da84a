"""Against a real Mosquitto, which the tests start on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from evlive.drivers import make_imu
from evlive.models.results import Action, Face, Pose, Result
from evlive.service.camera import Report
from evlive.service.messages import CameraStatus
from evlive.service.outputs.mqtt import MqttOutput
from evlive.service.outputs.output import Delivery
from evlive.service.settings import MqttSettings
from tests.drivers.cameras.rig import free_port
from tests.service.harness import Daemon, read_results, wait_until

ROOT = Path(__file__).parents[2]
MOSQUITTO = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin")
pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="needs mosquitto")


@contextmanager
def broker(port):
    """Yields its process, and a list that fills with each (topic, payload) that it passes on."""
    process = psutil.Popen([MOSQUITTO, "-p", str(port)], stderr=subprocess.DEVNULL)
    try:
        wait_until(lambda: is_listening(port))
        with listening(port) as heard:
            yield process, heard
    finally:
        process.kill()
        process.wait()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def listening(port):
    heard, subscribed = [], []
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _, __, message: heard.append((message.topic, json.loads(message.payload)))
    client.on_subscribe = lambda *_: subscribed.append(True)
    client.connect("127.0.0.1", port)
    client.subscribe("#", qos=1)
    client.loop_start()
    try:
        wait_until(lambda: subscribed)
        yield heard
    finally:
        client.disconnect()
        client.loop_stop()


def on(topic, heard):
    return [payload for each, payload in list(heard) if each == topic]


def delivery(seq, face_ids=(), label=None):
    faces = tuple(Face(each, 0.9, 0, (0, 0, 9, 9), ((1, 1),) * 5, Pose(0, 0, 0)) for each in face_ids)
    result = Result(seq, seq * 10_000, 0, False, (), faces, label and Action(label, 0.9, 0))
    return Delivery("a/b+#", Report(result, 0, seq / 100, make_imu()), 0, 0)


def test_changes_are_all_sent_results_are_thinned_and_a_name_stays_one_topic_level():
    port, camera = free_port(), "site/cameras/a%2Fb%2B%23"
    status = CameraStatus(id="a/b+#", source="demo", state="streaming", rate_hz=100)
    with broker(port) as (_, heard):
        output = MqttOutput(
            MqttSettings(url=f"mqtt://127.0.0.1:{port}", topic="site", results_hz=10), [status]
        )
        wait_until(lambda: on("site/online", heard))
        for seq in range(100):
            output.send_result(delivery(seq, [1, 2] if seq < 33 else [2], "wave" if seq > 50 else None))
        output.send_status(status.model_copy(update={"state": "lost"}))
        output.close()
        wait_until(lambda: on("site/online", heard) == [True, False])
    assert [result["seq"] for result in on(f"{camera}/result", heard)] == list(range(0, 100, 10))
    assert [(each["type"], each.get("id"), each.get("seq")) for each in on(f"{camera}/change", heard)] == [
        ("face_appeared", 1, 0),
        ("face_appeared", 2, 0),
        ("face_left", 1, 33),
        ("action_changed", None, 51),
        ("face_left", 2, None),
        ("action_changed", None, None),
    ]
    assert on(f"{camera}/status", heard)[-1]["state"] == "lost"


def test_stopping_behind_a_full_queue_of_changes_still_leaves_the_daemon_offline():
    program = """
import sys
from evlive.service.outputs.mqtt import MAX_QUEUED_CHANGES
from tests.service.test_mqtt import MqttOutput, MqttSettings, delivery
output = MqttOutput(MqttSettings(url=sys.argv[1], topic="site", results_hz=0), [])
input()
for seq in range(MAX_QUEUED_CHANGES):
    output.send_result(delivery(seq, [seq]))
output.close()
print(flush=True)
input()"""
    port = free_port()
    command = [sys.executable, "-c", program, f"mqtt://127.0.0.1:{port}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with broker(port) as (process, heard), subprocess.Popen(command, cwd=ROOT, **pipes) as publisher:
        wait_until(lambda: on("site/online", heard))
        process.suspend()
        print(file=publisher.stdin, flush=True)
        publisher.stdout.readline()
        process.resume()
        wait_until(lambda: on("site/cameras/a%2Fb%2B%23/change", heard))
        publisher.communicate("\n")
        wait_until(lambda: on("site/online", heard)[-1] is False)


def test_an_absent_or_frozen_broker_stalls_nothing_and_the_will_tells_of_the_daemons_death(clip):
    port = free_port()
    options = (
        "--mqtt",
        f"mqtt://me:sesame@127.0.0.1:{port}",
        "--set=mqtt.topic=site",
        "--set=mqtt.results_hz=240",
    )
    with Daemon(clip, "--loop", "--rate", 240, *options) as daemon, daemon.stream(max_queue=None) as stream:
        read_results(stream, 5)
        with broker(port) as (process, heard):
            assert wait_until(lambda: on("site/cameras/cam0/result", heard))[0]["type"] == "result"
            with listening(port) as retained:
                assert wait_until(lambda: on("site/online", retained)) == [True]
                assert wait_until(lambda: on("site/cameras/cam0/status", retained))[0]["state"] == "streaming"

            process.suspend()
            windows = daemon.camera()["windows"]
            wait_until(lambda: daemon.camera()["windows"] > windows + 100)
            process.resume()

            daemon.process.kill()
            wait_until(lambda: on("site/online", heard)[-1] is False)
        assert "sesame" not in daemon.log()
