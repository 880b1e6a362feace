"""The edits that change no structure, after which one module's text is the other's."""

from collections.abc import Iterator
from itertools import filterfalse
from typing import Any

from irstep.compare.apply.copier import Copier
from irstep.compare.apply.op_order import copy_order
from irstep.compare.match.pairing import Pairing
from irstep.ir import Analysis, Block, Module, Node, Notice, Operation, Region, Rewriter, Value


def sync_text(pairing: Pairing, rewriter: Rewriter, texts: dict[str, str]) -> None:
    """Give the old module the names, lines and texts of the new one. All their nodes must be paired.

    `texts` lets equal texts share one string.
    """
    copier, old_of = Copier(pairing, rewriter.module), pairing.old_of
    to_compare = pairing.to_compare
    for op in to_compare:
        old = old_of[op]
        if list(map(old_of.get, op.operands)) != old.operands:
            rewriter.set_list(old, "operands", copier.values(op.operands))
        if op.links:
            rewriter.set_list(old, "links", copier.values(op.links))
        if len(op.results) > 1:
            rewriter.set_list(old, "results", copier.values(op.results))
        for region in op.regions:
            rewriter.set_list(old_of[region], "blocks", copier.blocks(region.blocks))
    copy_order(pairing, rewriter)
    values = [(old, new) for new, old in old_of.items() if type(new) is Value]
    left_out = pairing.new.left_out
    blocks = [(old, new) for new, old in old_of.items() if type(new) is Block and new.parent not in left_out]
    ops = [(old_of[op], op) for op in pairing.new.ops]
    rewriter.set_field("name", [(old, new.name) for old, new in values + blocks if old.name != new.name])
    rewriter.set_field("type", [(old, new.type) for old, new in values if old.type != new.type])
    lines = [(old, new.line) for old, new in ops + blocks if old.line != new.line]
    rewriter.set_field("line", [*lines, *_lines_in_left_out_bodies(pairing)])
    regions = [(old_of[region], region) for op in to_compare for region in op.regions]
    if pairing.unchanged and pairing.same_text:
        ops = [(old_of[op], op) for op in filterfalse(pairing.same_text.__contains__, pairing.new.ops)]
    kept = _copy_texts([*ops, *blocks, *regions], rewriter, texts, _FittingTexts.of(rewriter.module).hashes)
    _copy_texts([pair for pair in kept if _depends_on_other_blocks(pair[0])], rewriter, texts, {})


def _lines_in_left_out_bodies(pairing: Pairing) -> Iterator[tuple[Operation | Block, int]]:
    """The new lines of the nodes that have moved along with their function."""
    for function, body in pairing.new.left_out.items():
        old = pairing.old_of[function]
        if shift := function.line - old.line:
            blocks = [block for op in (old, *body) if op.regions for block in op.blocks]
            yield from [(node, node.line + shift) for node in (*body, *blocks) if node.line]


class _FittingTexts(Analysis):
    """The ops whose text has old names in it, and was found to print as a dump's. The next dump mostly repeats that."""

    depends_on = ("discarded",)

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.hashes: dict[Operation, int] = {}
        """A hash of the two texts, which may hold weights."""

    def update(self, notice: Notice, node: Node) -> None:
        """Each entry is checked when it is used, so no change makes it wrong."""


def _copy_texts(
    pairs: list[tuple[Any, Any]], rewriter: Rewriter, texts: dict[str, str], fitting: dict[Operation, int]
) -> list[tuple[Any, Any]]:
    """Copy each text that differs in more than names. If there is any, returns the pairs that differ only in names."""
    fill = rewriter.module.format.fill
    stale: list[tuple[Any, Any]] = []
    kept: list[tuple[Any, Any]] = []
    for old, new in pairs:
        if old.text != new.text:
            both = hash((old.text, new.text))
            if not (fits := fitting.get(old) == both):
                comments = new.text.split("\n", 2)[2:]  # a quick way to see that filling is of no use
                fits = old.text.endswith("".join(comments)) and fill(old) == new.text
                # How a call or a terminator is printed may also depend on where it is.
                if fits and type(old) is Operation and old.results and not (old.links or old.regions):
                    fitting[old] = both
            (kept if fits else stale).append((old, new))
    rewriter.set_field("text", ((old, texts.setdefault(new.text, new.text)) for old, new in stale))
    return kept if stale else []


def _depends_on_other_blocks(node: Operation | Block | Region) -> bool:
    """Whether the node's printed text may depend on the text of ops in other blocks."""
    if not isinstance(node, Operation) or node.regions:
        return True
    users = (user for result in node.results for user, _ in result.use_set)
    sources = (value.owner for value in node.inputs if isinstance(value.owner, Operation))
    return any(op.block is not node.block for op in (*sources, *users))
