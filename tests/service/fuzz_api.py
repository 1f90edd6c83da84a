"""Runs schemathesis against a daemon that it starts on loopback.

python -m tests.service.fuzz_api [EXAMPLES]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.service.harness import Daemon, save_recording

CONFIG = """
[parameters]
"path.id" = "cam0"
"""


def fuzz(folder, examples):
    (folder / "schemathesis.toml").write_text(CONFIG)
    with Daemon(save_recording(folder / "clip.npz", imu=True), "--loop", models=True) as daemon:
        daemon.wait_for_state("streaming")
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{daemon.url}/openapi.json"]
        # /stream is a WebSocket, which schemathesis cannot speak.
        options = ["--max-examples", examples, "--exclude-path", "/stream", "--request-timeout", "120"]
        status = subprocess.run([*command, *options], cwd=folder).returncode
        camera = daemon.camera()
        assert (camera["state"], camera["model_errors"]) == ("streaming", {}), camera
    return status


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(fuzz(Path(scratch), sys.argv[1] if sys.argv[1:] else "300"))
