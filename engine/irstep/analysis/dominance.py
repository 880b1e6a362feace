"""Which blocks of a region lie on every way to another."""

from irstep.ir import Block, Region


class Dominance:
    """Holds while the region's branches stay as they are."""

    def __init__(self, region: Region) -> None:
        import rustworkx  # slow to import, and most regions have one block

        self._numbers = numbers = {block: number for number, block in enumerate(region.blocks)}
        flow: rustworkx.PyDiGraph[Block, None] = rustworkx.PyDiGraph()
        flow.add_nodes_from(region.blocks)
        branches = ((block, target) for block in numbers if block.last for target in block.last.successors)
        flow.add_edges_from_no_data(
            [(numbers[block], numbers[target]) for block, target in branches if target in numbers]
        )
        children: dict[int, list[int]] = {}
        for block, dominator in rustworkx.immediate_dominators(flow, 0).items():
            if block:
                children.setdefault(dominator, []).append(block)
        # In a depth-first walk of the tree, a block is entered before and left after all that it dominates.
        self._spans: dict[int, list[int]] = {}
        pending, clock = [0], 0
        while pending:
            block, clock = pending.pop(), clock + 1
            if block not in self._spans:
                pending += [block, *children.get(block, ())]
            self._spans.setdefault(block, []).append(clock)

    def dominates(self, first: Block, second: Block) -> bool:
        """As in MLIR, every block dominates one that cannot be reached."""
        outer, inner = (self._spans.get(self._numbers.get(block, -1)) for block in (first, second))
        return inner is None or (outer is not None and outer[0] <= inner[0] and inner[1] <= outer[1])
