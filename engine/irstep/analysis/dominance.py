"""Dominance: which blocks of a region lie on every path from its entry to another block."""

from irstep.ir import Block, Region


class Dominance:
    """The dominator tree of a region. It is valid until a branch in the region changes."""

    def __init__(self, region: Region) -> None:
        import rustworkx  # slow to import, and most regions have one block

        self._numbers = numbers = {block: number for number, block in enumerate(region.blocks)}
        flow: rustworkx.PyDiGraph[Block, None] = rustworkx.PyDiGraph()
        flow.add_nodes_from(region.blocks)
        branches = ((block, target) for block in numbers if block.last for target in block.last.successors)
        flow.add_edges_from_no_data(
            [(numbers[block], numbers[target]) for block, target in branches if target in numbers]
        )
        self.immediate_dominators: dict[Block, Block] = {}
        children: dict[int, list[int]] = {}
        for block, dominator in rustworkx.immediate_dominators(flow, 0).items():
            if block:
                children.setdefault(dominator, []).append(block)
                self.immediate_dominators[region.blocks[block]] = region.blocks[dominator]
        # In a depth-first walk of the tree, a block is entered before and left after all that it dominates.
        self._spans: dict[int, list[int]] = {}
        pending, clock = [0], 0
        while pending:
            block, clock = pending.pop(), clock + 1
            if block not in self._spans:
                pending += [block, *children.get(block, ())]
            self._spans.setdefault(block, []).append(clock)

    def dominates(self, first: Block, second: Block) -> bool:
        """Whether every path to the second block goes through the first, which is so if no path leads there."""
        outer, inner = (self._spans.get(self._numbers.get(block, -1)) for block in (first, second))
        return inner is None or (outer is not None and outer[0] <= inner[0] and inner[1] <= outer[1])


def dominator_tree(region: Region) -> dict[Block | None, list[Block]]:
    """The blocks that each block dominates immediately; under None, the entry. Unreachable blocks are left out.

    Siblings are listed in the order in which a depth-first walk along the branches meets them.
    """
    if len(region.blocks) < 2:
        return {None: region.blocks}
    parents = Dominance(region).immediate_dominators
    tree: dict[Block | None, list[Block]] = {}
    seen: set[Block] = set()
    pending = [region.blocks[0]]
    while pending:
        block = pending.pop()
        if block not in seen and block.region is region:
            seen.add(block)
            tree.setdefault(parents.get(block), []).append(block)
            pending += reversed(block.last.successors if block.last else ())
    return tree
