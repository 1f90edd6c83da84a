"""Decoders for Prophesee's EVT2, EVT2.1 and EVT3 words, which may be fed in pieces of any size.

Word types follow each other unpredictably, so the kernels avoid branches: they write every word as if it
were an event, and move on only if it was one. Their indices are unsigned, which spares a test for each.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from ..compiled import kernel
from ..packets import EVENT_DTYPE, Events
from .event_words import ADDRESS_BITS, OFF_SENSOR, as_words

Words: TypeAlias = NDArray[Any]
Integers: TypeAlias = NDArray[np.int64]


def _by_type(values: dict[int, int], dtype: type = np.int64) -> Words:
    return np.array([values.get(word_type, 0) for word_type in range(16)], dtype)


TIME_HIGH = 0x8
_BLOCK_WORDS = 1024  # what comes of them stays in the first-level cache
_ONE = np.uint64(1)
_signed = cast(Callable[[Any], int], np.int64)

# The slots of a decoder's state.
_HIGH_US, _LAST_UNDEFINED, _EVT3_FIELDS = range(3)

# No sensor sends these word types. One is passed over, as the vendor does; two close together are damage.
_UNDEFINED_TYPES = (0x9, 0xB, 0xC)
_UNDEFINED_BITS = sum(1 << word_type for word_type in _UNDEFINED_TYPES)
_DAMAGE_SPAN_WORDS = 64


@kernel
def _is_damage(word_type: int, index: int, state: Integers) -> bool:
    if not _UNDEFINED_BITS >> word_type & 1:
        return False
    previous: int = state[_LAST_UNDEFINED]
    state[_LAST_UNDEFINED] = index
    return index - previous < _DAMAGE_SPAN_WORDS


@kernel
def _unwrap(high_us: int, previous_us: int, period_us: int, wrap_fall_us: int) -> int:
    """Put a time-high value in its period. A small fall is the sensor's jitter, not a wrap."""
    high_us += previous_us & -period_us
    return high_us + period_us if previous_us - high_us >= wrap_fall_us else high_us


@kernel
def _write_vector(out: Integers, end: np.uint64, t_us: int, first: int, mask: int) -> np.uint64:
    """An event for each bit of the mask, six at a time."""
    while mask:
        for _ in range(6):
            out[end], out[end + _ONE] = t_us, first + trailing_zeros(mask)
            end += np.uint64(2 * (mask != 0))
            mask &= mask - 1
    return end


# EVT2 and EVT2.1

EVT2_PERIOD_US = 1 << 34
_EVT2_WRAP_FALL_US = EVT2_PERIOD_US - 60_000_000
_EVT2_HIGH_BITS = (1 << 28) - 1
_EVT2_FIRST_TIME_WORD = -(1 << 31)  # as signed numbers, time words are the lowest of all


@kernel
def _evt2_address(word: int) -> int:
    return (word >> 11 & 0x7FF) | (word & 0x7FF) << 16 | (word >> 28 & 1) << 32


@kernel
def _take_evt2_control(word: int, index: int, state: Integers) -> bool:
    """Take a word that is not a pixel's. False if it shows damage."""
    if word >> 28 & 0xF == TIME_HIGH:
        high_us = (word & _EVT2_HIGH_BITS) << 6
        state[_HIGH_US] = _unwrap(high_us, state[_HIGH_US], EVT2_PERIOD_US, _EVT2_WRAP_FALL_US)
    return not _is_damage(word >> 28 & 0xF, index, state)


@kernel
def _count_defined_evt2(words: Words) -> int:
    """How many words come before the first undefined one."""
    seen_types = np.uint32(0)
    for index in range(len(words)):
        seen_types = np.uint32(seen_types | np.uint32(1 << (words[index] >> 28 & 0xF)))
    if seen_types & _UNDEFINED_BITS:
        for index in range(len(words)):
            if _UNDEFINED_BITS >> (words[index] >> 28 & 0xF) & 1:
                return index
    return len(words)


@kernel
def _pair_evt2(words: Words, time_word: int, pixels: Words, times: Words) -> tuple[int, int, int]:
    """List each pixel word beside the time word before it, and stop at a fall in time."""
    count = np.uint64(0)
    for index in range(len(words)):
        word = _signed(words[index])
        if word < time_word:
            return _signed(count), index, time_word
        time_word = word if word <= _EVT2_FIRST_TIME_WORD + _EVT2_HIGH_BITS else time_word
        pixels[count], times[count] = word, time_word
        count += np.uint64(np.uint64(word) < np.uint64(2 << 28))
    return _signed(count), len(words), time_word


