"""Files in publishers' layouts that others wrote, against the values that came with them."""

import json

import pytest

from evlive.drivers import SourceError
from evlive.drivers.files import open_file
from tests.drivers.files.samples import Played
from tests.shared_data import shared_path

PLAIN = (
    "dsec_events.h5 event_utils.h5 ecd jaer_export jaer_special_column.txt dvs128_no_chip.aedat "
    "gesture_31.aedat n_caltech.bin asl_dvs.mat e2vid.zip dvs_msgs.bag bs_ergb.npz thu_eact50.csv "
    "unsorted_in_frames.txt evt2_no_time_base.raw"
)
ASKING = {
    "mvsec_data.hdf5": {"stream": "left"},
    "dhp19_four_cameras.aedat": {"stream": "0"},
    "integer_ms.npz": {"time_unit": "ms"},
    "fractional_ms.txt": {"time_unit": "ms"},
}


@pytest.mark.parametrize("name", [*PLAIN.split(), *ASKING])
def test_a_case_gives_its_expected_values(name):
    path, expected = shared_path(f"cases/{name}"), json.loads(shared_path("cases/expected.json").read_text())
    for option in ASKING.get(name, ()):
        with pytest.raises(SourceError, match=f"--{option.replace('_', '-')}"):
            open_file(path)
    played = Played(path, **ASKING.get(name, {}))
    t, x, y, p = (played.events[field] for field in "txyp")
    found = [*played.size, len(t), p.sum(), t[0], t[-1], len(played.imu), [x[0], y[0]]]
    assert (played.error, found) == (None, list(expected[name].values()))


def test_a_real_bag_of_evt3_packets_gives_its_known_counts():
    played = Played(shared_path("cases/event_camera_msgs.bag"))
    assert (played.error, len(played.events), played.events["p"].sum()) == (None, 343_474, 125_183)
