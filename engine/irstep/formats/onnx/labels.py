"""How ONNX's ops appear in pictures, layers and comparisons, beyond their signatures."""

from collections.abc import Hashable, Sequence

from irstep.formats.onnx import schema, spelling
from irstep.formats.onnx.payloads import is_node, message
from irstep.formats.operator_names import TensorLabels
from irstep.ir import Operation, Region
from irstep.ir.labels import BranchLabels
from irstep.ir.matching import MatchingHints

_BRANCHES = {"then_branch": "true", "else_branch": "false"}


def _subgraph_names(op: Operation) -> list[str]:
    """For each region of a node, the attribute that holds it."""
    attributes = message(op.text).attribute if op.regions and is_node(op) else ()
    return [each.name for each in attributes for _ in schema.subgraphs(each)]


class _OnnxLabels(TensorLabels):
    def bare_operator(self, name: str) -> str:
        return name.rpartition(".")[2]

    def branches(self, op: Operation) -> BranchLabels:
        return BranchLabels(regions=[_BRANCHES.get(name, name) for name in _subgraph_names(op)])

    def searchable(self, text: str) -> str:
        node = message(text)
        if node.DESCRIPTOR.name != "Node":
            return ""
        attributes = (spelling.attribute(each) for each in node.attribute if not schema.subgraphs(each))
        return "\n".join([node.name, *attributes, *(entry.value for entry in node.metadata_props)])


class _OnnxMatching(MatchingHints):
    def regions(self, op: Operation) -> Sequence[Region]:
        """By the names of their attributes, which tools write in any order."""
        names = dict(zip(op.regions, _subgraph_names(op), strict=False))
        return sorted(op.regions, key=lambda region: names.get(region, ""))

    def metadata(self, op: Operation) -> Hashable:
        """The result types.

        They are optional and so are not part of a signature, but shape inference changes nothing else.
        """
        return len(message(op.text).attribute) if is_node(op) else 0, *(value.type for value in op.results)


LABELS = _OnnxLabels()
HINTS = _OnnxMatching()