@kernel
def _unpack_evt2(pixels: Words, times: Words, period_start_us: int, out: Integers) -> None:
    for index in range(np.uint64(len(pixels))):
        out[index + index] = period_start_us + (
            (times[index] & _EVT2_HIGH_BITS) << 6 | pixels[index] >> 22 & 0x3F
        )
        out[index + index + _ONE] = _evt2_address(pixels[index])


@kernel
def _decode_evt2(words: Words, state: Integers, out: Integers) -> tuple[int, int]:
    """In three passes over a block, of which only the pairing does not vectorise."""
    pixels, times = np.empty(_BLOCK_WORDS, np.int32), np.empty(_BLOCK_WORDS, np.int32)
    count = done = 0
    while done < len(words):
        block = words[done : done + _BLOCK_WORDS]
        period_start_us = state[_HIGH_US] & -EVT2_PERIOD_US
        time_word = _EVT2_FIRST_TIME_WORD + (state[_HIGH_US] >> 6 & _EVT2_HIGH_BITS)
        paired, read, time_word = _pair_evt2(block[: _count_defined_evt2(block)], time_word, pixels, times)
        _unpack_evt2(pixels[:paired], times, period_start_us, out[2 * count :])
        state[_HIGH_US] = period_start_us + ((time_word & _EVT2_HIGH_BITS) << 6)
        count, done = count + paired, done + read
        if read < len(block):
            if not _take_evt2_control(_signed(words[done]), done, state):
                break
            done += 1
    return count, done


@kernel
def _count_evt21(words: Words) -> int:
    count = 0
    for word in words:
        mask = word & 0xFFFFFFFF if word >> 60 & 0xF <= 1 else 0
        while mask:
            count, mask = count + 1, mask & mask - 1
    return count


@kernel
def _decode_evt21(words: Words, state: Integers, out: Integers) -> tuple[int, int]:
    end = np.uint64(0)
    for index in range(len(words)):
        word, mask = words[index] >> 32, words[index] & 0xFFFFFFFF
        if word >> 28 & 0xF <= 1:
            end = _write_vector(out, end, state[_HIGH_US] + (word >> 22 & 0x3F), _evt2_address(word), mask)
        elif not _take_evt2_control(word, index, state):
            return _signed(end) // 2, index
    return _signed(end) // 2, len(words)


# EVT3

_Y, _EXPOSURE_Y, _X, _BASE_X, _VECTOR_12, _VECTOR_8, _TIME_LOW = range(7)
_EVT3_PERIOD_US = 1 << 24

# One integer holds the fields that EVT3 words set: an event's address as `as_words` lays it out, the low
# time above it, then the polarity and the column of the next vector. A product moves a word's 12 bits into
# place; for a column it makes two copies, the second of which lands the top bit on the polarity.
_LOW_SHIFT, _BASE_SHIFT = 33, 48
_Y_BITS, _LOW_BITS = OFF_SENSOR << 16, 0xFFF << _LOW_SHIFT
_NO_FIELDS = _Y_BITS | 0x4000 << _BASE_SHIFT  # off every sensor
_PLACE = _by_type({_X: 1 | 1 << 21, _Y: 1 << 16, _TIME_LOW: 1 << _LOW_SHIFT, _BASE_X: 1 << 48 | 1 << 36})
_SETS = _by_type({_X: 0x7FF | 1 << 32, _Y: 0x7FF << 16, _TIME_LOW: _LOW_BITS, _BASE_X: 0xFFF << 47})
_KEEPS = ~(_SETS | _by_type({_Y: _Y_BITS, _BASE_X: -1 << _BASE_SHIFT}))
_ADDS = _by_type({_VECTOR_12: 12 << _BASE_SHIFT, _VECTOR_8: 8 << _BASE_SHIFT})
_STEP = _by_type({_X: 2}, dtype=np.uint64)
# A word with any of these bits needs a branch: a vector's mask, or the type of a rare word.
_BRANCH_BITS = _by_type(
    {_VECTOR_12: 0xFFF, _VECTOR_8: 0xFF} | dict.fromkeys([TIME_HIGH, _EXPOSURE_Y, *_UNDEFINED_TYPES], 0xF000)
)


@kernel
def _count_evt3(words: Words) -> int:
    count = 0
    for index in range(len(words)):
        word_type = words[index] >> 12
        count += (word_type == _X) + 12 * (word_type >> 1 == _VECTOR_12 >> 1)
    return count


