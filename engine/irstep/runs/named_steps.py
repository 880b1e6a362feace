"""Steps of a compiler's pass whose rules are known, as opposed to those that are observed between two dumps."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from irstep.compare.apply.naming import IntermediateNames
from irstep.compare.delta import Delta
from irstep.ir import Module, Rewriter, edits
from irstep.trace import Origin, Refusal, RuleInfo, Step


@dataclass(frozen=True)
class NamedSteps:
    """The first steps of a pass. They are not applied to the module, though the nodes that they make exist."""

    origin: Origin
    steps: Sequence[Step]
    rules: tuple[RuleInfo, ...]
    note: str
    """A sentence on how far the steps can be trusted."""
    rest: Delta | None
    """What differs from the next dump after the steps. It follows them as observed steps."""
    refusals: Sequence[Refusal] = ()
    """Their `step` counts from the start of the pass."""
    reported: int = 0
    """How many rewrites the compiler reported."""
    uncounted: Mapping[str, int] = field(default_factory=dict)
    """As in `PassEnd`."""

    def take(self, module: Module) -> Iterator[Step]:
        """Apply and yield each step. The ops that irstep's rules made get their names from the next dump."""
        rewriter = Rewriter(module)
        names = IntermediateNames(self.rest.pairing, rewriter) if self.rest and self.origin == "confirmed" else None
        for step in self.steps:
            edits.apply(module, step.edits)
            if names:
                names.take_later_names(map(module.op, step.change.created))
                step.edits += rewriter.commit()[0]
            if self.origin == "confirmed":
                step.origin = self.origin
            yield step
