"""How CINN's loop IR is told from other text."""

from irstep.formats.cinn.expressions import NAME
from irstep.formats.cinn.statements import LOOP, START
from irstep.formats.locating import LinePatterns

LINE_PATTERNS = LinePatterns(
    openings=(
        r"Module [^\s{]++ \{\s*+(?:function |//)|function [^\s(]++ \([\w.@, ]*+\)(?:\s*+\{|\n[ \t]*+cinn_)",
        rf"(?:Expr \d++ )?(?:\{{\s*+){{0,9}}+(?:{LOOP} \({NAME}, |Schedule(?:Block)? ?\([^()\n]*+\)\s*+[{{\w])",
    ),
    prefilter=r"\{[ \t]*+$|for \(|function |Schedule|axis\.bind",
    plain_opening=rf"\A{START.source}|[\w, ]++= axis\.bind\(",
    line=(
        rf"\{{|else\b|if \(|function |Module |Expr \d|{NAME}\[[^\n]*\] = |alloc\(|free\(|cinn_\w++\(|attrs\("
        rf"|(?:read|write)_buffers\(|[^\n=]*+= axis\.bind\(|(?:const )?(?:u?int|b?float|bool|void)\S*+ {NAME}(?: =|$)"
    ),
)
