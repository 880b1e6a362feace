"""What a check finds, before it is pinned on a step."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

from irstep.ir import Operation, Value
from irstep.trace import Finding
from irstep.trace.templates import fill_sentence


@dataclass(frozen=True)
class Fault:
    kind: str
    sentence: str
    """Names roles in braces, since a real run renames nodes from step to step."""
    roles: Mapping[str, Operation | Value]
    """The nodes at fault, the most telling first."""
    present: Callable[[], bool] = lambda: True
    """Whether the module has this fault as it stands now."""
    path: Sequence[Operation] = ()
    lost_path: Callable[[], Sequence[Operation]] | None = None
    """Gives the witness, on the module as it was before the step."""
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
