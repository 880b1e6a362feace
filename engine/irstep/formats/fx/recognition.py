"""How FX graphs are told from other text, and found among it."""

import re
from collections.abc import Iterator

from irstep.formats.scanning import GAP_LINE, Regex, Span
from irstep.ir.files import UnreadableFile
from irstep.textutil import contains, end_of_line

UNREADABLE = (
    UnreadableFile(r"/data\.pkl$", "a PyTorch model, which is a pickle", "export its graph as text", in_archive=True),
)

_LONGEST_MESSAGE = 2_000
_SEARCHED_START = 2**16
_NOTHING = r"(?:[ \t]*+(?:#[^\n]*+)?\n)*+"
_CLASS = rf"class [^\s(]++\((?:torch\.)?(?:nn\.)?Module\):[ \t]*+\n{_NOTHING}[ \t]*+def forward\("
_HEADER = (
    rf"(?:ExportedProgram:\s++)?{_CLASS}"
    r"|(?:torch\.fx\._symbolic_trace\.wrap\([^\n]*+\s++){0,100}+def forward\((?:\s*+self\b|\n)"
    r"|graph\((?!%)[^\n]*:[ \t]*+\n\s*+(?:%\w++ : [^\n]*users=|return\b|\.\.\.)"
)
_TYPE = r'"(?:[a-z]++\d\w*+\[|Sym\()'
_LISTED = r"%\w++ : [^\n=]*?\[(?:num_|#)users=\d++\] = "
_NODE_START = rf"{_LISTED}|\w++: {_TYPE}[^\n\"]*+\" = |\w++ = torch\.ops\.\w++\.|\w++ = [^\n;]*+;  (?:\w++ = )++None"

_PREFILTER = Regex(r'def forward\(|users=\d|torch\.ops\.|;  \w|: "\w++[\[(]')
_OPENING = Regex(rf"(?<![\w.%])(?:(?P<header>{_HEADER})|{_NODE_START})")
_START = Regex(rf"(?:{_NOTHING}{GAP_LINE})?{_NOTHING}[ \t]*+(?:{_HEADER}|{_NODE_START})")
_EVIDENCE = Regex(rf";  \w++ = |torch\.ops\.|: {_TYPE}|# File: |# No stacktrace|users=\d")
_LINE = rf"[ \t]*+(?:%\w++ : |\w++(?:: \"[^\n\"]*+\")? = |\w[^\n;]*+;  \w)[^\n]*+(?:\n|\Z)|{GAP_LINE}"
_LOOSE_LINES = Regex(rf"(?:{_NOTHING}(?:{_LINE}))*+")
_LOOSE_LINE = Regex(rf"{_LINE}|[ \t]*+(?:#[^\n]*+)?\n")
_RETURN = Regex(r"[ \t]*+return\b(?:[^\n]*[(\[]\n(?:[^\n]*,(?: *+#[^\n]*+)?\n)*+[ \t]*+[)\]])?[^\n]*+\n?")
_RETURN_OR_HEADER = Regex(r"\n[ \t]*+(?:(?P<return>return\b)|class \S+\(|def \w++\(|graph(?: \w++)?\()")
_SIGNATURE = Regex(r"def \w++\(|graph(?: \w++)?\(")
_FURTHER_GRAPH = Regex(rf"{_NOTHING}(?P<indent>[ \t]*+)(?:(?P<class>{_CLASS})|(?:def|graph) fused_\d++\()")
_EXPORT_TRAILER = Regex(r"\s*+Graph signature:[^\n]*+\n(?:[ \t][^\n]*+\n|\n)*+(?:Range constraints:[^\n]*+\n?)?")
_BLANK_END = Regex(rf"{_NOTHING}[ \t]*+(?:#[^\n]*+)?\Z")
_LEADING = Regex(_NOTHING)

LOG_PREFIX = r"[VDIWE]\d{4} \d\d:\d\d:\d\d\.\d++ ++(?P<process>\d++) \S+:\d++\] (?:\[(?!__)(?P<frame>[^\]\n]*+)\] )?"
RANK_PREFIX = r"(?:\[rank(?P<rank>\d++)\]: ?)?"
RECORD_ID = Regex(r'"(?:frame_id|frame_compile_id)": (\d++)')
SHORT_PREFIX = r"(?:DEBUG|INFO|WARNING|ERROR|CRITICAL):torch\.(?P<logger>[\w.]++):"
"""With `TORCH_LOGS_FORMAT=short`, this starts a message, and its later lines have no prefix."""
_LOG_LINE = Regex(rf'{LOG_PREFIX}(?:\[__\w++\]|\{{")')
_SHORT_GRAPH = Regex(rf"{SHORT_PREFIX}TRACED GRAPH")


