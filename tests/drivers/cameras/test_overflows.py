"""What dv-processing's full queue has cost, from batches alone."""

import numpy as np
import pytest

from evlive.drivers.cameras.readers.overflows import OverflowEstimator

CAPACITY = 256


def batches(steps_us):
    return [np.array([(t,), (t,)], [("timestamp", "i8")]) for t in np.cumsum(steps_us)]


def losses(*reads):
    overflows = OverflowEstimator(CAPACITY)
    return sum(overflows.events_lost(read) for read in reads)


@pytest.mark.parametrize("first_read", [0, 5])
@pytest.mark.parametrize("seed", range(5))
def test_an_irregular_stream_that_just_fills_the_queue_has_lost_nothing(first_read, seed):
    steps_us = np.random.default_rng(seed).geometric(0.3, 400) * 1000
    steps_us[[100, 350]] = 5_000_000
    sent, end = batches(steps_us), first_read + CAPACITY + 3
    assert losses(sent[:first_read], sent[first_read:end], [], sent[end:]) == 0


@pytest.mark.parametrize("fetched_before", [0, 7])
def test_a_gap_beside_a_full_queue_is_a_loss(fetched_before):
    sent, stall = batches([1000] * 1000), 10 + fetched_before
    assert losses(sent[:10], sent[10:stall] + sent[stall + 500 : 900], sent[900:]) == 1000
