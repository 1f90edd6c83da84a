"""Tests wait for conditions, never for a fixed time."""

import time

PATIENCE_S = 180
"""Long enough to compile every kernel on a busy machine."""


def wait_until(condition):
    deadline_s = time.monotonic() + PATIENCE_S
    while not (outcome := condition()):
        assert time.monotonic() < deadline_s, "the condition never came true"
        time.sleep(0.01)
    return outcome
