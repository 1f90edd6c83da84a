"""Against a real Mosquitto, which the tests start on loopback."""

import getpass
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from evlive.drivers import SettingsError, Window, make_events, make_imu
from evlive.models import Action, Face, Pose, Result
from evlive.service.camera import Report
from evlive.service.messages import CameraStatus, change_json
from evlive.service.outputs.changes import ChangeTracker
from evlive.service.outputs.mqtt import MqttOutput
from evlive.service.outputs.output import Delivery
from evlive.service.settings import MqttSettings
from evlive.service.validation import validate
from tests.drivers.cameras.rig import free_port
from tests.service.broker import MOSQUITTO, broker, listening, on
from tests.service.harness import Daemon, read_results, self_signed
from tests.waiting import wait_until

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="needs mosquitto")


def delivery(seq, face_ids=(), label=None):
    faces = tuple(Face(each, 0.9, 0, (0, 0, 9, 9), ((1, 1),) * 5, Pose(0, 0, 0)) for each in face_ids)
    result = Result(
        seq=seq,
        t_us=seq * 10_000,
        events=0,
        stabilized=False,
        skipped=(),
        faces=faces,
        action=label and Action(label, 0.9, 0),
    )
    return Delivery(Report("a/b+#", result, 0, seq / 100, Window(seq, 0, 0, make_events(), make_imu())), 0, 0)


def send(output, changes):
    for change in changes:
        output.send_change(change["camera"], change_json(change))


def test_changes_are_all_sent_results_are_thinned_and_a_name_stays_one_topic_level():
    port, camera = free_port(), "site/cameras/a%2Fb%2B%23"
    status = CameraStatus(id="a/b+#", source="demo", state="streaming", rate_hz=100)
    with broker(port) as (_, heard):
        output = MqttOutput(
            MqttSettings(url=f"mqtt://127.0.0.1:{port}", topic="site", results_hz=10), [status]
        )
        wait_until(lambda: on("site/online", heard))
        changes = ChangeTracker("a/b+#")
        for seq in range(100):
            output.send_result(
                each := delivery(seq, [1, 2] if seq < 33 else [2], "wave" if seq > 50 else None)
            )
            send(output, changes.since_last(each.report.result))
        send(output, changes.at_stop("lost", 0))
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
    assert (
        on(f"{camera}/change", heard)[-1]["camera_state"]
        == on(f"{camera}/status", heard)[-1]["state"]
        == "lost"
    )


def test_two_daemons_with_one_topic_name_the_clash_and_the_one_that_runs_on_stays_online(caplog):
    port = free_port()
    settings = MqttSettings(url=f"mqtt://127.0.0.1:{port}")
    online, status = f"{settings.topic}/online", f"{settings.topic}/cameras/cam0/status"

    def start(source):
        return MqttOutput(settings, [CameraStatus(id="cam0", source=source, state="streaming", rate_hz=30)])

    with broker(port) as (_, heard):
        staying = start("staying")
        wait_until(lambda: on(status, heard))
        leaving = start("leaving")
        wait_until(lambda: len(caplog.messages) == 2)
        leaving.close()
        wait_until(lambda: len(on(status, heard)) == 3)
        with listening(port) as retained:
            assert wait_until(lambda: on(online, retained)) == [True]
            assert wait_until(lambda: on(status, retained))[0]["source"] == "staying"
        staying.close()
        wait_until(lambda: on(online, heard) == [True, True, False, True, False])
    warnings = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert [("another daemon" in each, "mqtt.topic" in each) for each in warnings] == [(True, True)] * 2


def test_stopping_behind_a_full_queue_of_changes_still_leaves_the_daemon_offline():
    program = """
import sys
from evlive.service.outputs.mqtt import MAX_QUEUED_CHANGES
from tests.service.test_mqtt import MqttOutput, MqttSettings
output = MqttOutput(MqttSettings(url=sys.argv[1], topic="site", results_hz=0), [])
input()
for seq in range(2 * MAX_QUEUED_CHANGES):
    output.send_change("a/b+#", b"{}")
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


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A broker with a port that demands TLS and a password, and an open one on which the tests listen."""
    folder, open_port, port = tmp_path_factory.mktemp("broker"), free_port(), free_port()
    certificate, key = self_signed(folder)
    (passwords := folder / "passwords").touch(0o600)
    subprocess.run(["mosquitto_passwd", "-b", passwords, "cam@door", "se/same#1"], check=True)
    (config := folder / "mosquitto.conf").write_text(f"""user {getpass.getuser()}
per_listener_settings true
listener {port} 127.0.0.1
password_file {passwords}
certfile {certificate}
keyfile {key}
listener {open_port} 127.0.0.1
allow_anonymous true
""")
    with broker(open_port, config) as (_, heard):
        yield SimpleNamespace(port=port, certificate=certificate, heard=heard)


def test_the_daemon_publishes_over_tls_with_a_password(guarded, clip):
    url = f"mqtts://cam%40door:se%2Fsame%231@127.0.0.1:{guarded.port}"
    options = (f"--set=mqtt.ca_file={guarded.certificate}", "--set=mqtt.topic=site")
    with Daemon(clip, "--loop", *options, EVLIVE_MQTT__URL=url) as daemon:
        wait_until(lambda: on("site/cameras/cam0/result", guarded.heard))
        daemon.stop()
        wait_until(lambda: on("site/online", guarded.heard) == [True, False])
        assert not any(word in daemon.log() for word in ("same", "trying again"))


@pytest.mark.parametrize(
    ("address", "trusted", "cause"),
    [
        ("mqtts://cam%40door:wrong@127.0.0.1", True, "Not authorized"),
        ("mqtts://127.0.0.1", True, "Not authorized"),
        ("mqtts://cam%40door:se%2Fsame%231@127.0.0.1", False, "mqtt.ca_file"),
        ("mqtts://cam%40door:se%2Fsame%231@localhost", True, "not valid for 'localhost'"),
        ("mqtt://127.0.0.1", False, "mqtts://"),
    ],
)
def test_a_broker_that_refuses_or_is_not_trusted_gets_nothing_and_the_log_says_why(
    guarded, caplog, address, trusted, cause
):
    ca_file = guarded.certificate if trusted else None
    output = MqttOutput(MqttSettings(url=f"{address}:{guarded.port}", topic="refused", ca_file=ca_file), [])
    try:
        wait_until(lambda: caplog.messages)
    finally:
        output.close()
    [complaint] = caplog.messages
    assert cause in complaint
    assert not on("refused/online", guarded.heard)


def test_an_authority_without_tls_is_refused_lest_the_password_go_in_the_clear():
    with pytest.raises(SettingsError, match="mqtts://"):
        validate(MqttSettings, {"url": "mqtt://me:sesame@127.0.0.1", "ca_file": "ca.pem"})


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
