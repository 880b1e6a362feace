"""The values of symbolic sizes that a `TORCH_TRACE` log gives, as does the output of `TORCH_LOGS=dynamic`."""

from bisect import bisect

from irstep.formats.fx.recognition import LOG_PREFIX, RANK_PREFIX, RECORD_ID, SHORT_PREFIX, process_of
from irstep.formats.fx.recording.hooks.printing import traced_sizes_comment
from irstep.formats.scanning import Regex
from irstep.ir.dumps import TextFile

_CREATION = Regex(r'create_symbol(?: |": \{"symbol": ")(s\d++)(?: = |", "val": ")(\d{1,18})[ "]([^\n]*+)')
_PREFIX = Regex(rf'(?:{RANK_PREFIX}{LOG_PREFIX}(?P<record>\{{")?|{SHORT_PREFIX})\Z')
_SYMBOL = Regex(r"\bs\d++\b")
_LONGEST_PREFIX = 300


class LoggedSizes:
    """Where a log makes each symbol. Frames use the same names for other sizes."""

    def __init__(self, text: str, first_line: int) -> None:
        self._made: dict[tuple[str, str, str], list[tuple[int, int]]] = {}
        """By process, frame and symbol: each line that makes it, with its value."""
        line, counted = first_line, 0
        for found in _CREATION.finditer(text):
            line, counted = line + text.count("\n", counted, found.start()), found.start()
            if prefix := _PREFIX.search(text, max(counted - _LONGEST_PREFIX, 0), counted):
                traced = "/".join(RECORD_ID.findall(found[3]))
                frame = traced if prefix["record"] else (prefix["frame"] or "").partition("_")[0]
                process = process_of(prefix) if prefix["process"] else ""
                self._made.setdefault((process, frame, found[1]), []).append((line, int(found[2])))

    def comment_for(self, process: str, frame: str, graph: TextFile) -> str:
        """A comment with the values of the graph's symbols, as they were last made before it; empty if none was."""
        hints = {}
        for symbol in dict.fromkeys(_SYMBOL.findall(graph.read())) if self._made else ():
            made = self._made.get((process, frame, symbol), [])
            if earlier := bisect(made, (graph.first_line, 0)):
                hints[symbol] = made[earlier - 1][1]
        return traced_sizes_comment(hints)
