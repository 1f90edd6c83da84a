"""Exports surfaces, trains a tiny network to tell which way a ball rolls, and serves it.

    python examples/train_on_surfaces.py WORK_FOLDER [OPTIONS OF evlive serve]

Then run `evlive watch`. It needs the `train` extra. The recordings are simulated, unless you have put your
own into WORK_FOLDER/recordings, with a folder for each class.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import cv2
import h5py
import numpy as np
import torch
from torch import nn

from evlive.drivers.simulator import Layer, SimulatedCamera, placement

EVLIVE = [sys.executable, "-m", "evlive.service.cli"]
SIZE = 64, 48


def film_ball(path: Path, direction: int, seed: int) -> None:
    """Save a second of a bright ball that crosses a dark wall."""
    random = np.random.default_rng(seed)
    row_px, speed_px_s = random.uniform(50, 130), direction * random.uniform(120, 180)
    disc = cv2.circle(np.zeros((41, 41), np.float32), (20, 20), 18, 1, cv2.FILLED)
    wall, ball = Layer(np.full((180, 240), 0.2, np.float32)), np.full_like(disc, 0.8)

    def scene(t_s: float) -> list[Layer]:
        return [wall, Layer(ball, placement((20, 20), (120 + speed_px_s * (t_s - 0.5), row_px)), disc)]

    camera = SimulatedCamera(scene, 240, 180, duration_s=1, seed=seed)
    events = np.concatenate([packet.events for packet in camera])
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, width=240, height=180, **{name: events[name] for name in "txyp"})


def load(exports: Path, labels: list[str]) -> tuple[torch.Tensor, torch.Tensor]:
    """Every surface and its class. They are shrunk just as evlive shrinks them for a smaller input."""
    images, classes = [], []
    for number, label in enumerate(labels):
        for path in sorted((exports / label).rglob("*.h5")):
            with h5py.File(path) as file:
                images += [cv2.resize(each, SIZE, interpolation=cv2.INTER_AREA) for each in file["surfaces"]]
                classes += [number] * len(file["surfaces"])
    return torch.from_numpy(np.stack(images))[:, None], torch.tensor(classes)


def train(images: torch.Tensor, classes: torch.Tensor) -> nn.Module:
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Tanh(),  # any scaling belongs inside the network, which is fed the surface as it is
        nn.Conv2d(1, 8, 7, stride=2),
        nn.ReLU(),
        nn.MaxPool2d((21, 29)),
        nn.Flatten(),
        nn.Linear(8, int(classes.max()) + 1),
    )
    optimizer = torch.optim.Adam(network.parameters(), lr=0.02)
    for _ in range(100):
        batch = torch.randint(len(images), (32,))
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(images[batch]), classes[batch]).backward()
        optimizer.step()
    return network.append(nn.Softmax(dim=1)).eval()


def main(work: Path, serve_options: list[str]) -> None:
    recordings, exports, unseen = work / "recordings", work / "surfaces", work / "unseen.npz"
    if not recordings.exists():
        for seed in range(6):
            label, direction = [("left", -1), ("right", 1)][seed % 2]
            film_ball(recordings / label / f"{seed}.npz", direction, seed)
    film_ball(unseen, direction=1, seed=100)

    subprocess.run([*EVLIVE, "export", recordings, "--out", exports], check=True)

    labels = sorted(folder.name for folder in exports.iterdir() if folder.is_dir())
    images, classes = load(exports, labels)
    torch.onnx.export(train(images, classes), (images[:1],), work / "ball.onnx", external_data=False)

    settings = f'[custom.ball]\nmodel = "ball.onnx"\noutput = "classes"\nlabels = {json.dumps(labels)}\n'
    (config := work / "evlive.toml").write_text(settings, encoding="utf-8")
    os.execv(sys.executable, [*EVLIVE, "serve", unseen, "--loop", "--config", config, *serve_options])


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
