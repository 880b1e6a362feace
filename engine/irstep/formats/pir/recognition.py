"""How PIR is told from other text, and which of Paddle's files irstep cannot read."""

from irstep.formats.locating import LinePatterns
from irstep.formats.scanning import GAP_LINE
from irstep.ir.files import UnreadableFile

_OPERATION = r'\((?:%[^()\n]*+)?\) = (?:"[\w.]|[a-z_]++\.\w)'
_PROGRAM = rf"\{{[ \t]*+\n(?:[ \t]*+(?://[^\n]*+)?\n|{GAP_LINE})*+[ \t]*+(?:\^kw:|{_OPERATION})"

LINE_PATTERNS = LinePatterns(
    openings=(_PROGRAM, _OPERATION),
    prefilter=r'\) = ["a-z]|\{[ \t]*+$',
    plain_opening=r"\A\{[ \t]*+\n\s*+\}\s*+\Z",
    line=r"\(%|\(\) =|\^|\{[ \t]*+$",
    header=_PROGRAM,
)

_PRINT_IT = "load it with paddle.static.load_inference_model and save str(program)"

UNREADABLE = (
    UnreadableFile(rb"\n.{1,4}\x08\0\x10\xff{9}", "a Paddle model", _PRINT_IT),
    UnreadableFile(r'\A\s*\{\s*"base_code"', "a Paddle model in JSON", _PRINT_IT),
    UnreadableFile(
        r"^\{ // block 0|^blocks \{\n +idx:", "a Paddle program from before PIR", "print it with Paddle 3.0 or later"
    ),
)
