"""The Prophesee reader on OpenEB's own bindings, wherever some Python imports them."""

import functools
import shutil

import numpy as np
import pytest

from evlive.drivers import SourceLostError, SourceSettings, open_source
from evlive.drivers.cameras import survey_cameras
from tests.drivers.cameras.rig import put_first_on_python_path
from tests.shared_data import recording


@functools.cache
def has_openeb():
    return not any("metavision_hal" in survey.problem for survey in survey_cameras(SourceSettings()))


@pytest.fixture(autouse=True)
def _needs_openeb():
    if not has_openeb():
        pytest.skip("needs OpenEB's Python bindings")


@pytest.mark.parametrize(
    ("name", "size", "count", "on_count", "time_sum_us"),
    [
        ("gen3_sparklers_evt2.raw", (640, 480), 521_252, 185_861, 476298094656969),
        ("gen41_driving_evt3.raw", (1280, 720), 219_596, 115_532, 2574324900467),
    ],
)
def test_a_file_backed_device_gives_every_event(
    tmp_path, monkeypatch, name, size, count, on_count, time_sum_us
):
    # A copy, because OpenEB writes an index beside the file.
    monkeypatch.setenv("FILE_BACKED_RAW", str(shutil.copy(recording(name), tmp_path)))
    put_first_on_python_path(monkeypatch, "file_backed")
    packets = []
    with open_source("prophesee", SourceSettings(lost_after_s=20)) as source:
        assert (source.sensor.width, source.sensor.height) == size
        with pytest.raises(SourceLostError, match="stream has stopped"):
            packets.extend(source)
    events = np.concatenate([packet.events for packet in packets])
    assert (len(events), events["p"].sum(), events["t"].sum()) == (count, on_count, time_sum_us)
    with open_source(recording(name)) as file:
        np.testing.assert_array_equal(events, np.concatenate([packet.events for packet in file]))
    assert max(packet.clock_us or 0 for packet in packets) >= events["t"][-1]


def test_an_absent_camera_is_waited_for():
    with pytest.raises(SourceLostError, match="not connected"):
        open_source("prophesee:no-such-serial")
