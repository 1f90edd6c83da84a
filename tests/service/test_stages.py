import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from evlive.service import subscribe
from tests.models.onnx_files import constant_model, slow_model
from tests.service.harness import Daemon, read_results, read_until, run_evlive
from tests.waiting import wait_until

ROOT = Path(__file__).parents[2]


def test_the_manuals_stage_is_one_folder_and_one_line_and_reaches_every_output(clip, tmp_path):
    install = tmp_path / "install"
    for package in ("drivers", "models", "service"):
        shutil.copytree(ROOT / package, install / "evlive" / package)
    manual = (ROOT / "docs/architecture.md").read_text().partition("## Adding a stage")[2]
    declaration, stage, listing = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[:3]
    (folder := install / "evlive/models/bustle").mkdir()
    (folder / "__init__.py").write_text(declaration)
    (folder / "stage.py").write_text(stage)
    results = install / "evlive/models/results.py"
    importing, *_, line = listing.splitlines()
    text = results.read_text().replace("\nfrom .", f"\n{importing}\nfrom .", 1)
    results.write_text(text.replace("    custom: ", f"{line}\n    custom: "))

    with Daemon(clip, "--loop", PYTHONPATH=str(install)) as daemon, daemon.stream() as stream:
        assert read_results(stream, 3)[-1]["bustle"] == "busy"
        assert daemon.http.patch("/cameras/cam0/settings", json={"bustle": {"min_events": 10**6}}).is_success
        read_until(stream, lambda message: message.get("bustle") == "calm")
        assert "bustle" in daemon.camera()["windows_shed"]
        assert 'evlive_windows_shed_total{camera="cam0",stage="bustle"}' in daemon.http.get("/metrics").text
        schemas = daemon.http.get("/openapi.json").json()["components"]["schemas"]
        assert all("bustle" in schemas[name]["properties"] for name in ("ResultMessage", "LiveSettings"))


def test_users_models_reach_the_client_and_a_slow_one_harms_only_itself(clip, tmp_path):
    box = np.transpose([[(8, 12, 4, 6, 0.9)]], (0, 2, 1))
    constant_model(tmp_path / "cars.onnx", [1, 1, 24, 16], [box], names="{0: 'car'}")
    slow_model(tmp_path / "slow.onnx")
    (tmp_path / "evlive.toml").write_text(
        '[custom.Cars]\nmodel = "cars.onnx"\noutput = "boxes"\n[custom.slow]\nmodel = "slow.onnx"\n'
    )
    with Daemon(
        clip, "--loop", "--config", tmp_path / "evlive.toml", EVLIVE_CUSTOM__CARS__RATE_HZ="30"
    ) as daemon:
        late = (result for result in subscribe(daemon.url) if "custom.slow" in result.skipped)
        result = next(result for result in late if result.custom["Cars"])
        assert (result.custom["Cars"].boxes[0].label, result.custom["Cars"].boxes[0].box) == (
            "car",
            (24, 18, 16, 12),
        )
        wait_until(lambda: daemon.camera()["misses"]["custom.slow"])

        def change(**table):
            return daemon.http.patch("/cameras/cam0/settings", json={"custom": table})

        live = change(Cars={"min_score": 0.95}).json()["custom"]["Cars"]
        assert (live["min_score"], live["rate_hz"], "model" in live) == (0.95, 30, False)
        next(each for each in subscribe(daemon.url) if each.custom["Cars"] and not each.custom["Cars"].boxes)
        for refused in (change(Cars={"output": "raw"}), change(new={"model": "cars.onnx"})):
            assert refused.status_code == 422
        assert change(new={}).status_code == 404


def test_a_model_that_is_switched_off_in_a_long_run_does_not_hold_up_the_stop(clip, tmp_path):
    path = slow_model(tmp_path / "slow.onnx", products=500, side=3072)
    with Daemon(clip, "--loop", f"--set=custom.slow.model={path}") as daemon:
        wait_until(lambda: daemon.camera()["misses"].get("custom.slow"))
        change = {"custom": {"slow": {"enabled": False}}}
        assert daemon.http.patch("/cameras/cam0/settings", json=change).is_success
        daemon.process.terminate()
        assert daemon.process.wait(30) == 0  # the run takes minutes


def test_a_file_that_does_not_fit_stops_the_start(clip, tmp_path):
    path = constant_model(tmp_path / "rgb.onnx", [1, 3, 64, 64], [[[1.0]]])
    run = run_evlive("serve", clip, "--port", 0, f"--set=custom.rgb.model={path}")
    assert (run.returncode, "[1, 1, height, width]" in run.stderr, "[1, 3, 64, 64]" in run.stderr) == (
        1,
        True,
        True,
    )


def test_the_client_loads_no_compiler_and_no_model():
    program = "import sys; from evlive.service import subscribe; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "websockets" in loaded
    assert not {"numba", "cv2", "onnxruntime", "numpy"} & set(loaded)
