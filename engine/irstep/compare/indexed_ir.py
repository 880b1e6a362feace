"""One side of a comparison: a module's ops in order, with the facts that matching asks for repeatedly."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, count, filterfalse
from typing import Any, Generic, NamedTuple, TypeVar

from irstep.ir import Kind, Module, Node, Operation, Value

_Fact = TypeVar("_Fact")
_ADDRESS = re.compile(r"\b0x[0-9a-f]{10,16}\b|(?<=::)\d{9,}")


class OpCache(dict[Operation, _Fact], Generic[_Fact]):
    """A dict that computes an op's entry on first use."""

    def __init__(self, compute: Callable[[Operation], _Fact]) -> None:
        self._compute = compute

    def __missing__(self, op: Operation) -> _Fact:
        fact = self[op] = self._compute(op)
        return fact

    def fill(self, ops: Iterable[Operation]) -> None:
        """Compute the missing entries of many ops at once, which is quicker than one by one."""
        missing = list(filterfalse(self.__contains__, ops))
        self.update(zip(missing, map(self._compute, missing), strict=True))

    def follow(
        self,
        other: "OpCache[_Fact]",
        old_of: Mapping[Any, Any],
        changed: Iterable[Operation],
        gone: Iterable[Operation],
    ) -> None:
        """Drop the ops that are `gone`, and take the entries of another module's `changed` ops for their partners."""
        for op in gone:
            self.pop(op, None)
        for op in changed:
            if op in other:
                self[old_of[op]] = other[op]
            else:
                self.pop(old_of[op], None)


class Revision(NamedTuple):
    """How a dump relates to an earlier IR.

    Its first `head` and last `tail` ops have the same text, apart from names.
    """

    earlier: "IndexedIR"
    head: int
    tail: int
    users: Sequence[Operation]
    """Those of these ops that use a value of the ops between them."""


class IndexedIR:
    """The ops of a module, or of one function or inner module (`top`). The next edit makes it stale."""

    def __init__(
        self,
        module: Module,
        top: Operation | None = None,
        stand_ins: Mapping[Node, Node] = {},
        ops: list[Operation] | None = None,
    ) -> None:
        """`ops` spares the walk, if the caller has its result."""
        format = module.format
        self.module = module
        self.top = top or module.root
        self.stand_ins = stand_ins
        """For a function that was parsed alone: maps the other side's outer nodes to their placeholders here."""
        self.ops = ops or list(self.top.walk())
        self.position = dict(zip(self.ops, count()))
        self.signatures = OpCache(lambda op: hash((op.name, format.signature(op))))
        self.contents = _ContentHashes(self.signatures)
        """For an op with regions, a hash of the ops inside it that ignores their names and order."""
        self.names = OpCache(format.stable_name)
        self.names[module.root] = None
        self.revision: Revision | None = None
        self.has_free_names = False
        """Whether its new values and blocks have names that the IR before it does not use."""
        self.left_out: Mapping[Operation, Sequence[Operation]] = {}
        """The functions whose bodies are equal on both sides and so are not in `ops`, in one order on both sides.

        Each is mapped to the ops in the old body. The dump's own body is empty.
        """

    @property
    def size(self) -> int:
        """The number of ops, with those that are left out."""
        return len(self.ops) + sum(map(len, self.left_out.values()))

    def part(self, top: Operation, ops: list[Operation] | None = None) -> "IndexedIR":
        """A part of the same module as it is now, which shares the signatures and names with this one."""
        part = IndexedIR(self.module, top, ops=ops)
        part.signatures, part.names, part.contents = self.signatures, self.names, _ContentHashes(self.signatures)
        return part

    def without(self, bodies: Mapping[Operation, Sequence[Operation]]) -> "IndexedIR":
        """The same IR with the bodies of some functions left out."""
        inside = set(chain.from_iterable(bodies.values()))
        rest = self.part(self.top, list(filterfalse(inside.__contains__, self.ops)))
        rest.leave_out(bodies)
        return rest

    def leave_out(self, bodies: Mapping[Operation, Sequence[Operation]]) -> None:
        """Set `left_out`, for bodies that are not in `ops`."""
        self.left_out = bodies
        self.contents.update((function, hash(body[0])) for function, body in bodies.items())

    def with_callers(self, dump: "IndexedIR") -> "IndexedIR":
        """Add to both sides the outer ops that the dump has placeholders for, since their callees may change."""
        callers = {old: new for old, new in dump.stand_ins.items() if isinstance(old, Operation)}
        if not callers:
            return self
        wider = IndexedIR(self.module, self.top)
        wider.signatures = self.signatures
        for old, new in callers.items():
            assert isinstance(new, Operation)
            wider._include(old)
            if new not in dump.position:
                dump._include(new)
                dump.signatures[new] = wider.signatures[old]  # the placeholder lacks the aliases that its text uses
        return wider

    def _include(self, op: Operation) -> None:
        self.position[op] = len(self.ops)
        self.ops.append(op)
        self.names[op] = None

    @cached_property
    def with_unresolved_inputs(self) -> list[Operation]:
        """The ops that use a reference which fits several nodes, or none."""
        unresolved = Kind.UNRESOLVED
        ops = [op for op in self.ops for value in op.operands if value.kind is unresolved]
        ops += [op for op in self.ops if op.links for value in op.links if value.kind is unresolved]
        return sorted(ops, key=self.position.__getitem__)


def ownerless_key(value: Value) -> str | None:
    """What a value that no op or block defines is compared by; None for any other value.

    That is a literal's text, or the name of a value from outside a snippet. Unresolved references all count as equal.
    """
    if value.kind is Kind.LITERAL:
        name = value.name
        return _ADDRESS.sub("", name) if "0x" in name or "::" in name else name
    if value.kind is Kind.EXTERNAL:
        return value.name
    return "" if value.kind is Kind.UNRESOLVED else None


class _ContentHashes(dict[Operation, int]):
    def __init__(self, signatures: Mapping[Operation, int]) -> None:
        self._signatures = signatures

    def __missing__(self, container: Operation) -> int:
        containers = [container]
        for outer in containers:
            containers += [op for block in outer.blocks for op in block if op.regions and op not in self]
        for outer in reversed(containers):
            inside = (self[op] if op.regions else self._own_hash(op) for block in outer.blocks for op in block)
            self[outer] = self._own_hash(outer) + sum(inside)
        return self[container]

    def _own_hash(self, op: Operation) -> int:
        signatures = self._signatures
        sources = [signatures[value.op] if value.op else (value.index, ownerless_key(value)) for value in op.operands]
        return hash((signatures[op], *sources))
