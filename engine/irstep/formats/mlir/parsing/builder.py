"""Builds the ops of one part of a file from its pieces."""

from collections.abc import Hashable

from msgspec import Struct

from irstep.formats.mlir.parsing.implicit_ops import (
    ARGUMENT,
    add_reducer,
    add_terminator,
    applied_operator,
    set_results,
    yield_masked,
)
from irstep.formats.mlir.parsing.name_slots import DEFINES, PieceSyntax, split_at_names
from irstep.formats.mlir.parsing.op_bounds import BARE_OPERATORS, may_hold_bare_ops
from irstep.formats.mlir.parsing.pieces import CUT_OFF, Piece, cut_pieces, is_indented
from irstep.formats.mlir.parsing.scopes import Scopes
from irstep.formats.mlir.text.aliases import Aliases
from irstep.formats.mlir.text.lexing import SLOT, ParseError
from irstep.formats.mlir.text.op_summary import joined_code, summarize
from irstep.formats.scanning import Regex
from irstep.ir import Block, Kind, Module, Operation, Region, Value
from irstep.ir.snippets import GAP

# In these dialects the syntax alone shows every argument that a header defines, and no op but func's drops its dialect.
_KNOWN_DIALECTS = (
    "builtin.",
    "func.",
    "scf.",
    "affine.",
    "linalg.",
    "tensor.",
    "memref.",
    "vector.",
    "stablehlo.",
    "mhlo.",
)
_COUNTED_LOOPS = ("scf.for", "scf.parallel", "affine.for", "affine.parallel")
_INSIDE_A_REGION = (Piece.LABEL, Piece.BETWEEN, Piece.CLOSE)
_UNNAMED = DEFINES + SLOT

_ELIDED_ARGUMENTS = Regex(r"[(,]\s*(?:\.\.\.|…)\s*[,)]")
_CLEAR_USE = Regex(
    r"(?:=|\bto|\bstep|\bin)\s*\(?[\0, ]*\0(?!\s*:)|\0(?=\s*(?:as\b|->))|^(?:[\w\s,]*\w \0(?!\s*(?:[:=]|in\b)))+|^\0 \{"
)
"""The places in an unknown op's header where a name is an operand, even if it is not defined yet."""


class _OpenOp(Struct):
    """An op whose regions are being read."""

    op: Operation
    parts: list[str]
    syntaxes: list[PieceSyntax]
    outer: Block


