"""The ops that custom forms leave out. They are real ops, with empty text."""

from functools import lru_cache

from irstep.formats.scanning import Regex
from irstep.ir import Block, Kind, Operation, Value
from irstep.ir.snippets import GAP

APPLIES = Regex(r"\s*\bapplies\s+([\w.]+)")
ARGUMENT = Kind.ARGUMENT  # looking a member up in an enum is slow

_IMPLICIT_TERMINATORS = {
    "scf.for": "scf.yield",
    "scf.if": "scf.yield",
    "scf.index_switch": "scf.yield",
    "scf.parallel": "scf.reduce",
    "scf.forall": "scf.forall.in_parallel",
    "affine.for": "affine.yield",
    "affine.if": "affine.yield",
    "affine.parallel": "affine.yield",
    "memref.alloca_scope": "memref.alloca_scope.return",
    "async.execute": "async.yield",
    "emitc.for": "emitc.yield",
    "emitc.if": "emitc.yield",
    "gpu.warp_execute_on_lane_0": "gpu.yield",
    "vector.mask": "vector.yield",
    "emitc.switch": "emitc.yield",
    "shape.assuming": "shape.assuming_yield",
    "sparse_tensor.foreach": "sparse_tensor.yield",
    "transform.sequence": "transform.yield",
    "transform.foreach": "transform.yield",
    "transform.alternatives": "transform.yield",
    "omp.atomic.capture": "omp.terminator",
    "acc.atomic.capture": "acc.terminator",
    "fir.do_loop": "fir.result",
    "fir.if": "fir.result",
    "flow.executable": "flow.executable_end",
    "hal.executable": "hal.executable_end",
    "hal.executable.variant": "hal.executable.variant_end",
    "stream.executable": "stream.executable.end",
    "stream.cmd.execute": "stream.yield",
    "stream.cmd.concurrent": "stream.yield",
    "stream.cmd.serial": "stream.yield",
    "vm.module": "vm.module_terminator",
}


def add_terminator(block: Block, owner: Operation) -> None:
    """End a block of a custom op as its dialect does, if the text does not."""
    name, last = _IMPLICIT_TERMINATORS.get(owner.name), block.last
    if name is not None and (last is None or last.name not in (name, "scf.yield", GAP)):
        block.append(Operation(owner.module, name, [], (), "", last.line if last else owner.line))


def yield_masked(mask: Operation) -> None:
    """Give the op inside a `vector.mask` the mask's results, which the text need not name, and yield them."""
    masked, exit = mask.blocks[0].first, mask.blocks[0].last
    if masked is not None and exit is not None and masked is not exit and not exit.text:
        if not masked.results:
            set_results(masked, [Value(mask.module, "", result.type) for result in mask.results])
        exit.operands = list(masked.results)
        exit.add_uses()


def set_results(op: Operation, results: list[Value]) -> None:
    op.results = results
    for index, result in enumerate(results):
        result.owner, result.index = op, index


@lru_cache(maxsize=1024)
def applied_operator(code: str) -> str | None:
    """The operator in `reduce ... applies operator`."""
    applies = APPLIES.search(code)
    return applies[1] if applies else None


def add_reducer(op: Operation, operator: str) -> None:
    """Give `reduce ... applies operator` its body."""
    module = op.module
    type = op.operands[-1].type if op.operands else None
    block = op.add_region().add_block(Block(module, line=op.line))
    left = block.add_argument(Value(module, "%lhs", type, ARGUMENT))
    right = block.add_argument(Value(module, "%rhs", type, ARGUMENT))
    result = Value(module, "%reduced", type)
    block.append(Operation(module, operator, [left, right], (result,), "", op.line))
    block.append(Operation(module, op.name.replace("reduce", "return"), [result], (), "", op.line))


def has_hidden_reducer(op: Operation) -> bool:
    return op.name.endswith("hlo.reduce") and len(op.regions) == 1 and not op.regions[0].text and "applies" in op.text


def is_abbreviated(op: Operation) -> bool:
    """Whether `applies` still says all that the reduce's body does."""
    block, applies = op.regions[0].blocks[0], APPLIES.search(op.text)
    first, last = block.first, block.last
    return (
        first is not None
        and last is not None
        and first.next is last
        and not (first.text or last.text)
        and applies is not None
        and first.name == applies[1]
        and first.operands == block.arguments
        and last.operands == list(first.results)
    )


def is_implied(op: Operation) -> bool:
    """Whether an op that has no text can still be left out when its module is printed."""
    parent = op.parent
    if parent is not None and has_hidden_reducer(parent):
        return is_abbreviated(parent)
    return op.name == GAP or not (op.operands or op.results) or (parent is not None and parent.name == "vector.mask")