def process_of(prefix: re.Match[str]) -> str:
    """The process that wrote a line. Ranks in different containers may have the same process id."""
    return f"rank {prefix['rank']}, " * bool(prefix["rank"]) + f"process {prefix['process']}"


def is_log(text: str) -> bool:
    """Whether the text has graphs in lines that PyTorch's logger wrote."""
    if not contains(text, "def forward("):
        return False
    return is_short_log(text) or (("] [__" in text or '"has_payload"' in text) and bool(_LOG_LINE.search(text)))


def is_short_log(text: str) -> bool:
    return ":TRACED GRAPH" in text and bool(_SHORT_GRAPH.search(text))


def starts_with_graph(text: str) -> bool:
    """Whether the first line that is not blank, a comment or a gap belongs to an FX graph."""
    return _PREFILTER.search(text, 0, _SEARCHED_START) is not None and _START.match(text) is not None


def find_graphs(text: str) -> Iterator[Span]:
    """The start and end of each graph, with its subgraphs, and of each run of loose nodes."""
    at = done = 0
    while prefilter := _PREFILTER.search(text, at):
        line = max(done, text.rfind("\n", 0, prefilter.start()) + 1)
        at = end_of_line(text, prefilter.start())
        opening = _opening_near(text, line, at, done)
        if opening is None:
            continue
        start = opening.start()
        line = text.rfind("\n", 0, start) + 1
        is_quoted = bool(text[line:start].strip())
        if opening["header"]:
            stop = _end_of_graphs(text, start, start - line if not is_quoted else 0)
            is_alone = _LEADING.parts(text).end() >= line and _BLANK_END.match(text, stop)
            if not (is_alone or _EVIDENCE.search(text, start, stop)):
                at = max(at, stop)
                continue  # a model's own source
        else:
            stop = _end_of_loose_nodes(text, at)
            line = _start_of_loose_nodes(text, line, done)
        start = start if is_quoted else 0 if _LEADING.parts(text).end() >= line else line
        at = done = len(text) if _BLANK_END.match(text, stop) else stop
        yield start, done


def _opening_near(text: str, line: int, line_end: int, limit: int) -> re.Match[str] | None:
    """The header that reaches down to this line, or else the node on it."""
    above = line
    for _ in range(4):
        above = max(limit, text.rfind("\n", 0, max(above - 1, 0)) + 1)
    above = max(above, line - _LONGEST_MESSAGE)
    for found in _OPENING.finditer(text, above, min(line_end + 100, line + 10 * _LONGEST_MESSAGE)):
        if found.end() > line:
            return found if found.start() < line_end else None
    return None


def _start_of_loose_nodes(text: str, line: int, limit: int) -> int:
    start = line
    while line > limit:
        line = max(limit, text.rfind("\n", 0, line - 1) + 1)
        if not _LOOSE_LINE.match(text, line):
            break
        start = line if text[line] != "\n" else start
    return start


def _end_of_loose_nodes(text: str, at: int) -> int:
    stop = _LOOSE_LINES.parts(text, at).end()
    returned = _RETURN.match(text, _LEADING.parts(text, stop).end())
    return returned.end() if returned else stop


def _end_of_graphs(text: str, start: int, depth: int) -> int:
    """The end of the graph at `start`, and of the classes that are nested in it."""
    while True:
        signature = _SIGNATURE.search(text, start)
        body = end_of_line(text, signature.start() if signature else start)
        found = _RETURN_OR_HEADER.search(text, body - 1)
        if found and found["return"]:
            stop = _RETURN.parts(text, found.start() + 1).end()
        else:  # a snippet ends with its gap; anything else is cut off, which the reader reports
            stop = found.start() + 1 if found else len(text)
            loose = _LOOSE_LINES.parts(text, body).end()
            stop = loose if "..." in text[text.rfind("\n", 0, loose - 1) + 1 : loose] and loose > body else stop
        further = _FURTHER_GRAPH.match(text, stop)
        if further is None or (further["class"] and len(further["indent"]) <= depth):
            trailer = _EXPORT_TRAILER.match(text, stop)
            return trailer.end() if trailer else stop
        start = further.start("indent")
