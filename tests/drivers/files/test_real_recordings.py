"""The counts and times come from the vendors' readers."""

import numpy as np
import pytest

from evlive.drivers import SourceError
from evlive.drivers.files import open_file
from tests.drivers.files.samples import Played
from tests.shared_data import recording

STREET = ((346, 260), 6676, 3563, 1589163147368868, 1589163147538809)
ROLL = ((240, 180), 374_296, 163_098, 341678, 3508437, 7384)
EXPECTED = {
    "face_turning.npz": ((480, 480), 2_491_396, 1_270_975, 6, 10033234, 0),
    "dvxplorer_person.aedat4": ((320, 240), 111_954, 55_023, 1605537493718345, 1605537494308262, 475),
    "davis346_newtons_cradle.aedat4": ((346, 260), 319_512, 166_736, 1643243628737093, 1643243629248083, 510),
    "davis346_street_lz4.aedat4": (*STREET, 160),
    "davis346_street_zstd.aedat4": (*STREET, 160),
    "davis346_street.csv": (*STREET, 0),
    "gen3_sparklers_evt2.raw": ((640, 480), 521_252, 185_861, 913716224, 913812095, 0),
    "gen41_driving_evt3.raw": ((1280, 720), 219_596, 115_532, 11718656, 11727457, 0),
    "ncars_obj_004397_td.dat": ((54, 61), 4407, 1671, 0, 99937, 0),
    "davis240_roll.aedat": ROLL,
    "davis240_roll.npz": ROLL,
    "ecd_shapes_rotation_events.txt": ((240, 180), 20_000, 8560, 2097134, 2195729, 0),
    "ecd_dynamic_rotation_events.txt": ((240, 180), 30_000, 12_912, 19098314, 19119366, 0),
    "ecd_office_empty_events.txt": ((240, 180), 30_000, 12_206, 32886658, 32925996, 0),
}


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize("chunk_bytes", [4099, 1 << 17])
def test_a_real_recording_gives_its_known_counts_and_times(name, chunk_bytes):
    played = Played(recording(name), chunk_bytes)
    events = played.events
    found = (played.size, len(events), events["p"].sum(), events["t"][0], events["t"][-1], len(played.imu))
    assert found == EXPECTED[name]
    assert (played.error, played.dropped) == (None, 0)


@pytest.mark.parametrize(
    ("name", "time_sum_us"),
    [("gen3_sparklers_evt2.raw", 476298094656969), ("gen41_driving_evt3.raw", 2574324900467)],
)
def test_raw_times_match_openeb_and_pixels_match_faery(name, time_sum_us):
    faery = pytest.importorskip("faery")
    played = Played(recording(name))
    theirs = faery.events_stream_from_file(recording(name), dimensions_fallback=played.size).to_array()
    assert played.events["t"].sum() == time_sum_us
    for our_field, their_field in (("x", "x"), ("y", "y"), ("p", "on")):
        assert np.array_equal(played.events[our_field], theirs[their_field])


def test_aedat2_gives_the_events_and_gyro_of_its_numpy_twin():
    ours, twin = Played(recording("davis240_roll.aedat")), np.load(recording("davis240_roll.npz"))
    assert all(np.array_equal(ours.events[field], twin[field]) for field in "txyp")
    assert np.array_equal(ours.imu["t"], twin["imu_t"])
    assert np.allclose(ours.imu["gyro"], twin["gyro"], atol=1e-5)
    assert np.linalg.norm(ours.imu["accel"], axis=1).mean() == pytest.approx(9.8, abs=0.5)


@pytest.mark.parametrize("name", ["dvxplorer_person.aedat4", "davis346_newtons_cradle.aedat4"])
def test_the_imu_is_dv_processings_turned_into_the_camera_frame(name):
    dv = pytest.importorskip("dv_processing")
    theirs = dv.io.MonoCameraRecording(str(recording(name))).getImuTimeRange(0, 1 << 62)
    ours = Played(recording(name)).imu
    assert ours["t"].tolist() == [sample.timestamp for sample in theirs]
    assert np.allclose(ours["gyro"] * (-1, 1, -1), [sample.getAngularVelocities() for sample in theirs])
    assert np.allclose(
        ours["accel"] * (-1, 1, -1), [sample.getAccelerations() for sample in theirs], rtol=1e-3
    )


def _has_ecf_filter():
    import h5py

    return h5py.h5z.filter_avail(36559)


def test_ecf_gives_the_events_of_its_raw_file():
    if not _has_ecf_filter():
        pytest.skip("needs Prophesee's ECF filter on HDF5_PLUGIN_PATH")
    expected = Played(recording("gen3_sparklers_evt2.raw")).events
    expected["t"] -= expected["t"][0]
    played = Played(recording("gen3_sparklers_ecf.hdf5"))
    assert played.is_exactly(expected)
    assert played.size == (640, 480)


def test_ecf_without_the_filter_says_what_to_install():
    if _has_ecf_filter():
        pytest.skip("the ECF filter is installed")
    with pytest.raises(SourceError, match=r"ECF filter[\s\S]*HDF5_PLUGIN_PATH"):
        open_file(recording("gen3_sparklers_ecf.hdf5"))
