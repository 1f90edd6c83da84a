import json
import logging
import shutil
import zlib

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from evlive.drivers.errors import ModelError
from evlive.drivers.packets import join_events
from evlive.drivers.simulator import placement
from evlive.drivers.simulator.layers import project
from evlive.models.faces.landmarks import Landmarker
from evlive.models.network import SHIPPED_WEIGHTS
from evlive.service.cli import app
from evlive.training.export import export, read_weights
from evlive.training.faces.corpus import Corpus
from evlive.training.faces.curriculum import simulate
from evlive.training.faces.evaluate import simulated_suites
from evlive.training.faces.landmark_net import small_landmark_net
from evlive.training.faces.paper_nets import paper_detector_net, paper_landmark_net
from evlive.training.loop import fit
from tests.models.face_scenes import HEIGHT, WIDTH, Heads, find_faces, swaying
from tests.shared_data import shared_path


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder, scene = tmp_path_factory.mktemp("recordings"), Heads(swaying())
    events = join_events([packet.events for packet in scene.film(1.5)])
    np.savez(folder / "ann.npz", **{name: events[name] for name in "txyp"}, width=WIDTH, height=HEIGHT)
    left, top, width, height = scene.portrait.box
    lines = ["t_us,x,y,w,h,x0,y0,x1,y1,x2,y2,x3,y3,x4,y4"]
    for t_us in range(0, 1_500_000, 33_333):
        move = placement((left + width / 2, top + height / 2), swaying()(t_us / 1e6))
        corner, *landmarks = project(move, [(left, top), *scene.portrait.landmarks])
        lines.append(",".join(map(str, [t_us, *corner, width, height, *np.ravel(landmarks)])))
    (folder / "ann.faces.csv").write_text("\n".join(lines))
    return folder


def test_a_users_recordings_train_models_that_score(recordings, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    steps = ["--detector-steps", 2, "--landmark-steps", 2]
    detector, landmarks = run(
        "train", "face", "--data", recordings, "--out", tmp_path, "--start", "shipped", *steps
    ).split()
    assert "labels: 46 kept, 0 removed" in caplog.text
    row = json.loads(
        run(
            "eval",
            "face",
            "--data",
            recordings,
            "--rate",
            30,
            "--detector",
            detector,
            "--landmarks",
            landmarks,
        )
    )
    assert (row["simulated"], row["map50"]) == (False, 1.0)
    assert row["nme_large"] < 0.05


def test_a_finished_run_is_not_passed_off_as_one_on_other_labels(recordings, tmp_path):
    data = shutil.copytree(recordings, tmp_path / "data")
    (data / "ann.bias").write_text("299 % bias_diff")
    labels = data / "ann.faces.csv"
    rows = labels.read_text().splitlines()
    labels.write_text(
        "\n".join(["# t_us counts microseconds"] + [",".join(row.split(",")[:5]) for row in rows])
    )
    command = ["train", "face", "--data", data, "--out", tmp_path / "out", "--detector-steps", 1]
    assert run(*command).split() == [str(tmp_path / "out" / "face_detector.onnx")]
    labels.write_text("\n".join(rows))
    with pytest.raises(ModelError, match="choose a new --out"):
        run(*command)


def test_interrupted_training_resumes_and_ends_where_unbroken_training_does(tmp_path, monkeypatch):
    monkeypatch.setattr("evlive.training.loop._CHECKPOINT_EVERY_S", 0)

    def train(checkpoint, interrupt_at=None):
        torch.manual_seed(0)
        model, steps = torch.nn.Linear(8, 8), []

        def loss(step):
            if step == interrupt_at:
                raise KeyboardInterrupt
            steps.append(step)
            return (model(torch.eye(8)).float() - 1).square().mean()

        fit(model, loss, 10, tmp_path / checkpoint)
        return model.weight, steps

    with pytest.raises(KeyboardInterrupt):
        train("broken.pt", interrupt_at=6)
    resumed, steps = train("broken.pt")
    assert steps == [6, 7, 8, 9]
    assert torch.equal(resumed, train("whole.pt")[0])


def test_weights_read_back_from_onnx_give_what_the_file_gives():
    net, path = small_landmark_net().eval(), SHIPPED_WEIGHTS / "face_landmarks.onnx"
    read_weights(net, path)
    planes = np.random.default_rng(0).random((2, 64, 64), np.float32)
    side_px = 64 * net.contract.face_share
    (((points, _), _),) = Landmarker(path)(
        planes, [(31.5 - side_px / 2, 31.5 - side_px / 2, side_px, side_px)]
    )
    assert 64 * net(torch.from_numpy(planes)[None])[0][0].detach().numpy() - 0.5 == pytest.approx(
        points, abs=0.01
    )


def test_the_paper_size_networks_learn_export_and_run_in_the_pipeline(tmp_path, caplog):
    detector, landmarks = paper_detector_net(), paper_landmark_net()
    millions = [sum(weight.numel() for weight in net.parameters()) / 1e6 for net in (detector, landmarks)]
    assert millions == pytest.approx([2.6, 3.0], abs=0.1)
    crops, everyone = torch.rand(2, 2, 256, 256), torch.ones(2, 1, dtype=torch.bool)
    detector.loss(crops, torch.full((2, 1, 4), 90.0), everyone, everyone).backward()
    landmarks.loss(
        crops, torch.rand(2, 9, 2), torch.ones(2), torch.ones(2), torch.zeros(2, 3), torch.ones(2)
    )[0].backward()
    assert detector.head.weight.grad.any()
    assert landmarks.grid_head.weight.grad.any()
    # With these biases they see a face in the middle of the image, which puts both to work.
    detector.head.bias.data[1:3] = 9
    detector.head.bias.data[0] = landmarks.summary_head.bias.data[0] = 9
    export(detector, torch.zeros(1, 2, 128, 192), detector.contract, ["faces"], tmp_path / "d.onnx")
    export(
        landmarks,
        torch.zeros(2, 2, 256, 256),
        landmarks.contract,
        ["points", "score", "pose"],
        tmp_path / "l.onnx",
    )
    faces = {"detector": tmp_path / "d.onnx", "landmarks": tmp_path / "l.onnx", "max_faces": 1}
    assert find_faces(Heads(swaying()).film(0.25), faces=faces)[-1].faces
    assert "failed" not in caplog.text


def test_simulated_snapshots_have_their_events_on_the_labelled_faces():
    corpus = Corpus(shared_path("faces"), "train")
    at_eyes, anywhere = [], []
    for snapshot in (snapshot for seed in range(4) for snapshot in simulate(corpus, seed)):
        anywhere.append(snapshot.planes[1].mean())
        for x, y in snapshot.labels["points"][~snapshot.labels["ignored"], :2].reshape(-1, 2).astype(int):
            at_eyes.append(snapshot.planes[1, y - 2 : y + 3, x - 2 : x + 3].mean())
    assert np.mean(at_eyes) > 2 * np.mean(anywhere)


def test_the_test_set_is_frozen():
    (trial,) = simulated_suites(Corpus(shared_path("faces"), "test"), 12)["photos"]
    points = [label.points.round() for clip in trial.clips() for label in clip.labels_at(900_000)]
    assert (len(points), zlib.crc32(np.array(points, np.int16))) == (25, 1433219177)
