"""Keeps names unique while a module has ops of two dumps, which both number their values from zero."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from irstep.compare.match.pairing import Pairing
from irstep.ir import Block, Operation, Region, Rewriter, Value

_Named: TypeAlias = Value | Block


class IntermediateNames:
    """Chooses the names of values in the steps between two dumps.

    A new node has its name from the later dump. The node that had that name then takes its own from that dump.

    If that node is still to be erased, it has none there. It gets the format's spare spelling of its old name, which
    shows in the IR's text but not in labels.
    """

    def __init__(self, pairing: Pairing, rewriter: Rewriter) -> None:
        self._new_of, self._are_free = pairing.new_of, pairing.new.has_free_names
        self._rewriter = rewriter
        self._format = rewriter.module.format
        self._indexed: set[Region] = set()
        self._defined_in: dict[tuple[Region, str], list[_Named]] = defaultdict(list)
        self._defined_below: dict[tuple[Region, str], list[_Named]] = defaultdict(list)
        """Both may list nodes that have since been renamed, moved or erased."""
        self._scopes: dict[Region, list[Region]] = {}

    def take_later_names(self, ops: Iterable[Operation]) -> None:
        """Give what these ops define the names of the later dump, and rename whatever is in their way."""
        if not self._format.has_values:
            return
        self._scopes.clear()  # ops may have moved since the last step
        renamed: dict[_Named, str] = {}
        pending = [node for op in ops if op.alive for node in _named_by(op)]
        if self._are_free:
            renamed, pending = {node: self._new_of.get(node, node).name for node in reversed(pending)}, []
        while pending:
            node = pending.pop()
            if node in renamed or not (scopes := self._scopes_of(node)):
                continue
            self._index(scopes[-1])
            later = self._new_of.get(node)
            name = renamed[node] = later.name if later else self._format.text_constraints.spare_name(node.name)
            for holder in self._holders(node, name, scopes):
                owner = holder.owner if isinstance(holder, Value) else None
                pending += owner.results if isinstance(owner, Operation) else [holder]  # results are named together
            self._register(node, name, scopes)
        self._rewriter.set_field("name", renamed.items())

    def _holders(self, node: _Named, name: str, scopes: Sequence[Region]) -> Iterator[_Named]:
        """The nodes that still have this name from the earlier dump, in a scope that overlaps the node's."""
        stem = _stem(name)
        found = list(self._defined_in.get((scopes[0], stem), ()))
        if isinstance(node, Value):  # a block's name counts only in its own region
            found += [holder for region in scopes[1:] for holder in self._defined_in.get((region, stem), ())]
            found += self._defined_below.get((scopes[0], stem), ())
        for holder in found if name else ():
            later = self._new_of.get(holder)
            if _stem(holder.name) == stem and not (later and later.name == holder.name):
                theirs = self._scopes_of(holder)
                if theirs and (theirs[0] in scopes or scopes[0] in theirs):
                    yield holder

    def _index(self, body: Region) -> None:
        """List the names in a function's body, or outside all functions, when a step first touches it."""
        if body in self._indexed:
            return
        self._indexed.add(body)
        regions = [body]
        for region in regions:
            scopes = self._scopes_around(region)
            for block in region.blocks:
                for node in _named_in(block) + [value for op in block for value in op.results]:
                    self._register(node, node.name, scopes)
                regions += [inner for op in block if op.regions and not op.meaning.function for inner in op.regions]

    def _register(self, node: _Named, name: str, scopes: Sequence[Region]) -> None:
        stem = _stem(name)
        self._defined_in[scopes[0], stem].append(node)
        for region in scopes[1:]:
            self._defined_below[region, stem].append(node)

    def _scopes_of(self, node: _Named) -> Sequence[Region]:
        """The region that defines the node, then those around it up to its function's body. Empty if it is erased."""
        home = node if isinstance(node, Block) else node.owner
        if isinstance(home, Operation):
            home = home.block if home.alive and node in home.results else None
        elif home is not None and not (home.parent and home.parent.alive and (home is node or node in home.arguments)):
            home = None
        return self._scopes_around(home.region) if home and home.region else ()

    def _scopes_around(self, region: Region) -> list[Region]:
        if region not in self._scopes:
            scopes = self._scopes[region] = [region]
            while (op := scopes[-1].owner) and op.block and op.block.region and not op.meaning.function:
                scopes.append(op.block.region)
        return self._scopes[region]


def _named_by(op: Operation) -> list[_Named]:
    inner = [node for block in op.blocks for node in _named_in(block)] if op.regions else ()
    return [*op.results, *inner]


def _named_in(block: Block) -> list[_Named]:
    return [block, *block.arguments]


def _stem(name: str) -> str:
    """The name that several results share, as `%3#0` and `%3#1` do."""
    return name.partition("#")[0]
