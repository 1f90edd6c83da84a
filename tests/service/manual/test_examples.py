"""Runs the manual's programs and examples/ against a daemon, changing only the port."""

import contextlib
import re
import shutil
import subprocess
import sys
import threading

import pytest

from evlive.drivers.demo.scene import HEIGHT, WIDTH, DemoScene
from evlive.drivers.simulator import SimulatedCamera
from tests.service.harness import Daemon, environment, record, run_evlive, save_recording
from tests.service.manual.pages import ROOT, blocks, read, row_names, section
from tests.waiting import PATIENCE_S

EXAMPLES = ROOT / "examples"
CLIENTS = [*blocks("python", ROOT / "README.md"), *blocks("python", "api.md")]


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    """The part of the demo in which the visitor comes, waves, falls and lies."""
    scene, path = DemoScene(), tmp_path_factory.mktemp("demo") / "visit.aedat4"
    camera = SimulatedCamera(lambda t_s: scene(19 + t_s), WIDTH, HEIGHT, duration_s=9, step_hz=120)
    record(path, camera.sensor, camera)
    return path


@contextlib.contextmanager
def lines_of(program, port="8346", **options):
    """What a program prints. The lines end if it fails, or takes too long."""
    command = [sys.executable, "-u", "-c", program.replace("8346", port)]
    env = environment(models=True)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env, **options) as process:
        deadline = threading.Timer(PATIENCE_S, process.kill)
        deadline.start()
        try:
            yield (line.rstrip() for line in process.stdout)
        finally:
            deadline.cancel()
            process.kill()


def lines_until(last, lines):
    seen = []
    for line in lines:
        seen.append(line)
        if re.match(last, line):
            return seen
    raise AssertionError(f"no line matches {last!r} in {seen}")


def replay(recording, *options):
    """Sheds nothing, and waits for the example, so that a busy machine gives the same results."""
    return Daemon(recording, "--hold", "--speed", 0, *options, models=True)


@pytest.mark.parametrize(
    ("name", "page"),
    [
        ("greet.py", "tutorial.md"),
        ("room.toml", "room.md"),
        ("print_alerts.py", "room.md"),
        ("print_blinks.py", "blinks.md"),
    ],
)
def test_a_page_shows_the_example_as_it_is(name, page):
    without_docstring = read(EXAMPLES / name).rpartition('"""\n\n')[2]
    assert without_docstring in blocks("(?:python|toml)", page)


def test_the_tutorials_program_greets_the_visitor(visit):
    with replay(visit) as daemon, lines_of(read(EXAMPLES / "greet.py"), daemon.port) as lines:
        seen = lines_until("Hello", lines)
    assert seen == ["Person 1 is here.", "Person 2 is here.", "Hello, person 2!"]


def test_the_demos_blinks_are_printed(visit):
    with replay(visit) as daemon, lines_of(read(EXAMPLES / "print_blinks.py"), daemon.port) as lines:
        start_s, duration_ms = re.fullmatch(r"Face 1 blinked at (\S+) s, for (\d+) ms", next(lines)).groups()
    assert (float(start_s) + 20) % 2.9 < 0.12
    assert 100 < int(duration_ms) < 300


def test_the_rooms_rules_raise_the_alerts_that_the_program_prints(visit, tmp_path):
    with (
        replay(visit, "--config", shutil.copy(EXAMPLES / "room.toml", tmp_path)) as daemon,
        lines_of(read(EXAMPLES / "print_alerts.py"), daemon.port) as lines,
    ):
        seen = lines_until("on_the_floor", lines)
        assert daemon.http.get(seen[1].strip()).status_code in (200, 503)  # 503 while it is being saved
        metrics = set(re.findall(r"^# TYPE (evlive_\w+)", daemon.http.get("/metrics").text, re.MULTILINE))
    assert [line.split()[0] for line in seen[::2]] == ["at_the_door", "someone_fell", "on_the_floor"]
    listed = {name.partition("{")[0] for name in row_names(section("deployment.md", "Metrics"))}
    assert metrics - listed <= {"evlive_latency_seconds_created"}


def test_the_data_set_examples_read_what_the_commands_write(visit, tmp_path):
    (tmp_path / "recordings").mkdir()
    shutil.copy(visit, tmp_path / "recordings")
    options = ("--out", tmp_path / "results", "--format", "parquet", "--seconds", 1)
    assert run_evlive("process", tmp_path / "recordings", *options, models=True).returncode == 0
    save_recording(tmp_path / "walk.npz")
    table, surfaces = blocks("python", "datasets.md")
    with lines_of(table + surfaces.replace("walk.raw", "walk.npz"), cwd=tmp_path) as lines:
        printed = "\n".join(lines)
    assert re.search(r"visit.aedat4 +1 +-?\d", printed)
    assert "500000 (48, 64)\n0 16667 334 0" in printed


def test_the_surface_example_prints_what_its_comment_says():
    [example] = blocks("python", "surfaces.md")
    with lines_of(example) as lines:
        assert list(lines) == [example.rpartition("# ")[2].strip()]


@pytest.fixture(scope="module")
def demo():
    with Daemon("demo", models=True) as daemon:
        daemon.wait_for_state("streaming")
        yield daemon


@pytest.mark.parametrize("example", CLIENTS, ids=range(len(CLIENTS)))
def test_a_python_example_prints_what_it_finds(demo, example):
    with lines_of(example, demo.port) as lines:
        assert re.search(r"\d", next(lines))


def test_the_curl_examples_succeed(demo, tmp_path):
    [example] = blocks("sh", "api.md")
    script = example.replace("8346", demo.port).replace("curl ", "curl --fail --noproxy '*' ")
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True, capture_output=True, timeout=PATIENCE_S)
    assert (tmp_path / "surface.png").read_bytes().startswith(b"\x89PNG")
    assert demo.camera()["surface"]["method"] == "fft"


def test_the_browser_example_logs_results(demo, browser):
    [example] = blocks("js", "api.md")
    page = browser.new_page()
    page.goto(f"{demo.url}/healthz")
    with page.expect_console_message(lambda each: each.type == "log", timeout=1000 * PATIENCE_S) as logged:
        page.evaluate(f"() => {{ {example.replace('8346', demo.port)} }}")
    assert logged.value.text.startswith("cam0 ")
