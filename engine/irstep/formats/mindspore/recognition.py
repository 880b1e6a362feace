"""How MindSpore's IR is told from other text, and which of MindSpore's files irstep cannot read."""

from collections.abc import Iterator

from irstep.formats.locating import LinePatterns
from irstep.formats.mindspore.text import headers
from irstep.formats.mindspore.text.failure import FRAME_MARK
from irstep.formats.scanning import Span
from irstep.ir.files import UnreadableFile

_HEADER = r"# ?IR entry *: @"
_GRAPH_ATTRIBUTE = r"\w++ ?: ?\S*+$(?=(?:\n\w++ ?:[^\n]*+){0,60}+\nsubgraph )"
_CALL = r"%\d++(?:\([^\n()]*+\) = \S|(?= = [^\n]*+\n[ \t]++: \(<))"


def _has_all_graphs(text: str) -> bool:
    first_graph = text.find("\nsubgraph ")
    return first_graph >= 0 and text.count("\nsubgraph @") >= headers.totals(text[:first_graph]).get("subgraph", 0)


LINE_PATTERNS = LinePatterns(
    openings=(_HEADER, r"subgraph @\S[^\n]*+(?<=\) \{)", _CALL),
    prefilter=r"IR entry|subgraph |%\d",
    plain_opening=r"subgraph attr:",
    line=rf"subgraph |%|: \(|[Rr]eturn\(|No more function graphs|{_GRAPH_ATTRIBUTE}",
    header=_HEADER,
    comment=r"#(?!\d)[^\n]*+",
    is_complete=_has_all_graphs,
)


def find_ir(text: str) -> Iterator[Span]:
    """The dumps and snippets in a text. In a report of a failure, the prose before the dump is the error message."""
    for number, (start, stop) in enumerate(LINE_PATTERNS.find(text)):
        is_report = number == 0 and start and text.find(f"\n#{FRAME_MARK}", start, stop) >= 0
        yield 0 if is_report else start, stop


UNREADABLE = (
    UnreadableFile(
        rb"\n[\x01-\x09].{1,9}\x12\tMindSpore",
        "a MindIR model",
        "set MS_DEV_SAVE_GRAPHS=1, or use `irstep record`, and open the .ir files",
    ),
    UnreadableFile(r"^funcgraph fg_\d", "a .dat dump of MindSpore 1.x", "open the .ir file of the same name"),
)
