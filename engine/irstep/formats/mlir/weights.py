"""Keeps a model's weights out of what is worked out from an op's text, so that only the text itself holds them."""

import re
from collections.abc import Iterable

_FEWEST_DIGITS = 4_096
_KEPT_DIGITS = 256
_WEIGHTS = re.compile(rf'"0x[0-9A-Fa-f]{{{_KEPT_DIGITS}}}[^"]{{{_FEWEST_DIGITS - _KEPT_DIGITS},}}+(?<!\\)"(?=>)')
_SHORTENED = re.compile(rf'"0x[0-9A-Fa-f]{{{_KEPT_DIGITS}}}_[0-9a-f]{{64}}"')


def without_weights(code: str) -> str:
    """The code with each long hex string cut down to its first digits and a digest of all."""
    return _WEIGHTS.sub(lambda found: _shortened(found[0]), code) if len(code) > _FEWEST_DIGITS else code


def with_weights(attributes: dict[str, str], texts: Iterable[str]) -> dict[str, str]:
    """A copy of the attributes, with the strings that `without_weights` has cut down taken from the op's texts."""
    long = [text for text in texts if len(text) > _FEWEST_DIGITS]
    if not long:
        return dict(attributes)
    strings = [string for text in long for string in _WEIGHTS.findall(text)]

    def whole(short: re.Match[str]) -> str:
        fits = [string for string in strings if string.startswith(short[0][:_KEPT_DIGITS])]
        return next((string for string in fits if len(fits) == 1 or _shortened(string) == short[0]), short[0])

    return {name: _SHORTENED.sub(whole, value) for name, value in attributes.items()}


def _shortened(string: str) -> str:
    from hashlib import sha256

    if "\n" in string or "\0" in string:  # a string that is never closed, or holds a name
        return string
    return f'{string[: _KEPT_DIGITS + 3]}_{sha256(string.encode(errors="replace")).hexdigest()}"'
