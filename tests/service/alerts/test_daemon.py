"""Alerts in the real daemon, with a real broker and a real webhook."""

import json
import re
import shutil
from itertools import islice
from types import SimpleNamespace

import av
import numpy as np
import pytest
from jinja2 import StrictUndefined, Template

from evlive.drivers import open_source
from evlive.drivers.demo.scene import open_demo
from evlive.drivers.packets import join_events
from evlive.drivers.recording.recorder import Recorder
from evlive.service import subscribe
from evlive.service.alerts.store import AlertStore
from tests.drivers.cameras.rig import free_port, has_ended, needs_dv
from tests.service.alerts.hook import hook
from tests.service.alerts.test_clips import keep, settle
from tests.service.broker import MOSQUITTO, broker, listening, on
from tests.service.harness import (
    STAND_IN,
    Daemon,
    is_state,
    only,
    patched,
    read_results,
    read_until,
    run_evlive,
)
from tests.waiting import wait_until

pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="needs mosquitto")

# On a busy test machine, load would otherwise decide what is shed and when a video is done.
NO_HURRY = """
from evlive.service.alerts import video; video._NICENESS = 0
from evlive.service.camera import scheduler; scheduler._MIN_STRIDE_S = 1e9"""
RULES = """
clips_dir = "clips"
[alerts.someone]
people_at_least = 1
for_s = 0.5
clip_before_s = 0.4
clip_after_s = 0.3
webhook = "{hook}/stall?key=sesame"
[alerts.in_the_middle]
zone = [[150, 0], [330, 0], [330, 360], [150, 360]]
clip_before_s = 0
clip_after_s = 0
webhook = "{hook}/200"
[alerts.by_the_window]
zone = [[0, 0], [120, 0], [120, 360], [0, 360]]
"""
PEOPLE = {"EVLIVE_PEOPLE__ENABLED": "true"}


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    """A recording of one person, played to its end by a daemon that is still running."""
    folder, port = tmp_path_factory.mktemp("visit"), free_port()
    with open_demo(2.0) as source:
        recorder = Recorder(recording := folder / "visit.aedat4", source.sensor, simulated=True)
        for packet in source:
            recorder.write(packet, wait=True)
        recorder.close()
    mqtt = ("--mqtt", f"mqtt://127.0.0.1:{port}", "--set=mqtt.topic=site", "--set=mqtt.home_assistant=true")
    with hook() as (address, posted), broker(port) as (_, heard):
        (config := folder / "evlive.toml").write_text(RULES.format(hook=address))
        options = ("--config", config, "--hold", *mqtt)
        with Daemon(
            recording, *options, launcher=patched(NO_HURRY), EVLIVE_TOKEN="t0ken", **PEOPLE
        ) as daemon:
            daemon.http.headers["Authorization"] = "Bearer t0ken"
            wait_until(lambda: on("site/online", heard))
            with daemon.stream("changes=1&max_hz=0.01&token=t0ken") as stream:
                seen = read_until(stream, is_state("ended"))
            alerts = wait_until(lambda: (now := daemon.http.get("/alerts").json())[0]["video"] and now)
            yield SimpleNamespace(**locals())


def test_an_alert_reaches_the_stream_mqtt_the_webhook_and_the_list_though_another_webhook_stalls(visit):
    first, second = only("alert", visit.seen)
    assert (first["name"], first["clip"], second["name"]) == ("in_the_middle", None, "someone")
    assert second["t_us"] - first["t_us"] == pytest.approx(500_000, abs=34_000)
    assert only("alert", on("site/cameras/cam0/change", visit.heard)) == [first, second]
    assert (visit.posted["/200"][0][0], visit.posted["/stall"][0][0]) == (first, second)
    for listed, sent in zip(visit.alerts, (second, first), strict=True):
        assert listed | {"type": "alert"} == listed | sent
    assert visit.alerts[1]["webhook"] == "sent"
    http = visit.daemon.http
    assert 'evlive_alerts_total{camera="cam0",name="someone"} 1' in http.get("/metrics").text
    said = [http.get(path).text for path in ("/alerts", "/status", "/cameras/cam0/settings", "/metrics")]
    assert "sesame" not in "".join([*said, visit.daemon.log(), str(visit.heard), str(visit.seen)])


def test_the_stream_gives_every_change_that_mqtt_does_whatever_max_hz_is(visit):
    changes = [each for each in visit.seen if each["type"] not in ("hello", "camera", "result")]
    assert len(only("result", visit.seen)) == 1
    assert [each["type"] for each in changes] == ["person_appeared", "alert", "alert", "person_left"]
    assert changes[-1]["camera_state"] == "ended"
    assert changes == on("site/cameras/cam0/change", visit.heard)


