"""The interface of a check, and the faults that a check reports."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from irstep.ir import Module, Operation, Value
from irstep.trace import Finding, Step
from irstep.trace.templates import fill_sentence

if TYPE_CHECKING:
    from irstep.analysis.checks.edit_batch import EditBatch


class Check:
    """Checks one module as its steps change it. A subclass overrides either method, or both."""

    def __init__(self, module: Module) -> None:
        self.module = module

    def check_input(self) -> Iterable[Fault]:
        """The faults of the module before its first step."""
        return ()

    def check_edits(self, batch: EditBatch, rewrite: Step | None) -> Iterable[Fault]:
        """The faults that a batch of edits has just caused.

        `rewrite` is the step if the batch is one rule's rewrite, and None if it is a whole pass of a real compiler.
        """
        return ()


@dataclass(frozen=True)
class Fault:
    """Something that a check found. It becomes a `Finding` once the step that caused it is known."""

    kind: str
    sentence: str
    """The message, with roles in braces in place of names, since a real run renames nodes from step to step."""
    roles: Mapping[str, Operation | Value]
    """The nodes at fault, the most relevant first."""
    present: Callable[[], bool] = lambda: True
    """Whether the module has this fault as it is now."""
    path: Sequence[Operation] = ()
    lost_path: Callable[[], Sequence[Operation]] | None = None
    """Returns the path that the step removed. It is called on the module as it was before the step."""
    line: int = 0
    checked: bool = True

    @property
    def identity(self) -> Hashable:
        return self.kind, self.sentence, *self.roles.values()

    def finding(self, step: int, lost_path: Sequence[Operation] = ()) -> Finding:
        message = fill_sentence(self.sentence, {role: [node] for role, node in self.roles.items()})
        owners = (node if isinstance(node, Operation) else node.op for node in self.roles.values())
        ops = [op for op in dict.fromkeys(owners) if op is not None]
        line = self.line or next((op.line for op in ops if op.line), 0)
        path = [op.id for op in self.path or lost_path]
        return Finding(step, self.kind, message, line, [op.id for op in ops], path, self.checked)


def not_checked(why: str, **roles: Operation | Value) -> Fault:
    return Fault("not checked", f"not checked: {why}", roles, checked=False)
