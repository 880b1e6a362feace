"""The rows that need no window, or only its first picture."""

import csv
import sys
from collections.abc import Iterator
from pathlib import Path

import irstep
from benchmarks import inputs
from benchmarks.inputs import CORPUS, SCRATCH, TOOLS, dump_directory, training_step, unpacked
from benchmarks.measure import (
    IRSTEP,
    PEERS_PYTHON,
    RUNS,
    BenchmarkRow,
    at_most_times,
    faster,
    met,
    shown,
    timed,
    wall,
    within,
)
from benchmarks.window_rows import LAYERS_20K, first_picture

_READ = "import irstep.public, irstep.registry; list(irstep.registry.all_formats())", "cursor = irstep.load(path)"
_INFO = (
    f"{_READ[0]}; import contextlib, io, irstep_viewer.cli.info; from irstep_viewer.cli import main",
    "with contextlib.redirect_stdout(io.StringIO()): main(['info', path], standalone_mode=False)",
)
_XDSL = """
from xdsl.context import Context
from xdsl.dialects import arith, builtin, func
from xdsl.parser import Parser
from xdsl.transforms.common_subexpression_elimination import cse
context = Context(allow_unregistered=True)
for dialect in (builtin.Builtin, func.Func, arith.Arith):
    context.load_dialect(dialect)
parse = lambda: Parser(context, open(path).read()).parse_module()
"""
_CANON = f"sys.path.insert(0, {str(TOOLS)!r}); sys.dont_write_bytecode = True; import canon, pathlib"
_EVERY_DUMP = """
for file in pathlib.Path(path).rglob("*.ir"):
    try:
        canon.read(file, guess=True)
    except canon.IrError:
        pass
"""


def whole_svg() -> Iterator[BenchmarkRow]:
    def export(path: Path, runs: int = RUNS) -> float:
        return wall(IRSTEP, "export", path, "-o", SCRATCH / "whole.svg", runs=runs)

    small, plain = unpacked("train_1k.mlir"), SCRATCH / "plain.dot"
    plain.write_text(_plain_dot(small))
    yield faster("Whole-graph SVG, 720 ops", export(small), "dot", wall("dot", "-Tsvg", plain), 7)
    yield within("Whole-graph SVG, 100k ops", export(unpacked("train_100k.mlir"), 1), 5)


def reading() -> Iterator[BenchmarkRow]:
    generic = training_step(LAYERS_20K).with_suffix(".generic.mlir")
    xdsl = timed(_XDSL, "module = parse()", generic, python=PEERS_PYTHON, runs=1)
    yield faster("Read generic StableHLO, 20k ops", timed(*_READ, generic, runs=1), "xdsl", xdsl, 70)
    forms = [timed(*_READ, unpacked(f"train_100k{form}.mlir")) for form in ("", ".generic")]
    yield at_most_times("Read custom StableHLO, 100k ops", forms[0], "generic", forms[1], 2)
    dump = unpacked("transformer_44k.before.ir")
    ours = timed(*_READ, dump)
    yield faster("Read MindSpore, 44k ops (47 MB)", ours, "canon.py", timed(_CANON, "g = canon.read(path)", dump), 8)
    medium = unpacked("transformer_44k.after.ir")
    info, canon = timed(*_INFO, medium), timed(_CANON, "g = canon.read(path)", medium)
    yield faster("`irstep info` on MindSpore, 18k ops, less start-up", info, "canon.py", canon, 8)
    for title, path in (("PIR", CORPUS / "paddle/transformer_train_5k.pir"), ("HLO", unpacked("train.after.hlo"))):
        rate = timed(*_READ, path) / _ops(path) * 10_000
        yield at_most_times(f"Read {title}, for each 10k ops", rate, "MindSpore", ours / _ops(dump) * 10_000, 2)


