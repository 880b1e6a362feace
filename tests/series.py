"""Runs made of given texts."""

from irstep.ir.dumps import DumpedPass, Series, TextFile
from irstep.registry import identify, read
from irstep.runs import observe
from irstep.trace import Cursor, Trace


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


def function(*lines, name="f"):
    """An MLIR function of %a, %b and %m. Lines without a type are of i32."""
    body = "".join(f"  {line}\n" if ":" in line or line[-1] in "{}" else f"  {line} : i32\n" for line in lines)
    return f"func.func @{name}(%a: i32, %b: i32, %m: memref<i32>) -> i32 {{\n{body}}}\n"
