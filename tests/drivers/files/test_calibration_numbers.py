import pytest

from evlive.drivers.files.calibration import read_cameras


@pytest.mark.parametrize(("width", "focal_px"), [("640", "9" * 400), (".inf", "500")], ids=["focal", "width"])
def test_a_number_beyond_all_bounds_is_refused_like_any_other_damage(tmp_path, width, focal_px):
    path = tmp_path / "camchain.yaml"
    path.write_text(f"cam0:\n  resolution: [{width}, 480]\n  intrinsics: [{focal_px}, 500, 320, 240]\n")
    with pytest.raises(ValueError, match="lens"):
        read_cameras(path)
