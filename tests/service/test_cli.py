import asyncio
import fcntl
import json
import os
import select
import signal
import socket
import struct
import subprocess
import sys
import termios

import cv2
import pytest

from evlive.drivers import open_source
from evlive.service import subscribe
from evlive.service.client import SubscriptionError
from tests.service.harness import EVLIVE, Daemon, environment, read_results, run_evlive, save_recording
from tests.waiting import wait_until


def assert_refused(run, *words):
    lines = [line for line in run.stderr.splitlines() if "compiling" not in line]
    assert run.returncode != 0
    assert 1 <= len(lines) <= 2, run.stderr
    assert all(word in run.stderr for word in words), run.stderr


def test_help_imports_nothing_heavy():
    program = "import sys, evlive.service.cli; print({'numpy', 'pydantic', 'asyncio'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
    assert "serve" in run_evlive("--help").stdout


def test_version_is_the_daemons(daemon):
    run = run_evlive("--version")
    assert (run.returncode, run.stdout) == (0, f"evlive {daemon.http.get('/status').json()['version']}\n")


@pytest.mark.parametrize(
    ("option", "named"), [("--rat=1", "--rate"), ("--rate=fast", "--rate"), ("--rate=0", "rate_hz")]
)
def test_a_bad_option_is_a_short_message(option, named):
    assert_refused(run_evlive("serve", "demo", option), named)


@pytest.mark.parametrize("content", [None, b"", bytes(range(256))], ids=["missing", "empty", "unknown"])
def test_a_file_that_cannot_be_served_is_a_short_message(tmp_path, content):
    path = tmp_path / "input.raw"
    if content is not None:
        path.write_bytes(content)
    assert_refused(run_evlive("serve", path, "--port", 0), "input.raw")


def test_a_recording_without_events_is_a_short_message(tmp_path):
    assert_refused(run_evlive("serve", save_recording(tmp_path / "none.npz", []), "--port", 0), "no events")


def test_a_port_in_use_is_a_short_message(daemon, clip):
    assert_refused(run_evlive("serve", clip, "--port", daemon.port), "in use", "--port")


def test_ctrl_c_stops_the_daemon_cleanly_and_finishes_its_recording(clip, tmp_path):
    target = tmp_path / "copy.aedat4"
    with (
        Daemon(clip, "--speed", 0.01, "--rate", 1000, "--record", target) as daemon,
        daemon.stream() as stream,
    ):
        read_results(stream, 1)
        daemon.process.send_signal(signal.SIGINT)
        assert daemon.process.wait(60) == 0
        assert "saved 10,000 events" in daemon.log()
    with open_source(target) as source:
        assert sum(len(packet.events) for packet in source) == 10_000


def test_process_writes_a_line_for_each_window_and_a_video_in_real_time(clip, tmp_path):
    out, video = tmp_path / "out.jsonl", tmp_path / "out.mp4"
    out.write_text('{"type":"result","earlier":"run"}')
    assert run_evlive("process", clip, "--rate", 240, "--out", out, "--video", video).returncode == 0
    results = [json.loads(line) for line in out.read_text().splitlines()]
    assert [result["seq"] for result in results] == list(range(120))
    assert sum(result["events"] for result in results) == 10_000
    assert not {"latency_us", "unix_us"} & set(results[0])
    film = cv2.VideoCapture(str(video))
    assert (film.get(cv2.CAP_PROP_FRAME_COUNT), film.get(cv2.CAP_PROP_FPS)) == (15, 30)
    assert film.read()[1].std() > 1


def test_process_shows_progress_on_a_terminal_for_a_stretch_of_an_endless_source():
    screen, terminal = os.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    command = [*EVLIVE, "process", "demo", "--seconds", "3600", "--out", os.devnull]
    with subprocess.Popen(command, stderr=terminal, env=environment()) as run:
        try:
            wait_until(lambda: select.select([screen], [], [], 0)[0] and b"%|" in os.read(screen, 4096))
        finally:
            run.kill()
            os.close(screen)
            os.close(terminal)


def test_process_overwrites_neither_its_source_nor_other_work(clip, tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("mine")
    assert_refused(run_evlive("process", clip, "--out", clip, "--overwrite"), "the source itself")
    assert_refused(run_evlive("process", clip, "--out", notes), "--overwrite")
    assert notes.read_text() == "mine"


@pytest.mark.parametrize(
    ("form", "start"), [("--json", '{"type":"result","camera":"cam1"'), ("--text", "cam1 ")]
)
def test_watch_prints_results(daemon, form, start):
    lines = run_evlive("watch", daemon.url, "--camera", "cam1", "--count", 3, form).stdout.splitlines()
    assert [line[: len(start)] for line in lines] == [start] * 3


def test_watch_says_when_no_daemon_is_there():
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        assert_refused(run_evlive("watch", f"127.0.0.1:{unserved.getsockname()[1]}"), "evlive serve")


async def first_of(subscription):
    return await anext(aiter(subscription))


def test_subscribe_is_also_an_async_iterator(daemon):
    assert asyncio.run(first_of(subscribe(daemon.url, camera="cam1"))).camera == "cam1"


def test_a_slow_loop_over_subscribe_skips_to_the_present(daemon):
    subscription = subscribe(daemon.url, camera="cam0")
    results = iter(subscription)
    first = next(results)
    wait_until(lambda: daemon.http.get("/cameras/cam0/result").json()["unix_us"] > first.unix_us + 1_500_000)
    assert next(results).seq > first.seq + 1
    assert subscription.messages_lost > 0
    results.close()


def test_subscribe_raises_on_a_refusal_instead_of_retrying(daemon):
    with pytest.raises(SubscriptionError, match="no camera 'door'"):
        next(iter(subscribe(daemon.url, camera="door")))
    with pytest.raises(SubscriptionError, match="no camera 'door'"):
        asyncio.run(first_of(subscribe(daemon.url, camera="door")))


def test_subscribe_reconnects_to_a_daemon_that_was_restarted(clip):
    with Daemon(clip, "--loop") as first:
        results = iter(subscribe(f"127.0.0.1:{first.port}"))
        assert next(results).camera == "cam0"
    with Daemon("--set", f"cameras.again.source={clip}", "--loop", port=first.port):
        assert any(result.camera == "again" for result in results)
    results.close()