def test_process_finds_the_same_changes_and_alerts_and_tells_nobody(visit, tmp_path):
    (path := tmp_path / "changes.jsonl").write_text('{"type":"face_left","camera":"cam0","id":1}\n')
    run = run_evlive("process", visit.recording, "--config", visit.config, "--changes", path, **PEOPLE)
    assert (run.returncode, len(run.stdout.splitlines())) == (0, 60), run.stderr
    found = [json.loads(line) for line in path.read_text().splitlines()]
    sent = [each | {"clip": None} for each in on("site/cameras/cam0/change", visit.heard) if "seq" in each]
    assert found == [{key: each[key] for key in own} for own, each in zip(found, sent, strict=True)]
    assert (len(only("alert", found)), len(visit.posted["/200"])) == (2, 1)


def contents(path):
    with open_source(path) as source:
        packets = list(source)
    imu = np.concatenate([packet.imu for packet in packets])
    return source, join_events([packet.events for packet in packets]), imu


def test_the_clip_is_the_sources_own_events_and_imu_from_before_and_after(visit, tmp_path):
    alert = visit.alerts[0]
    (path := tmp_path / "clip.aedat4").write_bytes(visit.daemon.http.get(f"/clips/{alert['clip']}").content)
    (whole, all_events, _), (clip, events, imu) = contents(visit.recording), contents(path)
    assert (clip.sensor, clip.simulated, alert["clip_problem"]) == (whole.sensor, True, None)
    first, last = all_events["t"].searchsorted([alert["t_us"] - 400_000, alert["t_us"] + 300_000])
    assert np.array_equal(events, all_events[first:last])
    assert (len(imu), set(np.diff(imu["t"]))) == (pytest.approx(700, abs=2), {1000})
    vendors = needs_dv().io.MonoCameraRecording(str(path))
    assert sum(map(len, iter(vendors.getNextEventBatch, None))) == len(events)


def test_the_video_lasts_as_long_as_the_clip_and_shows_the_person(visit):
    name = visit.alerts[0]["video"]
    with av.open(str(visit.folder / "clips" / name)) as video:
        frames = [frame.to_ndarray(format="rgb24").astype(int) for frame in video.decode()]
        assert (video.streams[0].codec_context.name, len(frames)) == ("h264", 21)
    assert (np.ptp(frames[-1], axis=2) > 80).sum() > 1000  # only what is drawn on it has a colour
    part = visit.daemon.http.get(f"/clips/{name}", headers={"Range": "bytes=4-7"})
    assert (part.status_code, part.headers["content-type"], part.content) == (206, "video/mp4", b"ftyp")


def test_the_routes_need_the_token_and_serve_nothing_but_our_clips(visit):
    http, alert, clips = visit.daemon.http, visit.alerts[0], visit.folder / "clips"
    for method, path in (
        ("GET", "/alerts"),
        ("GET", f"/clips/{alert['clip']}"),
        ("POST", "/cameras/cam0/clips"),
    ):
        assert http.request(method, path, headers={"Authorization": "Bearer wrong"}).status_code == 401
    (clips / "mine.mp4").write_text("mine")
    names = [
        "mine.mp4",
        f"{alert['alert_id']}.json",
        "..%2Fevlive.toml",
        "%2e%2e/visit.aedat4",
        "%00",
        ".saving",
    ]
    assert {http.get(f"/clips/{name}").status_code for name in names} == {404}
    (video := clips / alert["video"]).rename(aside := visit.folder / "aside.mp4")
    video.symlink_to(visit.config)
    assert http.get(f"/clips/{video.name}").status_code == 404
    aside.replace(video)
    assert (clips.stat().st_mode & 0o077, http.get("/alerts?limit=0").status_code) == (0, 422)
    assert [len(http.get(f"/alerts?{query}").json()) for query in ("limit=1", "camera=other")] == [1, 0]


def render(template, payload):
    return Template(template, undefined=StrictUndefined).render(value_json=payload)


def test_home_assistant_finds_a_device_whose_entities_follow_the_room(visit):
    with listening(visit.port) as retained:
        [(topic, device, _)] = wait_until(
            lambda: [each for each in retained if each.topic.endswith("config")]
        )
    assert re.fullmatch(r"homeassistant/device/[\w-]+/config", topic, re.ASCII)
    assert (device["origin"]["name"], len(device["device"]["identifiers"])) == ("evlive", 1)
    entities = device["components"]
    assert len({entity["unique_id"] for entity in entities.values()}) == len(entities) == 6

    def states(entity):
        shown = [render(entity["value_template"], each) for each in on(entity["state_topic"], visit.heard)]
        names = {entity.get("payload_on"): "on", entity.get("payload_off"): "off", "None": "unknown"}
        return [
            names.get(now, now) for before, now in zip([None, *shown], shown, strict=False) if now != before
        ]

    assert states(entities["people"]) == ["unknown", "1", "unknown"]
    assert states(entities["occupancy"]) == ["unknown", "on", "unknown"]
    assert states(entities["alert_someone"]) == ["unknown", "off", "on", "unknown"]
    assert states(entities["alert_by_the_window"]) == ["unknown", "off", "unknown"]
    assert states(entities["action"]) == ["unknown"]
    online, streaming = entities["occupancy"]["availability"]
    assert json.dumps(on(online["topic"], visit.heard)[-1]) == online["payload_available"]
    statuses = on(streaming["topic"], visit.heard)
    assert [render(streaming["value_template"], each) for each in statuses[-2:]] == ["online", "offline"]


