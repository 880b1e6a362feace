"""Finds the stretches of a sequence that repeat back to back. The sequence is a string, which Python searches fast."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

_ANCHORS = 24
_PROBES = (1, 4, 16, 64, 256)
_PERIODS_PER_PROBE = 4
_NEARLY_WHOLE = 0.85
_SHORTEST_PART = 8


class Repeat(NamedTuple):
    """A part of a sequence in which `period` items occur `times` times in a row."""

    start: int
    period: int
    times: int
    slack: int = 0
    """How much later it could start and still repeat as often."""

    @property
    def stop(self) -> int:
        return self.start + self.period * self.times


def as_text(tokens: Iterable[Hashable]) -> str:
    """A string with one character for each token, the same for equal tokens."""
    listed = list(tokens)
    characters = {token: chr(number % 0x110000) for number, token in enumerate(dict.fromkeys(listed))}
    return "".join(map(characters.__getitem__, listed))


def find_repeats(text: str, is_wanted: Callable[[Repeat], bool], align: Callable[[Repeat], int]) -> list[Repeat]:
    """The wanted repeats, in order. The longest wins where two overlap. `align` chooses a start within the slack."""
    found, pending = [], [(0, len(text))]
    while pending:
        low, high = pending.pop()
        candidates = filter(is_wanted, _candidates(text, low, high))
        if best := max(
            candidates, key=lambda repeat: (repeat.period * (repeat.times - 1), -repeat.start), default=None
        ):
            best = best._replace(start=align(best), slack=0)
            found.append(best)
            pending += (low, best.start), (best.stop, high)
    return sorted(found)


def bounds_of_repeats(text: str, repeat: Repeat, low: int, high: int) -> list[int]:
    """The start of each repeat, and the end of the last.

    The first and last may be incomplete, but lie within `low` and `high`.
    """
    start, period, stop = repeat.start, repeat.period, repeat.stop
    head = _agreement(text, start, start + period, min(start - low, period), -1)
    tail = _agreement(text, stop - period, stop, min(high - stop, period), 1)
    least = max(_NEARLY_WHOLE * period, _SHORTEST_PART)
    return [*[start - head] * (head >= least), *range(start, stop + 1, period), *[stop + tail] * (tail >= least)]


def _candidates(text: str, low: int, high: int) -> Iterator[Repeat]:
    """The repeats that pass through evenly spaced anchors. A period is the distance to a copy of the text there."""
    covered: dict[int, int] = {}
    for anchor in range(low, high - 1, (high - low) // _ANCHORS + 1):
        for length in _PROBES:
            probe, at = text[anchor : anchor + length], anchor
            for _ in range(_PERIODS_PER_PROBE):
                if (at := text.find(probe, at + 1, high)) < 0:
                    break
                period = at - anchor
                if covered.get(period, low) > anchor:
                    continue
                covered[period] = anchor + _agreement(text, anchor, at, high - at, 1)
                start = anchor - _agreement(text, anchor, at, anchor - low, -1)
                times, slack = divmod(covered[period] + period - start, period)
                if times > 1:
                    yield Repeat(start, period, times, slack)


def _agreement(text: str, first: int, second: int, most: int, direction: int) -> int:
    """For how many characters the text is the same after two places, or before them if `direction` is -1."""
    length, step = 0, 1
    while step:
        near = length if direction > 0 else -length - step
        far = near + step
        if length + step <= most and text[first + near : first + far] == text[second + near : second + far]:
            length, step = length + step, step * 2
        else:
            step //= 2
    return length
