"""What holds for any camera, because it is read by a child process."""

import ast
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from evlive.drivers import EVENT_DTYPE, IMU_DTYPE, SourceLostError, SourceSettings, open_source
from evlive.drivers.cameras.readers import pipe, reader
from tests.drivers.cameras.rig import event_count, has_ended, read_events, read_to_the_end, read_until
from tests.waiting import wait_until


def open_camera(lost_after_s=20):
    return open_source("prophesee", SourceSettings(openeb_python=sys.executable, lost_after_s=lost_after_s))


def test_a_crash_is_a_loss_that_quotes_the_sdk(rig):
    with open_camera() as source:
        rig.set(mode="crash")
        with pytest.raises(SourceLostError, match=r"Killed.*corrupted double-linked list"):
            read_to_the_end(source)


@pytest.mark.parametrize("fault", [lambda rig: rig.set(mode="hang"), lambda rig: rig.child().suspend()])
def test_a_hang_is_a_loss_and_leaves_no_process(rig, fault):
    with open_camera(lost_after_s=0.3) as source:
        child = rig.child()
        fault(rig)
        with pytest.raises(SourceLostError, match="hung"):
            read_to_the_end(source)
        wait_until(lambda: has_ended(child))


def test_closing_from_another_thread_ends_the_iteration_and_frees_everything(rig):
    open_files = psutil.Process().num_fds()
    source = open_camera()
    child = rig.child()
    rig.set(mode="hang")
    closer = threading.Timer(0.1, source.close)
    closer.start()
    list(source)
    closer.join()
    source.close()
    wait_until(lambda: has_ended(child))
    assert psutil.Process().num_fds() <= open_files


def test_the_camera_outlives_the_thread_that_opened_it(rig):
    opened = []
    thread = threading.Thread(target=lambda: opened.append(open_camera()))
    thread.start()
    thread.join()
    with opened[0] as source:
        assert event_count(read_events(source, 2000)) >= 2000


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can kill a stopped child for us")
def test_even_a_stopped_child_dies_with_its_parent(rig):
    program = "from evlive.drivers import *; camera = open_source('prophesee'); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        parent.stdout.readline()
        child = rig.child()
        child.suspend()
        parent.kill()
    wait_until(lambda: has_ended(child))


def test_events_off_the_sensor_are_dropped_and_counted(rig):
    rig.set(mode="stray")
    with open_camera() as source:
        packets = read_events(source, 900)
    assert all((packet.events["x"] < 640).all() for packet in packets)
    dropped = sum(packet.events_dropped for packet in packets)
    assert event_count(packets) + dropped == packets[-1].clock_us // 100
    assert dropped >= 100


def test_a_reader_that_stalls_skips_ahead_and_every_event_is_accounted_for(rig):
    rig.set(events_per_tick=400)

    def stalling(packets):
        for index, packet in enumerate(packets):
            if index % 1000 == 0:
                time.sleep(pipe.MAX_BACKLOG_BYTES / EVENT_DTYPE.itemsize / 4e6 + 0.5)
            yield packet

    with open_camera() as source:
        packets = read_until(stalling(source), lambda seen: seen[-1].events_dropped) + read_events(source, 1)
    dropped = sum(packet.events_dropped for packet in packets)
    assert event_count(packets) + dropped == 4 * packets[-1].clock_us  # four events a microsecond


def test_the_readers_send_evlives_own_types():
    assert (reader.EVENT_DTYPE, reader.IMU_DTYPE) == (EVENT_DTYPE, IMU_DTYPE)


@pytest.mark.parametrize(
    "path", sorted(Path(reader.__file__).parent.glob("*.py")), ids=lambda path: path.name
)
def test_the_readers_need_only_python_3_6_and_numpy(path):
    allowed = sys.stdlib_module_names - {"__future__", "dataclasses"} | {"numpy"}
    for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 6))):
        if isinstance(node, ast.Import):
            assert {alias.name.partition(".")[0] for alias in node.names} <= allowed
        if isinstance(node, ast.ImportFrom):
            assert node.level == 1 or (node.level == 0 and node.module.partition(".")[0] in allowed)
        if isinstance(
            node, ast.FunctionDef
        ):  # Python 3.6 evaluates these, and has no `list[str]` or `X | None`
            for annotation in [node.returns, *(argument.annotation for argument in node.args.args)]:
                assert not isinstance(annotation, ast.Subscript | ast.BinOp)
