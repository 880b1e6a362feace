"""Runs made of given texts."""

from irstep.compare import difference
from irstep.ir.dumps import DumpedPass, Series, TextFile
from irstep.ir.edits import Insert, Remove
from irstep.registry import identify, read
from irstep.runs import observe
from irstep.trace import Cursor, Step, Trace
from irstep.trace.templates import summary_of
from irstep.trace_file import save


def text_file(text, name="dump"):
    return TextFile(name, name, lambda: text)


def series_of(first, *passes):
    """Each pass is a `DumpedPass`, or a name and the text after it."""
    dumped = [
        entry if isinstance(entry, DumpedPass) else DumpedPass(entry[0], text_file(entry[1], f"after_{entry[0]}"))
        for entry in passes
    ]
    return Series("run", identify(first).format, text_file(first), dumped)


def observed(first, *passes):
    """A cursor at the end of the run."""
    source = identify(first)
    module = read(source)
    trace = Trace(source).extend(observe(series_of(first, *passes), module))
    return Cursor(trace, module, len(trace.journal))


def sentences(before, after):
    """The sentences of the observed steps between two texts."""
    cursor = observed(before, ("a_pass", after))
    return [summary_of(cursor.trace, cursor.module, number + 1) for number in range(len(cursor.trace.steps))]


def compare(first, second):
    """How the IRs of two texts differ."""
    return difference(read(identify(first)), read(identify(second)))


def function(*lines, name="f"):
    """An MLIR function of %a, %b and %m. Lines without a type are of i32."""
    body = "".join(f"  {line}\n" if ":" in line or line[-1] in "{}" else f"  {line} : i32\n" for line in lines)
    return f"func.func @{name}(%a: i32, %b: i32, %m: memref<i32>) -> i32 {{\n{body}}}\n"


def with_an_invalid_step(path):
    """Save a trace whose first step erases an op that is still in use, as older traces have them."""
    before, after = (function(f"%0 = arith.{name} %a, %b", "return %0") for name in ("addi", "muli"))
    cursor = observed(before, ("lower", after))
    start, step, end = cursor.trace.events
    cursor.seek(0)
    op = cursor.module.op(step.change.erased[0])
    removal = Remove(op.id, op.block.id, op.next.id)
    halves = [
        Step("remove", {}, [removal], origin="observed"),
        Step("add", {}, [Insert(op.id, op.block.id, op.next.id)], origin="observed"),
    ]
    save(path, [Trace(cursor.trace.source).extend([start, *halves, step, end])])
    return path
