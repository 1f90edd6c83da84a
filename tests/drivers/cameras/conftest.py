from contextlib import ExitStack, closing

import pytest

from tests.drivers.cameras.fake_usb import FakeUsb
from tests.drivers.cameras.rig import DvServer, Rig


@pytest.fixture
def rig(tmp_path, monkeypatch):
    return Rig(tmp_path, monkeypatch)


@pytest.fixture
def usb(tmp_path, monkeypatch):
    return FakeUsb(tmp_path, monkeypatch)


@pytest.fixture
def start_dv_server():
    with ExitStack() as servers:
        yield lambda *arguments: servers.enter_context(closing(DvServer(*arguments)))
