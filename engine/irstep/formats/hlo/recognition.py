"""How HLO is told from other text, and which of XLA's files irstep cannot read."""

from irstep.formats.hlo import syntax
from irstep.formats.locating import LinePatterns
from irstep.ir.files import UnreadableFile

_NAME = r"%?[\w.\-]++"
_SHAPE = r"\(*+(?:/\*[^*]*+\*/)?(?:[a-z]++\d[a-z\d]*+|pred|token|opaque)\[[\d,<=? ]*+\]"
_INSTRUCTION = rf"(?:ROOT +)?{_NAME} += +(?:{_SHAPE}|\(\))[^\n=]*?(?:/\*index=\d++\*/[^\n=]*?)*? [a-z][\w\-]*+\("
_WITHOUT_SHAPE = r"%?[a-z][\w\-]*+\.\d++ = [a-z][a-z\-]*+\([^\n]*?\)(?:, [a-z_]++=|$)"
_HEADER = rf"HloModule(?:[ \t]++|\n ){_NAME}(?:[ \t]*+(?:,|//|/\*|$)|[ \t]++ENTRY )"
_COMPUTATION = (
    rf"(?:ENTRY +)?{_NAME} *+(?:\([^\n]*\) *+-> *+(?:{_SHAPE}|\(\))[^\n]*\{{(?: \.\.\. \}})?[ \t]*+$"
    rf"|\{{\s*+(?://[^\n]*+\s*+)*+(?:\.\.\.[^\n]*+\s*+)?{_INSTRUCTION})"
)

LINE_PATTERNS = LinePatterns(
    openings=(_HEADER, _COMPUTATION, _INSTRUCTION, _WITHOUT_SHAPE),
    prefilter=r"HloModule|\{(?:\s*+$| \.\.\.| *+//)|= ++(?:[\w\-]++[(\[]|\()",
    line=(
        rf"ENTRY\b|ROOT |%[\w.\-]|/\*|,|{_NAME}\s*+\{{|{_NAME} \([^\n]*\) *->|{_NAME} = [(\w][^\n]*\w\([^\n]*\), \w++="
        r'|(?:FileNames|FunctionNames|FileLocations|StackFrames)$|\d++ [{"]|[a-z_E][\w.\-]*+ ?\Z'
    ),
    header=_HEADER,
    quoted=syntax.QUOTED_INSTRUCTION,
    is_complete=lambda text: "ENTRY " in text,
)

_DUMP_AS_TEXT = "dump with XLA_FLAGS=--xla_dump_hlo_as_text, or use `irstep record`, and open the .txt files"

UNREADABLE = (
    UnreadableFile(
        rb"\n.{1,300}?\x12.{1,300}?\x1a.*?\x12.(?:parameter|constant)\x1a", "a binary HLO proto", _DUMP_AS_TEXT
    ),
    UnreadableFile(r"^(?:hlo_module|computations) \{", "an HLO proto as text", _DUMP_AS_TEXT),
)