def passes() -> Iterator[BenchmarkRow]:
    code = inputs.arithmetic(20_000)
    xdsl = timed(f"{_XDSL}module = parse()", "cse(module)", code, python=PEERS_PYTHON)
    yield faster("`cse`, every step recorded, 20k ops", _run(code, "cse"), "xdsl, unrecorded,", xdsl, 2)
    with (CORPUS / "mindspore/large/large.tsv").open() as table:
        seconds = {row["file"]: row["pass_seconds"] for row in csv.DictReader(table, delimiter="\t")}
    loads = _run(
        unpacked("transformer_44k.after_depend.ir"), "updatestate_loads_eliminate", "updatestate_assign_eliminate"
    )
    yield faster("Loads, recorded, 44k ops", loads, "MindSpore", float(seconds["transformer_44k.after.ir.xz"]), 20)
    for name in ("fuse", "cse", "dce"):
        large, small = (_run(training_step(layers), name) for layers in (LAYERS_20K, LAYERS_20K // 10))
        yield at_most_times(f"`{name}`, 20k ops", large, "at 2k", small, 12)
    large, small = (_run(unpacked(f"transformer_{size}.before.ir"), "updatestate") for size in ("44k", "4k"))
    yield at_most_times("`updatestate`, 44k ops", large, "at 4.4k", small, 12)


def real_run() -> Iterator[BenchmarkRow]:
    run = dump_directory("training-2.10.0")
    sizes = {file: file.stat().st_size for file in run.rglob("*.ir")}
    largest = first_picture(max(sizes, key=sizes.__getitem__))
    yield at_most_times("First picture of a run of 440 dumps", first_picture(run), "its largest", largest, 1.5)
    every_series = "main = plan(Job(path=path)); traces = [main.finish().trace, *main.other_traces(sys.exit)]"
    ours, theirs = (
        timed("from irstep.jobs import Job, plan", every_series, run),
        timed(_CANON, _EVERY_DUMP, run),
    )
    yield faster("Compare that run, every series", ours, "canon.py, only reading,", theirs, 2)
    trace = SCRATCH / "run.irstep"
    wall(IRSTEP, "run", run, "--trace", trace, runs=1)
    share = trace.stat().st_size / sum(sizes.values())
    size = f"{trace.stat().st_size / 1000:.0f} kB"
    yield BenchmarkRow(
        "Its trace file", size, f"dumps {sum(sizes.values()) / 1e6:.0f} MB", f"{share:.2%}", "0.5%", met(share < 0.005)
    )
    pair = [unpacked(f"transformer_44k.{side}.ir") for side in ("before", "after")]
    both = "a, b = (irstep.load(file).module for file in sys.argv[1:])"
    compared = timed(f"import irstep, irstep.compare\n{both}", "irstep.compare.difference(a, b)", *pair)
    yield at_most_times(
        "Compare two dumps of 44k ops", compared, "reading both", timed("import irstep", both, *pair), 4
    )


def odd_shapes() -> Iterator[BenchmarkRow]:
    for title, path in inputs.odd_shapes():
        passes = wall(IRSTEP, "check", path, "-p", "cse,fuse,dce")
        yield BenchmarkRow(
            f"First picture; then `check -p cse,fuse,dce`: {title}", f"{shown(first_picture(path))}; {shown(passes)}"
        )


def interfaces() -> Iterator[BenchmarkRow]:
    """One job through the window, the command line and Python."""
    for title, layers in (("200", 1), ("20k", LAYERS_20K)):
        path = training_step(layers)
        times = (
            first_picture(path, RUNS, "-p", "cse", "--step", 1),
            wall(IRSTEP, "run", path, "-p", "cse"),
            wall(sys.executable, "-c", "import irstep, sys; irstep.run(sys.argv[1], 'cse')", path),
        )
        yield BenchmarkRow(
            f"`cse` on {title} ops, whole process: window; command; Python", "; ".join(map(shown, times))
        )


def _run(path: Path, name: str, *earlier: str) -> float:
    setup = f"""
from irstep import Trace
from irstep.registry import read
from irstep_viewer.collector import tune_for_batch_work
tune_for_batch_work()
from irstep.jobs import Job, plan
from irstep.passes import find_passes
from irstep.rewrite import run_passes
source = plan(Job(path=path)).source
module, chosen = read(source), find_passes([{name!r}])
list(run_passes(module, find_passes({earlier!r})))
"""
    return timed(setup, "trace = Trace(source).extend(run_passes(module, chosen))", path)


def _ops(path: Path) -> int:
    module = irstep.load(path).module
    return module.format.count(module).ops


def _plain_dot(path: Path) -> str:
    """A node for each op and an edge for each use, as a compiler's own DOT dump has."""
    ops = [op for op in irstep.load(path).module.ops() if not op.regions]
    nodes = [f'n{op.id} [label="{op.name}" shape=box]' for op in ops]
    edges = [f"n{(value.op or value).id} -> n{op.id}" for op in ops for value in op.operands]
    return "\n".join(["digraph {", *nodes, *edges, "}"])
