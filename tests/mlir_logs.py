"""Pass logs of MLIR made of given dumps, and what irstep reads from them."""

from irstep.formats.mlir import FORMAT
from irstep.jobs import plan
from irstep.runs import observe
from irstep.trace import PassEnd, PassStart
from series import text_file

PROGRAM = """module {
  memref.global "private" @unused : memref<f32>
  func.func private @dead() {
    return
  }
  func.func @a(%x: f32) -> f32 {
    %0 = arith.mulf %x, %x : f32
    %1 = arith.mulf %x, %x : f32
    %2 = arith.addf %0, %1 : f32
    return %2 : f32
  }
  func.func @b(%x: i32) -> i32 {
    %zero = arith.constant 0 : i32
    %0 = arith.addi %x, %zero : i32
    return %0 : i32
  }
}
"""


def split(text):
    return FORMAT.split_log(text_file(text, "log"), text, None)


def listed(job):
    cursor = plan(job).finish()
    passes = [record for record in cursor.trace.passes if record.start.listed]
    return cursor, [(record.name, record.start.target[1:] or None, record.changed) for record in passes]


BEFORE, AFTER, CHANGE, SCOPE = (
    f"--mlir-print-ir-{mode}" for mode in ("before-all", "after-all", "after-change", "module-scope")
)


def timeline(series):
    module = FORMAT.read(series.first.read())
    events = [event for event in observe(series, module) if isinstance(event, PassStart | PassEnd)]
    return module, list(zip(events[::2], events[1::2], strict=True))


def kernels(count):
    """Each in its own module, and all of one name. Every other one has a duplicate."""
    modules = "".join(
        f"""gpu.module @k{number} {{ gpu.func @kernel(%m: memref<f32>, %x: f32) kernel {{
          %a = arith.mulf %x, %x : f32
          %b = arith.{"subf" if number % 2 else "mulf"} %x, %x : f32
          %c = arith.addf %a, %b : f32
          memref.store %c, %m[] : memref<f32>
          gpu.return
        }} }}\n"""
        for number in range(count)
    )
    sizes = "blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%m : memref<f32>, %x : f32)"
    launches = "".join(f"gpu.launch_func @k{number}::@kernel {sizes}\n" for number in range(count))
    host = f"func.func @main(%m: memref<f32>, %x: f32, %n: index) {{\n{launches}return\n}}"
    return f"module attributes {{gpu.container_module}} {{\n{modules}{host}\n}}"


def log_of(*dumps):
    """Each dump is a side, a pass and a text. Only the whole module, `@whole`, gets the extra blank line."""
    ends = {True: "\n\n\n", False: "\n\n"}
    return "".join(
        f"// -----// IR Dump {side} Pass: {name} //----- //\n{text}{ends['@whole' in text]}"
        for side, name, text in dumps
    )


def holding(header, *ops):
    return "\n".join([f"{header} {{", *[f"  {line}" for op in ops for line in op.split("\n")], "}"])


def outcomes(*dumps):
    (series,) = split(log_of(*dumps))
    module, found = timeline(series)
    return module, [(*start.groups, start.name, end.changed) for start, end in found]


def function_of(*ops):
    return holding("func.func @f()", *[f"demo.{op}" for op in ops], "return")
