"""What the comments under a call say: its scope, its layout, and its place in the user's program."""

import re
from functools import lru_cache

from irstep.formats.scanning import Regex
from irstep.ir import SourceLine

_SCOPE = Regex(r"# ?(?:[Ss]cope|(Fullname) with scope): \((.*)\)")
_LOCATION = Regex(
    r"# (?:inlined:)?In file ([^\n]+?)[:(](\d{1,9})(~\d+)?\)?(?:, \d+~\d+)?/([^\n]*)/[ \t]*$", re.MULTILINE
)
_LAYOUT = Regex(r"^[ \t]++: \([^\n]* -> (\([^\n]*\))", re.MULTILINE)
_LIBRARY = Regex(r"(?:site|dist)-packages[/\\]|(?:^|[/\\])mindspore[/\\](?:nn|ops|common|mint|graph|_extends)[/\\]")


def scope(text: str) -> tuple[str, ...]:
    found = _SCOPE.search(text)
    if found is None:
        return ()
    return _layers(found[2].rpartition("/")[0] if found[1] else found[2])


@lru_cache(maxsize=1024)
def _layers(path: str) -> tuple[str, ...]:
    return tuple(layer for layer in path.split("/") if layer not in ("Default", ""))


def location(text: str) -> list[SourceLine]:
    """The user's lines from the innermost out, then the library's. A span of lines, such as a `def`, says least."""
    frames = _LOCATION.findall(text)[::-1]
    frames.sort(key=lambda frame: (bool(_LIBRARY.search(frame[0])), bool(frame[2])))
    return list(dict.fromkeys(SourceLine(file, int(line), code.strip()) for file, line, _, code in frames))


def layouts(comments: str) -> tuple[str, ...]:
    """The result's device format and object type, from the further type lines of a backend dump."""
    return tuple(_LAYOUT.findall(comments)) if comments.lstrip().startswith(":") else ()
