"""Judges a stream's times: which are wild, which leaps are true, and when its clock has started over."""

from collections import deque
from collections.abc import Iterable, Iterator
from statistics import median_high
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

from .compiled import kernel
from .errors import SourceError
from .packets import make_events

Records: TypeAlias = NDArray[Any]
"""Events or IMU samples."""

MAX_GAP_US = 10_000_000
"""A longer silence ends a run."""
CLOCK_RESTART_US = 100_000
"""A time this far behind the latest is more than late: it is wild, or the clock has started over."""
LEAP_US = 20_000
"""A time this far beyond those expected is believed only if the next ones agree with it."""
_WITNESSES_NEEDED = 5
_MAX_TIME_US = 1 << 62


class Stretch(NamedTuple):
    """The next records of a stream, unchanged. With none, only the timeline's time has moved."""

    records: Records = make_events()
    wild: bool = False
    """One record, whose time its neighbours do not bear out."""
    restarted: bool = False
    """A run begins here, because the clock started over or was silent for long."""
    rewound: bool = False
    """The clock started over."""


class Timeline:
    """Takes records through `feed`, and gives them all back in order through `read`, with its verdict.

    Once it has begun, the verdicts are the same for any chunking. It holds what was fed until that is read.
    """

    def __init__(self) -> None:
        self.now_us: int | None = None
        """The latest time that the stream has shown and that is believed."""
        self.latest_record_us = self.passed_us = -_MAX_TIME_US
        self.finished = False
        """Set this at the stream's end, so that no leap waits for witnesses."""
        self._unread: deque[tuple[Records, int | None]] = deque()
        self._clock_us, self._clock_was_behind = -_MAX_TIME_US, False

    def feed(self, records: Records, clock_us: int | None = None) -> None:
        """Take the next records. `clock_us` is the source's time after them, if it tells it."""
        self._unread.append((records, clock_us))

    def advance(self, t_us: int) -> None:
        """Declare that the source's time has reached `t_us`, though nothing fed has said so."""
        self.now_us = t_us if self.now_us is None else self.now_us
        self.passed_us = max(self.passed_us, t_us)

    def read(self, until_us: int) -> Stretch | None:
        """The next records from before `until_us`, or None if it needs more input.

        It goes no further than `until_us`: once `now_us` has reached that, ask for a later time.
        """
        if not self._unread:
            return None
        records, clock_us = self._unread[0]
        if not len(records):
            self._unread.popleft()
            return self._read_clock(clock_us, until_us)
        if self.now_us is None:
            return self._begin_first_run()
        count, self.latest_record_us = _count_ordinary(records, until_us, self.latest_record_us)
        if count:
            self.now_us = max(self.now_us, self.latest_record_us)
            return Stretch(self._take(count))
        return self._read_leap(int(records["t"][0]), self.now_us, until_us)

    def read_next(self) -> Stretch | None:
        """Like `read`, for a reader that has no window's edge to stop at."""
        return self.read((self.now_us or 0) + LEAP_US)

    def _begin_first_run(self) -> Stretch:
        """At the first time that is not far ahead of most of those fed with it. It waits for no others."""
        times_us = self._next_times()
        first_us = next(t_us for t_us in times_us if t_us <= median_high(times_us) + CLOCK_RESTART_US)
        return self._begin_run(max(-_MAX_TIME_US, min(first_us, _MAX_TIME_US)))

    def _read_clock(self, clock_us: int | None, until_us: int) -> Stretch:
        """In a still scene, only the clock shows that it has started over. One reading may be wild."""
        if clock_us is not None and self.now_us is not None and clock_us - until_us < MAX_GAP_US:
            is_behind = clock_us < self._clock_us - CLOCK_RESTART_US
            if is_behind and self._clock_was_behind:
                return self._begin_run(clock_us, rewound=True)
            self._clock_was_behind = is_behind
            self._clock_us = self._clock_us if is_behind else clock_us
            self.now_us = max(self.now_us, clock_us)
        return Stretch()

    def _read_leap(self, t_us: int, now_us: int, until_us: int) -> Stretch | None:
        is_ahead = t_us >= until_us
        if not (is_ahead and t_us < max(until_us, self.passed_us) + LEAP_US):
            if (believed := self._is_believed(t_us, is_ahead)) is None:
                return None
            if not believed:
                return Stretch(self._take(1), wild=True)
            if not is_ahead or t_us - max(now_us, min(self.passed_us, until_us)) > MAX_GAP_US:
                return self._begin_run(t_us, rewound=not is_ahead)
        self.now_us = max(now_us, t_us)
        return Stretch()

    def _is_believed(self, t_us: int, is_ahead: bool) -> bool | None:
        """Whether most of the next records side with this one's leap. None until enough have come."""
        if abs(t_us) >= _MAX_TIME_US:
            return False
        sides = [
            witness_us > t_us - LEAP_US if is_ahead else witness_us < self.latest_record_us - LEAP_US
            for witness_us in self._next_times()[1:]
        ]
        agreeing, disagreeing = sides.count(True), sides.count(False)
        if self.finished or max(agreeing, disagreeing) >= _WITNESSES_NEEDED:
            return agreeing >= disagreeing
        return None

    def _next_times(self) -> list[int]:
        times_us: list[int] = []
        for records, _ in self._unread:
            times_us += records["t"][: 2 * _WITNESSES_NEEDED - len(times_us)].tolist()
            if len(times_us) == 2 * _WITNESSES_NEEDED:
                break
        return times_us

    def _take(self, count: int) -> Records:
        records, clock_us = self._unread[0]
        self._unread[0] = (records[count:], clock_us)
        return records[:count]

    def _begin_run(self, t_us: int, rewound: bool = False) -> Stretch:
        restarted = self.now_us is not None
        self.now_us = self.latest_record_us = self.passed_us = t_us
        self._clock_us, self._clock_was_behind = -_MAX_TIME_US, False
        return Stretch(restarted=restarted, rewound=rewound)


def judge_stream(chunks: Iterable[Records]) -> Iterator[tuple[Stretch, int]]:
    """Each stretch of a whole stream, and the time after it. A stream's error comes after its last record."""
    timeline, error = Timeline(), None
    try:
        for records in chunks:
            timeline.feed(records)
            yield from ((stretch, timeline.now_us or 0) for stretch in iter(timeline.read_next, None))
    except SourceError as damage:
        error = damage
    timeline.finished = True
    yield from ((stretch, timeline.now_us or 0) for stretch in iter(timeline.read_next, None))
    if error:
        raise error


@kernel
def _count_ordinary(records: Records, until_us: int, latest_us: int) -> tuple[int, int]:
    """How many leading records are neither past `until_us` nor far behind, and the latest time among them."""
    for index in range(len(records)):
        t_us = records[index]["t"]
        if t_us >= until_us or t_us < latest_us - CLOCK_RESTART_US:
            return index, latest_us
        latest_us = max(latest_us, t_us)
    return len(records), latest_us
