"""The IR that the debug log prints after a pattern or a fold."""

from dataclasses import dataclass

from irstep.formats.mlir.logs.dumps import find_body
from irstep.formats.mlir.logs.splicing import ModuleText, identity_of, indented
from irstep.formats.mlir.reader import MODULE
from irstep.formats.mlir.reports.debug_log.syntax import PREFIX
from irstep.formats.mlir.text.lexing import indent_of


@dataclass
class PrintedIR:
    """A function or a module."""

    text: str
    operator: str
    symbol: str

    def put_into(self, module: ModuleText) -> bool:
        """Replace the op of this name in a module's text. False unless there is exactly one."""
        anchors = module.find(self)
        if len(anchors) == 1:
            module.put(anchors[0], indented(self.text, indent_of(module.get(anchors[0]))))
        return len(anchors) == 1


def printed_ir(log: str, span: tuple[int, int]) -> PrintedIR | None:
    """The IR in a part of a log. None if it is cut off, or is an op such as a loop, which has no name to find it by."""
    text = PREFIX.sub("", log[slice(*span)])
    start, _, body = find_body(text, 0, len(text))
    if not body or "\n%" in text[: start + 1] or body.startswith("%"):
        return None
    printed = PrintedIR(body, *identity_of(body))
    return printed if printed.symbol or printed.operator == MODULE else None
