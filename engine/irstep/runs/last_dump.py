"""Turns the module that was read from one dump into that of the next, by reading only the lines that have changed."""

from collections.abc import Iterable
from itertools import chain, takewhile

from irstep.compare.indexed_ir import IndexedIR, Revision
from irstep.errors import InputError
from irstep.ir import Block, Kind, Node, Operation, Region, Value
from irstep.ir.matching import OpLines
from irstep.ir.snippets import GAP
from irstep.runs.changed_lines import ChangedLines, differing_in_more_than_names, differing_lines

_FEWEST_OPS = 256
"""A smaller dump is read whole as quickly."""
_FEW_LINES = 32
"""So many lines are read more quickly than a renumbering is worked out."""
_LONGEST_MEAN_LINE = 2_000


def is_mostly_weights(text: str, ir: IndexedIR) -> bool:
    """Whether a dump's lines are so long that searching its text would take longer than comparing its ops."""
    return len(text) >= _LONGEST_MEAN_LINE * len(ir.ops)


class _NeedsWholeDumpError(Exception):
    """The change is not one of single-line ops in one block, or the new lines have a fault to report."""


def _require(holds: object) -> None:
    if not holds:
        raise _NeedsWholeDumpError


class LastDump:
    """A dump's own module, kept so that the next dump of the run need not be read whole.

    After `revise` it is what the format's reader makes of the new text, node for node.
    """

    def __init__(self, dump: IndexedIR, text: str, first_line: int, syntax: OpLines) -> None:
        self._dump, self._first_line, self._syntax = dump, first_line, syntax
        self._lines = text.splitlines(keepends=True)

    @classmethod
    def keep(cls, dump: IndexedIR, text: str, first_line: int) -> "LastDump | None":
        """Keep a dump for the next one.

        None if it is small, incomplete or faulty, or if its format has no `op_lines`.
        """
        module, syntax = dump.module, dump.module.format.matching.op_lines
        if syntax is None or len(dump.ops) < _FEWEST_OPS or module.problems or module.incomplete_blocks:
            return None
        return None if is_mostly_weights(text, dump) else cls(dump, text, first_line, syntax)

    def revise(self, text: str, first_line: int, earlier: IndexedIR) -> IndexedIR | None:
        """The next dump, to compare with `earlier`, which equals the last. After None, this object is of no use."""
        lines = text.splitlines(keepends=True)
        try:
            _require(len(lines) == text.count("\n") and text.endswith("\n"))  # no other character ends a line
            self._dump = self._revised(lines, first_line, earlier)
        except (_NeedsWholeDumpError, InputError):
            return None
        self._lines, self._first_line = lines, first_line
        return self._dump

    def _revised(self, lines: list[str], first_line: int, earlier: IndexedIR) -> IndexedIR:
        old = self._dump
        change, renamed_lines = self._find_change(lines)
        change, removed = self._ops_on(change)
        added = self._read(lines[change.start : change.new_stop], removed)
        head = old.position[removed[0]]
        before, after = old.ops[:head], old.ops[head + len(removed) :]
        if change.renames:
            self._rename([op for op in before if op.line in renamed_lines], change.renames, lines, 0)
            shift = change.new_stop - change.old_stop
            self._rename([op for op in after if op.line in renamed_lines], change.renames, lines, shift)
        users = _replace_ops(removed, added, change.renames)
        _require(not (self._syntax.has_untyped_regions and any(map(_uses_region_result, removed + added))))
        self._move_lines(chain(before, after), change, first_line)
        for line, op in enumerate(added, first_line + change.start):
            op.line = line
        new = IndexedIR(old.module, ops=[*before, *added, *after])
        new.signatures, new.names = old.signatures, old.names
        for op in removed:
            new.signatures.pop(op, None)
            new.names.pop(op, None)
        new.revision = Revision(earlier, head, len(after), users)
        return new

    def _find_change(self, lines: list[str]) -> tuple[ChangedLines, range]:
        """The changed lines, and the old line numbers of the functions in which values have other names."""
        change, split_names = differing_lines(self._lines, lines), self._syntax.split_names
        if split_names is None or change.old_stop - change.start <= _FEW_LINES:
            return change, range(0)
        module, first, size = self._dump.module, self._first_line, len(self._lines)
        functions = module.functions()
        starts = [] if module.root in functions else [function.line - first for function in functions]
        start = max((at for at in starts if at <= change.start), default=0)
        stop = min((at for at in starts if at >= change.old_stop), default=size)
        within = ChangedLines(start, stop, stop + len(lines) - size, {})
        narrower = differing_in_more_than_names(self._lines, lines, within, split_names)
        return narrower or change, range(first + start, first + stop)

    def _ops_on(self, change: ChangedLines) -> tuple[ChangedLines, list[Operation]]:
        """The ops on the old lines. Where lines are only added, an op beside them counts as changed too."""
        choices = [change]
        if change.start == change.old_stop:
            wider = change._replace(old_stop=change.old_stop + 1, new_stop=change.new_stop + 1)
            choices = [wider, change._replace(start=max(change.start - 1, 0))]
        for choice in choices:
            texts, line = self._lines[choice.start : choice.old_stop], self._first_line + choice.start
            ops = [op for op in self._dump.ops if op.line == line][:1]
            while ops and len(ops) < len(texts) and (following := ops[-1].next):
                ops.append(following)
            if ops and [op.text for op in ops] == texts and all(map(self._stands_alone, ops)):
                return choice, ops
        raise _NeedsWholeDumpError

    def _stands_alone(self, op: Operation) -> bool:
        has_parts = op.regions or op.successors or op.name == GAP
        return not (has_parts or any(mark in op.text for mark in self._syntax.marks_of_context))

    def _read(self, lines: list[str], removed: list[Operation]) -> list[Operation]:
        """The ops of the new lines, read as a snippet that has only the ops around them."""
        module, last = self._dump.module, removed[-1]
        opening, closing = "", ""
        for inner in (last, *last.ancestors()):
            if inner.block and (region := inner.block.region) and (outer := region.owner):
                number = list(outer.regions).index(region)
                pieces: list[Operation | Region | Block] = [outer, *outer.regions[:number], inner.block]
                opening = "".join(map(module.format.fill, pieces)) + opening
                closing += "".join(map(module.format.fill, outer.regions[number:])) if outer.block else ""
        snippet = module.format.read(f"{opening}{GAP}\n{''.join(lines)}{GAP}\n{closing}", module.file)
        _require(all(problem.severity == "warning" for problem in snippet.problems))
        gaps = [op for op in snippet.ops() if op.name == GAP]
        _require(len(gaps) == 2 and gaps[0].block is gaps[1].block)
        added = [op for op in gaps[0].block or () if op.name != GAP and op.text]
        _require([op.text for op in added] == lines and all(map(self._stands_alone, added)))
        # The last op of a block decides whether an implicit one follows, and what that uses.
        _require(last.next.text if last.next else added and added[-1].name == last.name)
        return added

    def _rename(self, ops: list[Operation], renames: dict[str, str], lines: list[str], shift: int) -> None:
        """Give ops their new texts, and their values the new names. `shift` says how far their lines have moved."""
        old_lines, first, split_names = self._lines, self._first_line, self._syntax.split_names
        assert split_names is not None
        for op in ops:
            values, at = op.results, op.line - first
            if not op.regions and op.text == old_lines[at]:
                op.text = lines[at + shift]
            else:
                pieces: list[Operation | Region | Block] = [op, *op.regions, *op.blocks]
                for piece in pieces:
                    parts = split_names(piece.text) or [piece.text]
                    parts[1::2] = [renames.get(name, name) for name in parts[1::2]]
                    piece.text = "".join(parts)
                values = [*values, *(value for block in op.blocks for value in block.arguments)]
            for value in values:
                value.name = renames.get(value.name) or _renamed(value.name, renames)

    def _move_lines(self, ops: Iterable[Operation], change: ChangedLines, first_line: int) -> None:
        shift, stop = first_line - self._first_line, self._first_line + change.old_stop
        later_shift = shift + change.new_stop - change.old_stop
        for op in ops if shift or later_shift else ():
            if op.line:
                op.line += later_shift if op.line >= stop else shift
            if op.regions:
                for block in op.blocks:
                    if block.line:
                        block.line += later_shift if block.line >= stop else shift


