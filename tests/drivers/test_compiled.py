import importlib
import resource
import sys
from contextlib import contextmanager, nullcontext

import numba
import numpy as np
import pytest

PROGRAM = """
from evlive.drivers.compiled import kernel

@kernel
def add(a, b):
    return a + b

@kernel
def count_up(counter):
    counter[0] = add(counter[0], 1)
    if counter[0] > 1:
        raise ValueError("counted twice")
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Loads the kernels afresh, as a new process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "sums.py").write_text(PROGRAM)
    yield lambda: importlib.reload(importlib.import_module("sums")).count_up
    del sys.modules["sums"]


@contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def cache_hits(count_up, disk_is_full=False):
    counter = np.zeros(1)
    with full_disk() if disk_is_full else nullcontext():
        count_up(counter)
    assert counter[0] == 1
    return len(count_up.dispatcher.stats.cache_hits)


def damage_files(folder, pattern, damage):
    paths = list(folder.rglob(pattern))
    assert paths
    for path in paths:
        path.write_bytes(damage(path.read_bytes()))


@pytest.mark.parametrize(
    ("files", "damage"),
    [
        ("*.nb[ic]", lambda data: b""),
        ("*.nbi", lambda data: data[:-9]),
        ("*.nbc", lambda data: data[: len(data) // 2]),
        ("*.nbc", lambda data: bytes(len(data))),
    ],
)
def test_a_damaged_kernel_cache_is_rebuilt(start, tmp_path, files, damage):
    cache_hits(start())
    damage_files(tmp_path, files, damage)
    assert [cache_hits(start()), cache_hits(start())] == [0, 1]


def test_kernels_run_on_a_full_disk_and_from_the_cache_if_it_has_them(start):
    assert [cache_hits(start(), disk_is_full) for disk_is_full in (True, False, True)] == [0, 0, 1]


def test_kernels_run_from_a_damaged_cache_on_a_full_disk(start, tmp_path):
    cache_hits(start())
    damage_files(tmp_path, "*.nbi", lambda data: b"")
    assert cache_hits(start(), disk_is_full=True) == 0


def test_a_kernel_that_raises_is_not_run_again(start):
    counter = np.ones(1)
    with pytest.raises(ValueError, match="counted twice"):
        start()(counter)
    assert counter[0] == 2
