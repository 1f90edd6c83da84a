"""Real recordings and training data, which live beside the checkout and may be absent."""

from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def shared_path(relative):
    path = SHARED_DATA / relative
    if not path.exists():
        pytest.skip(f"needs ../shared/data/{relative}")
    return path


def recording(name):
    return shared_path(f"recordings/{name}")
