"""Keeps a model's weights out of what is worked out from an op's text, so that only the text itself holds them."""

import re
from collections.abc import Callable, Iterable, Iterator

from irstep.formats.scanning import Regex
from irstep.textutil import splice

FEWEST_DIGITS = 4_096
_KEPT_DIGITS = 256
_HASHED_AT_ONCE = 1 << 16
_START = Regex(rf'"0x[0-9A-Fa-f]{{{_KEPT_DIGITS}}}')
_SHORTENED = Regex(rf'{_START.source}_[0-9a-f]{{64}}"')
_LEFT_OUT = Regex(r'"0x\x01(\d+)"')


def without_weights(code: str) -> str:
    """The code with each long hex string cut down to its first digits and a digest of all."""
    if len(code) <= FEWEST_DIGITS:
        return code
    return splice(code, [(span, _shortened(code, *span)) for span in _spans(code)])


def around_weights(code: str, rewrite: Callable[[str], str]) -> str:
    """The code as a function rewrites it that never sees the weights. They are copied only if it changes something."""
    if not (spans := list(_spans(code))) or "\x01" in code:
        return rewrite(code)
    short = splice(code, [(span, f'"0x\x01{number}"') for number, span in enumerate(spans)])
    if (rewritten := rewrite(short)) == short:
        return code
    return _LEFT_OUT.sub(lambda found: code[slice(*spans[int(found[1])])], rewritten)


def with_weights(attributes: dict[str, str], texts: Iterable[str]) -> dict[str, str]:
    """A copy of the attributes, with the strings that `without_weights` has cut down taken from the op's texts."""
    strings = [(text, *span) for text in texts if len(text) > FEWEST_DIGITS for span in _spans(text)]
    if not strings:
        return dict(attributes)

    def whole(short: re.Match[str]) -> str:
        fits = [string for string in strings if string[0].startswith(short[0][:_KEPT_DIGITS], string[1])]
        fits = [string for string in fits if len(fits) == 1 or _shortened(*string) == short[0]]
        return next((text[start:stop] for text, start, stop in fits), short[0])

    return {name: _SHORTENED.sub(whole, value) for name, value in attributes.items()}


def _spans(code: str) -> Iterator[tuple[int, int]]:
    """Where the long hex strings are, with their quotes. One that holds a name or is never closed is left out."""
    stop = 0
    while (found := _START.search(code, stop)) and (stop := code.find('"', found.end()) + 1):
        start = found.start()
        is_plain = all(code.find(mark, start, stop) < 0 for mark in "\n\0\\")
        if stop - start > FEWEST_DIGITS and is_plain and code.startswith(">", stop):
            yield start, stop


def _shortened(code: str, start: int, stop: int) -> str:
    return f'{code[start : start + _KEPT_DIGITS + 3]}_{digest_of(code, start, stop)}"'


def digest_of(text: str, start: int, stop: int, ignores_case: bool = False) -> str:
    """A hash of some hex digits of a text, which are never copied all at once."""
    from hashlib import sha256

    digest = sha256()
    for at in range(start, stop, _HASHED_AT_ONCE):
        digits = text[at : min(stop, at + _HASHED_AT_ONCE)].encode(errors="replace")
        digest.update(digits.upper() if ignores_case else digits)
    return digest.hexdigest()
