"""What the compiler itself says went wrong, and the passes that it left no dump of."""

from collections.abc import Iterator
from typing import NamedTuple

from irstep.ir import Module, Operation
from irstep.trace import Finding, PassRecord, Trace


class CompilerFailure(NamedTuple):
    """A failure that the compiler reported, with the name of its pass if that is known."""

    finding: Finding
    """Its step is the last that the compiler reached."""
    pass_name: str = ""


def compiler_failures(trace: Trace, module: Module) -> Iterator[CompilerFailure]:
    """The failures that the compiler reported. The module may be at any step."""
    if diagnostic := next((problem for problem in module.problems if problem.severity == "diagnostic"), None):
        yield CompilerFailure(Finding(0, "compiler", f"the compiler failed: {diagnostic.message}", diagnostic.line))
    for record in trace.passes:
        if record.start.origin == "irstep" or record.end is None:
            continue
        step = record.steps.stop - 1
        if cause := record.end.diagnostic.strip().partition("\n")[0]:
            yield CompilerFailure(Finding(step, "compiler", f"the compiler failed: {cause}"), record.name)
        elif record.changed is None and not record.start.snapshot:
            missing = "not checked: the IR after this pass is missing"
            yield CompilerFailure(Finding(step, "not checked", missing, checked=False), record.name)


def ops_at_fault(record: PassRecord, module: Module) -> list[Operation]:
    """The ops that fit the message of a failed pass. The module must be at the end of that pass."""
    ops = list(module.ops())
    targets = [op for op in ops if op.regions and op.label == record.start.target]
    inside = [op for target in targets for op in target.walk()]
    find, message = module.format.diagnostics.ops_named_in, record.end.diagnostic.strip() if record.end else ""
    return find(message, inside) or find(message, ops)
