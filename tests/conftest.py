import os

import pytest

# torch's threads wait for each other by spinning, which is ten times slower on a machine that is busy.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("FORK_COMMANDS", "1")  # see tests/service/forking.py
# Many containers set this. Each Python that a test starts would then compile all of evlive's modules again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Some tests log file names that are not UTF-8, which a worker could not send to the main process."""
    report = yield
    report.sections = [
        (name, text.encode(errors="backslashreplace").decode()) for name, text in report.sections
    ]
    return report
