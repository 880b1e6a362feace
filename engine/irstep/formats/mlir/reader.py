"""Reads an MLIR file: a module op for each of its parts."""

from irstep.errors import InputError
from irstep.formats.mlir.parsing.builder import Builder, move_ops
from irstep.formats.mlir.parsing.pretty_locations import with_standard_locations
from irstep.formats.mlir.text.aliases import UNPRINTED, definitions, first_undefined
from irstep.formats.mlir.text.lexing import PART_MARKER, ParseError
from irstep.ir import Block, Format, Module, Operation, Problem
from irstep.textutil import line_spans

MODULE = "builtin.module"
UNREADABLE = "unreadable part"
"""The op that holds the text of a broken part, while the other parts are shown."""


def read_module(format: Format, text: str, file: str, first_line: int) -> Module:
    """Read a file. A part that is broken becomes one `UNREADABLE` op and a problem; if all are, the error is raised."""
    if "\0" in text:
        raise InputError(file, first_line + text.count("\n", 0, text.index("\0")), "the text holds a NUL character")
    module, text = Module(format, file), with_standard_locations(text)
    starts = [0, *_marker_lines(text)]
    line = first_line
    for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
        _read_part(module, text, start, end, line)
        line += text.count("\n", start, end) if end < len(text) else 0
    module.problems.sort(key=lambda problem: problem.line)
    if all(part.name == UNREADABLE for part in module.body):
        module.require_whole()
    return module


def _marker_lines(text: str) -> list[int]:
    """Where each `// -----` line starts."""
    found = (marker.start() for span in line_spans(text) for marker in PART_MARKER.finditer(text, *span))
    markers = ((text.rfind("\n", 0, marker) + 1, marker) for marker in found)
    return [line for line, marker in markers if line and not text[line:marker].strip()]


def _read_part(module: Module, text: str, start: int, end: int, line: int) -> None:
    body = module.body
    previous, nodes, problems = body.last, len(module.nodes), len(module.problems)
    builder = Builder(module, line)
    try:
        builder.read(text, start, end)
    except ParseError as fault:
        while body.last is not None and body.last is not previous:
            body.unlink(body.last)
        module.discard_nodes(nodes)
        del module.problems[problems:]
        broken = Operation(module, UNREADABLE, [], (), text[start:end], line)
        body.append(broken)
        at = builder.line if fault.position is None else line + text.count("\n", start, fault.position)
        module.problems.append(Problem(at, fault.cause, op=broken.id))
        return
    part = previous.next if previous else body.first
    if part is None or part is not body.last or part.name != MODULE or not part.regions:
        part = _wrap(module, part, line)
    builder.mark_snippet(part)
    _attach_outer_text(part, builder.around, previous, is_last=end == len(text))
    if undefined := first_undefined(text, start, end, builder.aliases):
        at = line + text.count("\n", start, undefined.start())
        module.problems.append(Problem(at, f"the alias {undefined[0]} is not defined", "warning"))


def _wrap(module: Module, first: Operation | None, line: int) -> Operation:
    """Put the ops from `first` on into an implicit module."""
    wrapper = Operation(module, MODULE, [], (), "", line)
    move_ops(first, wrapper.add_region().add_block(Block(module, line=line)))
    module.body.append(wrapper)
    return wrapper


def _attach_outer_text(
    part: Operation, around: list[tuple[Operation | None, str]], previous: Operation | None, is_last: bool
) -> None:
    """Give the text around the top-level ops to the nodes that will print it."""
    root = part.module.root
    for after, text in around:
        if after is previous:
            holder = part if previous else root
            holder.text = text + holder.text
        elif after is not None and after is not part and after.next is not None:
            after.next.text = text + after.next.text
            if definitions(text):
                block = part.regions[0].blocks[0]
                block.text = (block.text or UNPRINTED) + text
        else:
            (root if is_last else part).regions[-1].text += text
