"""Times a piece of work beside its peer."""

import time
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Row:
    """One line of the performance page. `ours` and `peer` are in `unit`; a load has no peer."""

    work: str
    ours: float
    unit: str
    peer_name: str = ""
    peer: float | None = None
    target: str = ""
    details: dict[str, float] = field(default_factory=dict)
    """Further columns of a load, by their headings."""


def best_seconds(*contenders, rounds=5):
    """Each callable's shortest run. They take turns, so that a drift in machine speed touches all alike."""
    best = [float("inf")] * len(contenders)
    for round_index in range(rounds + 1):
        for index, contender in enumerate(contenders):
            start = time.perf_counter()
            contender()
            if round_index:  # the first round compiles and warms caches
                best[index] = min(best[index], time.perf_counter() - start)
    return best
