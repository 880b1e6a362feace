"""Changes an attribute or an operand's type in the text of an existing op."""

import re
from collections.abc import Iterator
from contextlib import suppress

from irstep.errors import IrstepError
from irstep.formats.mlir.editing.compose import compose, spell_entry
from irstep.formats.mlir.text.lexing import ParseError, skip_trivia
from irstep.formats.mlir.text.op_summary import code_of
from irstep.formats.mlir.text.types import shown_operand_types
from irstep.ir import Operation
from irstep.ir.attributes import TextEdit, list_items, replacements, trial

_NAMED_VALUE = re.compile(r"[\w$.]+\s*=")
_FULLY_KNOWN = ("stablehlo.", "chlo.", "arith.", "math.", "func.", "tensor.", "memref.")
"""In other dialects the generic form may need a region, an operand order or an attribute that the text hides."""


def with_operand_type(op: Operation, index: int) -> TextEdit | None:
    """The text with the current type of that operand; None if the text shows no other, or cannot show this one."""

    def shown() -> list[str]:
        return shown_operand_types(op.name, code_of(op)[1], len(op.operands))

    wanted, type = shown() if op.text else [], op.operands[index].type
    if not wanted or type is None or wanted[index] == type:
        return None
    old, wanted[index] = wanted[index], type
    for node, text in replacements(op, old, type):
        with trial(node, text):
            if shown() == wanted and ("->" in text or not op.results):  # a lone type is the result's too
                return node, text
    return (op, in_generic_form(op, op.attributes)) if survives_generic_form(op) else None


def dictionary_edits(op: Operation, name: str, text: str | None) -> Iterator[TextEdit]:
    """Each way to change the entry in one of the op's dictionaries, or to add it to one."""
    entry = [] if text is None else [spell_entry(name, text)]
    own = re.compile(rf'"?{re.escape(name)}"?\s*(?:=.*)?', re.S)
    is_new, last = name not in op.attributes, op.regions[-1] if op.regions and op.regions[-1].text else op
    is_generic = bool(op.text) and code_of(op)[0].generic
    for node in dict.fromkeys((op, last)):
        for start, stop in _dictionaries(node.text):
            items, is_properties = list_items(node.text[start:stop]), node.text[start - 1] == "<"
            if is_new and is_properties:  # an inherent attribute may stand among the others, but not the reverse
                continue
            if (
                is_new and not is_generic and not any(_NAMED_VALUE.match(item) for item in items)
            ):  # braces of the op's own syntax
                continue
            kept = [new for item in items for new in (entry if own.fullmatch(item) else [item])]
            kept += entry * is_new
            yield node, f"{node.text[:start]}{{{', '.join(kept)}}}{node.text[stop:]}"
    if is_new and is_generic:
        for colon in re.finditer(r"(?<=[)>\]]) ?: ?\(", last.text):
            yield last, f"{last.text[: colon.start()]} {{{entry[0]}}}{last.text[colon.start() :]}"


def _dictionaries(text: str) -> Iterator[tuple[int, int]]:
    opened: list[int] = []
    for token in re.finditer(r'"(?:[^"\\\n]|\\.)*+"|//.*|[{}]', text):
        if token[0] == "{":
            opened.append(token.start())
        elif token[0] == "}" and opened:
            yield opened.pop(), token.end()


def in_generic_form(op: Operation, attributes: dict[str, str]) -> str:
    """The text of an op without regions in generic form, with the comments above it."""
    comments = op.text[: op.text.rfind("\n", 0, skip_trivia(op.text)) + 1]
    return comments + compose(op, attributes, op)


def survives_generic_form(op: Operation) -> bool:
    """Whether irstep knows all that the op's text says, so that the generic form loses nothing."""
    if op.regions or op.successors or not op.text or not op.name.startswith(_FULLY_KNOWN):
        return False
    signature, old = op.module.format.signature, op.text
    before = signature(op)
    with suppress(IrstepError, ParseError), trial(op, in_generic_form(op, op.attributes)):
        return signature(op) == before and not re.search(r"\n\s*(?:[#!][\w$.-]+\s*=|\{-#)", old.rstrip())
    return False
