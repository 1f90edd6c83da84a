"""The real daemon in a process of its own, and small recordings to give it."""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
import psutil
from websockets.sync.client import connect

from evlive.drivers.recording.recorder import Recorder
from tests.service import forking
from tests.waiting import PATIENCE_S, wait_until

EVLIVE = (sys.executable, "-m", "evlive.service.cli")
_MAIN = "from evlive.service.cli import main\nmain()"
NO_MODELS = {f"EVLIVE_{stage}__ENABLED": "false" for stage in ("FACES", "PEOPLE", "ACTION")}
STAND_IN = ("--set", f"openeb_python={sys.executable}", "--rate", 100)
UPGRADE = (
    "Host: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
)


def environment(models=False, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("EVLIVE_")}
    return inherited | ({} if models else NO_MODELS) | variables


def run_evlive(*arguments, models=False, **variables):
    """Run a command to its end, as `subprocess.run` would."""
    with tempfile.NamedTemporaryFile("r") as stdout, tempfile.NamedTemporaryFile("r") as stderr:
        process = _start(EVLIVE, arguments, models, variables, stdout.name, stderr.name)
        try:
            status = process.wait(PATIENCE_S)
        finally:
            _kill(process)
        return subprocess.CompletedProcess(arguments, status, stdout.read(), stderr.read())


def patched(code):
    """A launcher for the daemon that first runs `code`."""
    return (sys.executable, "-c", f"{code}\n{_MAIN}")


def _start(launcher, arguments, models, variables, stdout, stderr):
    """Only a new Python heeds the `variables` that are read at its start, or at an import."""
    arguments, env = list(map(str, arguments)), environment(models, **variables)
    code = _MAIN if launcher == EVLIVE else launcher[2] if launcher[:2] == (sys.executable, "-c") else None
    if forking.is_on() and code and all(name.startswith("EVLIVE_") for name in variables):
        return forking.Forked(code, arguments, env, stdout, stderr)
    with Path(stdout).open("wb") as out, Path(stderr).open("wb") as err:
        return psutil.Popen([*launcher, *arguments], env=env, stdout=out, stderr=err)


def _kill(process):
    if process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def peak_memory_mb(process):
    """Resident. Only Linux keeps the peak; elsewhere this is the present."""
    if not (report := Path(f"/proc/{process.pid}/status")).exists():
        return process.memory_info().rss / 1e6
    return int(re.search(r"VmHWM:\s*(\d+) kB", report.read_text())[1]) * 1024 / 1e6


def save_recording(path, times_us=None, width=64, height=48, imu=False):
    """A bar that sweeps the sensor; by default for half a second."""
    t = np.arange(0, 500_000, 50) if times_us is None else np.asarray(times_us, np.int64)
    k = np.arange(len(t))
    columns = {"t": t, "x": k // height // 2 % width, "y": k % height, "p": k // height % 2}
    if imu:
        imu_t = np.arange(t[0], t[-1] + 1000, 1000)
        columns |= {"imu_t": imu_t, "gyro": np.tile(np.float32([0, 0.25, 0]), (len(imu_t), 1))}
    np.savez(path, width=width, height=height, **columns)
    return path


def self_signed(folder):
    """A certificate for 127.0.0.1, and its key."""
    certificate, key = folder / "cert.pem", folder / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=evlive"
    where = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*request.split(), *where], check=True, capture_output=True)
    return certificate, key


class Daemon:
    """`evlive serve` on a free port. Leaving the context stops it, and checks that it logged no traceback."""

    def __init__(self, *arguments, models=False, port=0, launcher=EVLIVE, **variables):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115 - closed on exit
        arguments = ("serve", "--port", port, *arguments)
        self.process = _start(launcher, arguments, models, variables, os.devnull, self._log.name)
        try:
            scheme, self.port = wait_until(self._listening).groups()
        except BaseException:
            _kill(self.process)
            raise
        self.url = f"http{scheme}://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=PATIENCE_S, trust_env=False, verify=False)

    def log(self):
        with open(self._log.name) as file:  # noqa: PTH123
            return file.read()

    def family(self):
        return [self.process, *self.process.children(recursive=True)]

    def camera(self, index=0):
        return self.http.get("/status").json()["cameras"][index]

    def wait_for_state(self, state, index=0):
        return wait_until(lambda: (camera := self.camera(index))["state"] == state and camera)

    def stream(self, query="", **options):
        url = f"ws{self.url.removeprefix('http')}/stream?{query}"
        patient = {"open_timeout": PATIENCE_S, "close_timeout": 0.1, "ping_interval": None}
        return connect(url, proxy=None, **patient | options)

    def bare_stream(self, query=""):
        """A plain socket that has subscribed. It costs its owner next to nothing."""
        bare = socket.create_connection(("127.0.0.1", int(self.port)), PATIENCE_S)
        bare.sendall(f"GET /stream?{query} HTTP/1.1\r\n{UPGRADE}\r\n".encode())
        assert bare.recv(12) == b"HTTP/1.1 101"
        return bare

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
        return self.process.wait(PATIENCE_S)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        try:
            self.stop()
        finally:
            _kill(self.process)
            self.http.close()
            log = self.log()
            self._log.close()
            if exception[0]:
                print(log)
        assert "Traceback" not in log, log

    def _listening(self):
        assert self.process.poll() is None, self.log()
        return re.search(r"subscribe at ws(s?)://\S+:(\d+)/stream", self.log())


def messages(stream):
    """The stream's text messages, parsed strictly."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    deadline_s = time.monotonic() + PATIENCE_S
    while True:
        if isinstance(text := stream.recv(PATIENCE_S), str):
            yield json.loads(text, parse_constant=refuse)
        assert time.monotonic() < deadline_s, "the awaited message never came"


def read_until(stream, is_last):
    seen = []
    for message in messages(stream):
        seen.append(message)
        if is_last(message):
            break
    return seen


def read_results(stream, count):
    results = (message for message in messages(stream) if message["type"] == "result")
    return [next(results) for _ in range(count)]


def is_state(*states):
    return lambda message: message["type"] == "camera" and message["state"] in states


def only(kind, seen):
    return [message for message in seen if message["type"] == kind]


def play_to_the_end(daemon, camera):
    with daemon.stream(f"camera={camera}", max_queue=None) as stream:
        seen = read_until(stream, is_state("ended", "failed"))
    return only("result", seen), seen[-1]


def record(path, sensor, packets):
    recorder = Recorder(path, sensor)
    for packet in packets:
        recorder.write(packet, wait=True)
    recorder.close()
    return path.read_bytes()