def _uses_region_result(op: Operation) -> bool:
    return any(value.op and value.op.regions for value in op.operands)


def _renamed(name: str, renames: dict[str, str]) -> str:
    """The new name of a value. Several results may share one name, as `%3#0` and `%3#1` do."""
    stem, mark, number = name.partition("#")
    return renames.get(stem, stem) + mark + number


def _replace_ops(removed: list[Operation], added: list[Operation], renames: dict[str, str]) -> list[Operation]:
    """Put ops of another module in the place of consecutive ones, and link both ways by name.

    Returns the other ops that use the added ones.
    """
    module, block, following = removed[0].module, removed[0].block, removed[-1].next
    assert block is not None
    visible, later = _names_around(removed[0], following)
    for op in removed:
        block.unlink(op)
        op.drop_uses()
    for op in added:
        inputs = [visible.get(value.name) or visible.get(f"{value.name}#0") for value in op.inputs]
        found = list(filter(None, inputs))
        _require(len(found) == len(inputs))
        op.module, op.operands, op.links = module, found[: len(op.operands)], found[len(op.operands) :] or ()
        _require(tuple(value for value in found if value.kind is Kind.SYMBOL) == tuple(op.links))
        for value in op.results:
            _require(value.name not in visible and value.name not in later)
            visible[value.name], value.use_set = value, ()
        block.link(op, following)
        op.add_uses()
    results, users = {value.name: value for op in added for value in op.results}, []
    for value in (value for op in removed for value in op.results if value.use_set):
        successor = results.get(_renamed(value.name, renames))
        if successor is None or successor.type != value.type:  # a reader may take a loop's types from its operands
            raise _NeedsWholeDumpError
        for user, index in list(value.use_set):
            user.set_input(index, successor)
            users.append(user)
    _put_in_text_order(removed, added)
    module.analyses, module.listeners = {}, dict.fromkeys(module.listeners, ())
    return users