@kernel
def _list_evt3(words: Words, start: int, state: Integers, out: Integers) -> tuple[int, int]:
    """List each event's high time and fields. `start` is the first word's index in its piece."""
    high_us, fields, end = state[_HIGH_US], state[_EVT3_FIELDS], np.uint64(0)
    for index in range(len(words)):
        word = _signed(words[index])
        word_type, value = word >> 12, word & 0xFFF
        fields = fields & _KEEPS[word_type] | value * _PLACE[word_type] & _SETS[word_type]
        out[end], out[end + _ONE] = high_us, fields
        end += _STEP[word_type]
        bits = word & _BRANCH_BITS[word_type]
        if bits:
            if bits <= 0xFFF:
                column, polarity = fields >> _BASE_SHIFT & 0x7FFF, fields >> _BASE_SHIFT - 1 & 1
                first = column | fields & (_Y_BITS | _LOW_BITS) | polarity << 32
                end = _write_vector(out, end, high_us, first, bits)
            elif word_type == TIME_HIGH:
                previous_us = high_us
                high_us = _unwrap(value << 12, high_us, _EVT3_PERIOD_US, _EVT3_PERIOD_US // 2)
                fields &= -1 if high_us == previous_us else ~_LOW_BITS
            elif word_type == _EXPOSURE_Y:
                fields |= _Y_BITS
            elif _is_damage(word_type, start + index, state):
                return _signed(end) // 2, index
        fields += _ADDS[word_type]
    state[_HIGH_US], state[_EVT3_FIELDS] = high_us, fields
    return _signed(end) // 2, len(words)


@kernel
def _unpack_evt3(out: Integers) -> None:
    for index in range(np.uint64(len(out) // 2)):
        fields = out[index + index + _ONE]
        out[index + index] += fields >> _LOW_SHIFT & 0xFFF
        out[index + index + _ONE] = fields & ADDRESS_BITS


@kernel
def _decode_evt3(words: Words, state: Integers, out: Integers) -> tuple[int, int]:
    """In two passes over a block. Words outnumber events, so what can wait is left to the second."""
    count = done = _signed(0)  # a literal would compile `_list_evt3` twice
    while done < len(words):
        block = words[done : done + _BLOCK_WORDS]
        listed, read = _list_evt3(block, done, state, out[2 * count :])
        _unpack_evt3(out[2 * count : 2 * (count + listed)])
        count, done = count + listed, done + read
        if read < len(block):
            break
    return count, done


@dataclass(frozen=True)
class Encoding:
    """One of Prophesee's encodings: the type of its words, and its two kernels."""

    word_dtype: str
    count_events: Callable[[Words], int]
    """No fewer than `decode` will keep, since it does not check."""
    decode: Callable[[Words, Integers, Integers], tuple[int, int]]
    """Takes words, state and output. Returns how many events it kept, and how many words were good."""


ENCODINGS = {
    "evt2": Encoding("<i4", len, _decode_evt2),
    "evt21": Encoding("<i8", _count_evt21, _decode_evt21),
    "evt3": Encoding("<u2", _count_evt3, _decode_evt3),
}


def _initial_state() -> Integers:
    return np.array([0, -_DAMAGE_SPAN_WORDS, _NO_FIELDS], np.int64)


class Decoder:
    """Turns one stream's words into events."""

    def __init__(self, encoding: Encoding) -> None:
        self.has_time = False
        self.undated = 0
        """How many events came before the first time word. They cannot be delivered."""
        self._encoding = encoding
        self._state = _initial_state()

    def decode(self, words: Words) -> tuple[Events, int]:
        """The events, and how many words came before damage: all of them, if there is none."""
        skipped = 0
        while not self.has_time and skipped < len(words):  # words before the first time cannot be dated
            is_time = words[skipped : skipped + 1024] >> 8 * words.itemsize - 4 & 0xF == TIME_HIGH
            self.has_time = bool(is_time.any())
            skipped += int(is_time.argmax()) if self.has_time else len(is_time)
        if skipped:
            self.undated += len(self._run(words[:skipped], _initial_state())[0])
        events, good_words = self._run(words[skipped:], self._state)
        return events, skipped + good_words

    def _run(self, words: Words, state: Integers) -> tuple[Events, int]:
        events = np.empty(self._encoding.count_events(words) + 1, EVENT_DTYPE)  # and one to write in vain
        count, good_words = self._encoding.decode(words, state, as_words(events))
        state[_LAST_UNDEFINED] -= len(words)
        return events[:count], good_words