class Builder:
    """Appends the part's top-level ops to the module's body."""

    def __init__(self, module: Module, line: int) -> None:
        self.line = line
        """Where the piece being read starts."""
        self.around: list[tuple[Operation | None, str]] = []
        """Each stretch of comments and aliases at the top level, with the op before it."""
        self._module = module
        self._scopes = Scopes(module)
        self._frames: list[_OpenOp] = []
        self._block: Block | None = module.body
        self.aliases = Aliases()
        self._plain: dict[Hashable, tuple[str, bool, str | None]] = {}
        """For one-line ops with at most one result: the operator, whether there is a result, and its type.

        Such an op gets its id after its result from the second time on, and any other op before. Traces rely on that.
        """
        self._before = module.body.last
        """The last op of the earlier parts."""
        self._incomplete: list[Block] = []
        self._before_dialects = False

    def read(self, text: str, start: int, end: int) -> None:
        module, scopes, plain = self._module, self._scopes, self._plain
        visible, block = scopes.visible, module.body
        take = {
            Piece.OP: self._add_op,
            Piece.OPEN: self._open_op,
            Piece.LABEL: self._start_block,
            Piece.BETWEEN: self._close_region,
            Piece.CLOSE: self._close_region,
            Piece.AROUND: self._add_outer_text,
        }
        for kind, piece, parts, syntax in cut_pieces(text, start, end):
            known = plain.get(syntax.key)
            if known is not None and block is self._block:
                operator, has_result, type = known
                operands = []
                for index in syntax.uses:
                    value = visible.get(parts[index])
                    if value is None:
                        break
                    operands.append(value)
                else:
                    if not has_result:
                        block.append(Operation(module, operator, operands, (), piece, self.line))
                        self.line += 1
                        continue
                    if (name := parts[1]) not in visible:
                        value = visible[name] = Value(module, name, type)
                        op = Operation(module, operator, operands, (value,), piece, self.line)
                        op.parsed, op.parsed_text = syntax, piece
                        block.append(op)
                        self.line += 1
                        continue
            if _UNNAMED in syntax.code:
                raise ParseError("a % is not followed by a name")
            if not self._frames and kind in _INSIDE_A_REGION:
                self._open_outer_region(syntax)
            take[kind](piece, parts, syntax)
            self.line += piece.count("\n")
            visible, block = scopes.visible, self._block or block
        if self._frames and is_indented(self._frames[0].op.text):
            scopes.has_gaps = True  # the lines that close it are left out
        is_cut_off = bool(self._frames) and not scopes.has_gaps
        while self._frames:
            self._close_at_end()
        scopes.finish()
        if is_cut_off and not scopes.is_snippet:
            raise ParseError(CUT_OFF, end - 1)

    def mark_snippet(self, part: Operation) -> None:
        """If the part is a snippet, record that in the module. `part` is the module op around its ops."""
        scopes = self._scopes
        if scopes.is_snippet or scopes.has_gaps:
            for block in (*self._incomplete, *part.blocks):
                scopes.snippet.incomplete(block)
            scopes.snippet.finish(part.line)

    def _add_outer_text(self, piece: str, parts: list[str], syntax: PieceSyntax) -> None:
        self.around.append((self._module.body.last, piece))
        self.aliases.add(piece)

    def _add_op(self, piece: str, parts: list[str], syntax: PieceSyntax) -> None:
        op = self._start_op(piece, parts, syntax)
        if (
            self._finish_op(op, parts, syntax, syntax.code)
            and not (syntax.successors or syntax.lines_before)
            and (syntax.groups == (1,) or not op.results)
            and piece.find("\n") == len(piece) - 1
            and "." in syntax.operator
            and syntax.operator != GAP
        ):
            self._plain[syntax.key] = op.name, bool(op.results), op.results[0].type if op.results else None

    def _open_op(self, piece: str, parts: list[str], syntax: PieceSyntax) -> None:
        if not syntax.generic:
            piece, parts, syntax = self._mark_arguments(piece, parts, syntax)
        op = self._start_op(piece, parts, syntax)
        assert op.block is not None
        self._frames.append(_OpenOp(op, parts, [syntax], op.block))
        self._open_region(parts, syntax)

    def _start_op(self, piece: str, parts: list[str], syntax: PieceSyntax) -> Operation:
        scopes, operator = self._scopes, syntax.operator
        block, line = self._block or self._add_block(), self.line + syntax.lines_before
        if operator == GAP:
            op, scopes.has_gaps = scopes.snippet.gap(piece, line), True
            self._incomplete.append(block)
        else:
            name = operator if syntax.generic or "." in operator else self._operator(syntax)
            op = Operation(self._module, name, [], (), piece, line)
            op.parsed, op.parsed_text = syntax, piece
            scopes.add_operands(op, parts, syntax.uses)
        block.append(op)
        if syntax.successors:
            scopes.note_branches(op, syntax.successors)
        return op

    def _finish_op(self, op: Operation, parts: list[str], syntax: PieceSyntax, code: str) -> bool:
        """Add the results, symbols and implicit ops. Returns whether the op has no symbol and no region."""
        module, scopes = self._module, self._scopes
        try:
            summary = summarize(op.name, syntax.generic, code, sum(syntax.groups))
        except ParseError:
            self.line = op.line
            raise
        types, symbol, is_function, references = summary
        if is_function:
            set_results(op, [Value(module, symbol, None, Kind.SYMBOL)])
            if not op.regions:
                op.add_region()
            elif op.name == "func.func" and _ELIDED_ARGUMENTS.search(syntax.code):
                scopes.has_gaps = True
        elif len(types) == 1 and syntax.groups == (1,):
            result = Value(module, parts[1], self._type(types[0]))
            op.results, result.owner = (result,), op
            scopes.define(result, op.line)
        elif types:
            names = result_names(parts, syntax) or [""] * len(types)
            set_results(op, [Value(module, name, self._type(type)) for name, type in zip(names, types, strict=True)])
            for result in op.results if syntax.groups else ():
                scopes.define(result, op.line)
        if symbol or references:
            scopes.note_symbols(op, summary)
            return False
        if op.name.endswith("hlo.reduce") and not op.regions and (applied := applied_operator(code)):
            add_reducer(op, applied)
        elif op.name == "vector.mask" and op.blocks:
            yield_masked(op)
        return not op.regions

    def _operator(self, syntax: PieceSyntax) -> str:
        """The full name of an op that leaves out the dialect of the op around it."""
        written = syntax.operator
        outer = self._frames[-1].op.name if self._frames else GAP
        full = BARE_OPERATORS.get(written)
        if outer != GAP and may_hold_bare_ops(outer) and not (full and full.startswith("builtin.")):
            return f"{outer.partition('.')[0]}.{written}" if "." in outer else written
        self._before_dialects |= written == "func"
        has_operands = SLOT in syntax.code or syntax.code.lstrip().startswith(('"', "<")) or written == "yield"
        if full is None and not self._before_dialects and has_operands and self._is_in_slice():
            return written  # its dialect is that of an op outside the snippet, or it is from before dialects
        if full is None and not (self._before_dialects and self._frames):
            self.line += syntax.lines_before
            raise ParseError(f"expected an op, but found {written[:40]!r}")
        return full or f"std.{written}"

    def _is_in_slice(self) -> bool:
        """Whether the next op has no function or module around it or before it."""
        around = [frame.op for frame in self._frames] or filter(None, [self._module.body.last])
        return not any(op.name.endswith(("module", "func")) for op in around)

    def _mark_arguments(self, piece: str, parts: list[str], syntax: PieceSyntax) -> tuple[str, list[str], PieceSyntax]:
        """The piece with its block arguments marked. In an unknown op's header, those are the names not in scope."""
        operator = syntax.operator or self._frames[-1].op.name
        if syntax.generic or operator.startswith(_KNOWN_DIALECTS):
            return piece, parts, syntax
        scopes = self._scopes
        new = {parts[index]: index for index in reversed(syntax.uses) if scopes.find(parts[index]) is scopes.forward}
        for use in _CLEAR_USE.finditer(syntax.code) if new else ():
            names = parts[2 * len(syntax.groups) + 1 :: 2]
            for name in names[syntax.code.count(SLOT, 0, use.start()) : syntax.code.count(SLOT, 0, use.end())]:
                new.pop(name, None)
        if not new:
            return piece, parts, syntax
        marked = parts.copy()
        for index in new.values():
            marked[index] = DEFINES + parts[index]
        piece = "".join(marked)
        return piece, *split_at_names(piece)

    def _open_region(self, parts: list[str], syntax: PieceSyntax) -> None:
        frame = self._frames[-1]
        op, first = frame.op, frame.syntaxes[0]
        self._scopes.enter(op.add_region(), isolated=not first.generic and first.defines_function)
        self._block = None
        if first.generic:
            return
        if op.name.endswith("hlo.while"):
            parts, syntax = frame.parts, first
        block = self._add_block()
        for index, type in zip(syntax.arguments, syntax.argument_types, strict=True):
            self._add_argument(block, parts[index], type or self._header_type(op, parts, index))

    def _header_type(self, op: Operation, parts: list[str], index: int) -> str | None:
        """The type of a loop's counter, or of an argument written `%argument = %initial`."""
        if parts[index + 1].strip() == "=" and index + 2 < len(parts):
            return self._scopes.find(parts[index + 2]).type
        return "index" if op.name.startswith(_COUNTED_LOOPS) else None

    def _close_region(self, piece: str, parts: list[str], syntax: PieceSyntax) -> None:
        frame, scopes = self._frames[-1], self._scopes
        op, first = frame.op, frame.syntaxes[0]
        if self._block is not None and not first.generic:
            add_terminator(self._block, op)
        scopes.leave()
        if syntax.uses:
            if syntax.opens_region:
                piece, parts, syntax = self._mark_arguments(piece, parts, syntax)
            scopes.add_operands(op, parts, syntax.uses)
            op.add_uses()
        if syntax.successors:
            scopes.note_branches(op, syntax.successors)
        op.regions[-1].text = piece
        frame.syntaxes.append(syntax)
        if syntax.opens_region:
            self._open_region(parts, syntax)
        else:
            self._block = self._frames.pop().outer
            self._finish_op(op, frame.parts, first, joined_code(frame.syntaxes))

    def _open_outer_region(self, syntax: PieceSyntax) -> None:
        """Put the ops so far into a gap op, when a `}` or a label shows that they are in a region."""
        module, body = self._module, self._module.body
        first, last = self._before.next if self._before else body.first, body.last
        is_whole = last is None or first is None or last.name.endswith("module")
        if last is not None and last.meaning.function and not is_indented(last.text):
            is_whole = True
        if is_whole and not (syntax.label and first is None):
            self.line += syntax.lines_before
            raise ParseError(f"expected an op, but found {syntax.label or '}'!r}")
        outer = Operation(module, GAP, [], (), "", first.line if first else self.line)
        self._frames.append(_OpenOp(outer, [], [PieceSyntax("")], body))
        self._scopes.enter_late(outer.add_region())
        self._scopes.has_gaps = True
        self._incomplete.append(self._add_block())
        move_ops(first, self._incomplete[-1])
        body.append(outer)

    def _close_at_end(self) -> None:
        """Close a region in which the snippet stops."""
        self._incomplete.append(self._block or self._add_block())
        self._scopes.leave()
        frame = self._frames.pop()
        self._block, first = frame.outer, frame.syntaxes[0]
        self._finish_op(frame.op, frame.parts, first, joined_code(frame.syntaxes))

    def _start_block(self, piece: str, parts: list[str], syntax: PieceSyntax) -> None:
        block = self._block
        if block is None or block.text or block.first is not None:
            block = self._add_block()
        block.name, block.text, block.line = syntax.label, piece, self.line + syntax.lines_before
        from_header = len(block.arguments)
        for number, index in enumerate(syntax.arguments):
            type = syntax.argument_types[number]
            if type is None:
                raise ParseError(f"the argument {parts[index]} has no type")
            if number >= from_header:
                self._add_argument(block, parts[index], type)
            elif block.arguments[number].name != parts[index]:
                raise ParseError(f"the op above calls this argument {block.arguments[number].name}")

    def _add_block(self) -> Block:
        region: Region = self._frames[-1].op.regions[-1]
        self._block = region.add_block(Block(self._module, line=self.line))
        return self._block

    def _add_argument(self, block: Block, name: str, type: str | None) -> None:
        argument = Value(self._module, name, self._type(type), ARGUMENT)
        self._scopes.define(block.add_argument(argument), block.line)

    def _type(self, written: str | None) -> str | None:
        return self.aliases.expand(written) if written and ("#" in written or "!" in written) else written


def move_ops(first: Operation | None, block: Block) -> None:
    """Move an op and all that follow it to the end of another block."""
    while (op := first) is not None and op.block is not None:
        first = op.next
        op.block.unlink(op)
        block.link(op, None)


def result_names(parts: list[str], syntax: PieceSyntax) -> list[str]:
    """The name of each result: `%0`, or `%0#0` and `%0#1` where the text has `%0:2`."""
    groups = zip(parts[1::2], syntax.groups, strict=False)
    return [name if size == 1 else f"{name}#{number}" for name, size in groups for number in range(size)]