def _names_around(first: Operation, following: Operation | None) -> tuple[dict[str, Value], set[str]]:
    """The values that are in scope at an op, and the names that are defined in or by the ops from `following` on."""
    visible: dict[str, Value] = {}
    in_function = {first, *takewhile(lambda op: not op.meaning.function, first.ancestors())}
    for inner in reversed([first, *first.ancestors()]):
        for block in inner.block.region.blocks if inner.block and inner.block.region else ():
            ops = list(block)
            ops = ops[: ops.index(inner)] if block is inner.block else ops
            values = block.arguments + [value for op in ops for value in op.results]
            is_inside = inner in in_function
            visible |= {value.name: value for value in values if is_inside or value.kind is Kind.SYMBOL}
    ops = list(first.block or ())
    ops = ops[ops.index(following) :] if following else []
    nested = [inner for op in ops if op.regions for inner in op.walk()]
    arguments = {value.name for op in nested for block in op.blocks for value in block.arguments}
    return visible, arguments | {value.name for op in chain(ops, nested) for value in op.results}


def _put_in_text_order(removed: list[Operation], added: list[Operation]) -> None:
    """Order ids and uses as a reader does, since they decide between equally good matches."""
    nodes, gone = removed[0].module.nodes, [node.id for op in removed for node in _nodes_of(op)]
    start, stop = min(gone), max(gone) + 1
    nodes[start:stop] = [node for op in added for node in _nodes_of(op)]
    for id, node in enumerate(nodes[start:], start):
        node.id = id
    for value in {value for op in added for value in (*op.inputs, *op.results)}:
        value.use_set = sorted(value.use_set, key=lambda use: (use[0].id, use[1] < 0, abs(use[1])))


def _nodes_of(op: Operation) -> tuple[Node, ...]:
    return *op.results, op
