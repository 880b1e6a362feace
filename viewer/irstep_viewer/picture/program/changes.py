"""What a step did to the blocks and jumps of a program, and which ops it only moved."""

from irstep.ir import Block, Operation
from irstep.ir.edits import SetList
from irstep.trace import Step
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.step_changes import OpState


class FlowChanges:
    """The additions to `Marks` that only a program shows. The cursor must be just after the step."""

    def __init__(self, marks: Marks, step: Step | None) -> None:
        self.marks = marks
        self.blocks: dict[Block, str] = {}
        """`created` or `replaced`, for each block that entered or left a region."""
        self._old_successors: dict[Operation, list[Block]] = {}
        nodes = marks.module.nodes
        for edit in step.edits if step and marks.status else ():
            if type(edit) is SetList and edit.field == "successors":
                old = [block for id in edit.old if isinstance(block := nodes[id], Block)]
                self._old_successors.setdefault(marks.module.op(edit.node), old)
            elif type(edit) is SetList and edit.field == "blocks":
                old_ids, new_ids = set(edit.old), set(edit.new)
                for status, ids in (("replaced", old_ids - new_ids), ("created", new_ids - old_ids)):
                    self.blocks.update({block: status for id in ids if isinstance(block := nodes[id], Block)})
        self.moved = {op for op in marks.old_block if marks.status.get(op) == "changed" and self._is_same(op)}
        """The ops that are in another place and otherwise as they were."""

    def successors_before(self, op: Operation) -> list[Block]:
        return self._old_successors.get(op, list(op.successors))

    def _is_same(self, op: Operation) -> bool:
        marks = self.marks
        same_inputs = all(map(list.__eq__, map(list, marks.inputs_before(op)), (list(op.operands), list(op.links))))
        same_text = op not in marks.old_summaries or marks.old_summaries[op] == OpState.of(op)
        return same_inputs and same_text and self.successors_before(op) == list(op.successors)
