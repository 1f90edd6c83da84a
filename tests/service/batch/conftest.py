import pytest

from tests.service.harness import NO_MODELS


@pytest.fixture(autouse=True)
def no_models(monkeypatch):
    for name, value in NO_MODELS.items():
        monkeypatch.setenv(name, value)
