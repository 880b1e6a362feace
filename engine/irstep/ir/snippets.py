"""Snippets: texts that hold only part of a program, such as a few ops or a function with lines left out."""

from __future__ import annotations

from irstep.ir.module import Module, Problem
from irstep.ir.nodes import Block, Kind, Operation, Value
from irstep.textutil import first_few, shortened

GAP = "..."
"""The name of the op that holds a line like `...`. Its meaning is unknown, and the compiler would not count it."""

_WARNING_START = "this is a snippet: "
_LISTED = 4
_LONGEST_NAME = 40


class SnippetBuilder:
    """Records, for a reader, what a snippet lacks."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._external: dict[str, Value] = {}

    def external(self, name: str, type: str | None = None) -> Value:
        """The value or callee of that name, which the snippet uses but does not define."""
        self._module.has_gaps |= name == GAP  # written in place of operands
        value = self._external.get(name)
        if value is None:
            value = self._external[name] = Value(self._module, name, None, Kind.EXTERNAL)
        value.type = value.type or type
        return value

    def incomplete(self, block: Block) -> None:
        """Mark a block that has more ops than the text shows. Those may also use the values of the blocks around it."""
        marked = self._module.incomplete_blocks
        marked.add(self._module.body.id)
        inner: Block | None = block
        while inner is not None and inner.id not in marked:
            marked.add(inner.id)
            inner = inner.parent.block if inner.parent else None

    def left_out(self, block: Block) -> None:
        """Mark a block that has a line like `...`, for a reader that keeps that line in the text of another node."""
        self._module.has_gaps = True
        self.incomplete(block)

    def gap(self, text: str, line: int) -> Operation:
        """A new op for lines that were left out. The reader appends it, and marks its block `incomplete`."""
        self._module.has_gaps = True
        return Operation(self._module, GAP, [], (), text, line)

    def finish(self, line: int) -> None:
        """Add the one warning that tells the user that this is a snippet, if it is one."""
        if self._external:
            self.incomplete(self._module.body)
        if not is_snippet(self._module):
            return
        facts = ["some lines are left out"] * self._module.has_gaps
        if self._external:
            names = [shortened(name, _LONGEST_NAME) for name in self._external]
            verbs = "come from outside it and are shown as inputs", "comes from outside it and is shown as an input"
            facts.append(f"{first_few(names, _LISTED)} {verbs[len(names) == 1]}")
        message = f"{_WARNING_START}{'; '.join(facts) or 'the rest of the program is not in the text'}"
        self._module.problems.append(Problem(line, message, "warning"))


def is_snippet(module: Module) -> bool:
    """Whether the text holds only part of a program."""
    return bool(module.incomplete_blocks)


def lacks_ops(module: Module) -> bool:
    """Whether a snippet is more than a choice of whole functions: it has gaps, loose ops or a cut body."""
    return module.has_gaps or len(module.incomplete_blocks) > 1


def is_incomplete(op: Operation) -> bool:
    """Whether the snippet leaves out some of the ops inside this one, which may do anything."""
    return any(block.id in op.module.incomplete_blocks for block in op.blocks)


def snippet_warning(module: Module) -> Problem | None:
    """The warning that says what a snippet lacks."""
    problems = reversed(module.problems) if is_snippet(module) else ()
    return next((problem for problem in problems if problem.message.startswith(_WARNING_START)), None)


def may_be_used_outside(value: Value) -> bool:
    """Whether ops that the snippet leaves out may use this result, so that a pass must keep it."""
    op = value.owner
    return isinstance(op, Operation) and op.block is not None and op.block.id in op.module.incomplete_blocks