def test_after_a_restart_alerts_are_listed_and_a_lost_camera_raises_one_with_what_led_to_it(
    visit, rig, tmp_path
):
    shutil.copytree(visit.folder / "clips", clips := tmp_path / "clips")
    rule = ("--set=alerts.down.blind=true", f"--set=clips_dir={clips}", "--set=alerts.down.cooldown_s=0")
    hanging = patched(f"""
import os, time
from evlive.models import Pipeline
def finish(self, finish=Pipeline.finish):
    while os.path.exists({str(tmp_path / "hang")!r}): time.sleep(0.01)
    finish(self)
Pipeline.finish = finish
{NO_HURRY}""")
    with Daemon("prophesee", *STAND_IN, *rule, launcher=hanging) as daemon:
        listed = daemon.http.get("/alerts").json()
        assert [alert["clip"] for alert in listed] == [alert["clip"] for alert in visit.alerts]
        assert daemon.http.get(f"/clips/{listed[0]['video']}").is_success
        news = iter(subscribe(daemon.url, changes=True, max_hz=10))
        assert {each.type for each in islice(news, 3)} == {"result"}
        (tmp_path / "hang").touch()
        assert next(each for each in news if each.type == "alert").reason == "the camera gives no results"
        wait_until(lambda: "no results" in (daemon.http.get("/alerts").json()[0]["clip_problem"] or ""))
        (tmp_path / "hang").unlink()
        wait_until(lambda: daemon.camera()["alerts"]["down"]["state"] == "clear")
        rig.set(serials=[])
        alert = next(each for each in news if each.type == "alert")
        assert (alert.name, alert.seq, alert.reason[:18]) == ("down", None, "the camera is lost")
        assert daemon.http.get(f"/clips/{alert.clip}").content.startswith(b"#!AER-DAT4")
        assert "ends early: the camera is lost" in daemon.http.get("/alerts").json()[0]["clip_problem"]
        assert daemon.camera()["alerts"]["down"]["state"] == "raised"
        assert daemon.camera()["latency_ms"] == {"p50": None, "p99": None}
        assert 'evlive_people{camera="cam0"} NaN' in daemon.http.get("/metrics").text
        children = daemon.process.children(recursive=True)
        assert daemon.stop() == 0
        wait_until(lambda: all(map(has_ended, children)))


def test_a_camera_that_opens_and_never_gives_a_result_is_blind(rig, tmp_path):
    mute = patched("""
from evlive.service.alerts import alerts; alerts._HUNG_S = 0.2
from evlive.service.camera import Camera; Camera.play = lambda self: None""")
    rule = ("--set=alerts.down.blind=true", f"--set=clips_dir={tmp_path}")
    with Daemon("prophesee", *STAND_IN, *rule, launcher=mute) as daemon:
        [alert] = wait_until(lambda: daemon.http.get("/alerts").json())
    assert (alert["reason"], alert["clip"]) == ("the camera gives no results", None)


def test_a_daemon_without_rules_leaves_the_folder_of_another_run_as_it_is(clip, tmp_path):
    store = AlertStore(tmp_path / "clips", 5000, 365)
    name = keep(store, days_old=100)
    files = settle(store)
    there = patched(f"import os; os.chdir({str(tmp_path)!r})")
    with Daemon(clip, "demo", "--speed=1e-6", launcher=there, **PEOPLE) as daemon:
        assert [alert["alert_id"] for alert in daemon.http.get("/alerts").json()] == [name]
        assert daemon.camera(1)["alerts"] == {}  # the demo's own would fill the folder
    assert settle(store) == files


def test_a_disk_that_fails_or_stalls_costs_only_the_clip(clip, tmp_path):
    stalling = patched(f"""
import os, time
from evlive.service import daemon; daemon._CLIPS_TIMEOUT_S = 0.2
from evlive.service.web import alerts; alerts._PATIENCE_S = 0.5
write = os.pwrite
is_stalled = lambda: os.path.exists({str(tmp_path / "stall")!r})
os.pwrite = lambda *arguments: time.sleep(999) if is_stalled() else write(*arguments)""")
    (clips := tmp_path / "clips").touch()
    with (
        Daemon(clip, "--loop", f"--set=clips_dir={clips}", launcher=stalling) as daemon,
        daemon.stream(max_queue=None) as stream,
    ):
        read_results(stream, 3)
        daemon.http.post("/cameras/cam0/clips")
        assert "File exists" in wait_until(lambda: daemon.http.get("/alerts").json()[0]["clip_problem"])
        clips.unlink()
        (tmp_path / "stall").touch()
        alert = daemon.http.post("/cameras/cam0/clips").json()
        assert (alert["name"], alert["saving"]) == ("manual", True)
        assert daemon.http.get(f"/clips/{alert['clip']}").status_code == 503
        windows = daemon.camera()["windows"]
        wait_until(lambda: daemon.camera()["windows"] > windows + 10)
        daemon.stop()
        assert "has stalled" in daemon.log()
