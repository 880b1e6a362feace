"""The rows for long runs and large weights, against what a user would do without irstep: a diff of the dumps."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.inputs import SCRATCH, unpacked
from benchmarks.long_runs import log_with_weights, mlir_log, xla_folder
from benchmarks.measure import IRSTEP, RUNS, BenchmarkRow, at_most_times, met, wall, within
from benchmarks.window_rows import probe

_DIFFLIB = r"""
import difflib, itertools, pathlib, re, sys
path = pathlib.Path(sys.argv[1])
if path.is_dir():
    dumps = [file.read_text() for file in sorted(path.iterdir())]
else:
    dumps = re.split(r"(?m)^// -----// IR Dump .*\n", path.read_text())[1:]
for before, after in itertools.pairwise(map(str.splitlines, dumps)):
    print(*difflib.unified_diff(before, after), sep="\n")
"""


def long_runs() -> Iterator[BenchmarkRow]:
    def against_difflib(command: str, what: str, path: Path, target: float) -> BenchmarkRow:
        theirs = wall(sys.executable, "-c", _DIFFLIB, path)
        return at_most_times(f"`{command}` on {what}", wall(IRSTEP, command, path), "difflib", theirs, target)

    iree = unpacked("iree.log")
    yield against_difflib("run", "IREE's log of 1,313 dumps", iree, 6)
    for what, path in (("an MLIR log", mlir_log()), ("an XLA folder", xla_folder())):
        for command in ("run", "info"):
            yield against_difflib(command, f"{what}: 600 dumps of 2,000 ops", path, 3)
    found = [probe("log", iree) for _ in range(RUNS)]
    picture, listed, last = (median(run[name] for run in found) for name in ("picture", "list", "last pass"))
    yield at_most_times("The window on IREE's log: its list of passes", listed, "first picture", picture, 1.5)
    yield within("Its last pass, picked at once", last, 0.5)


def weights() -> Iterator[BenchmarkRow]:
    log, trace = log_with_weights(), SCRATCH / "weights.irstep"
    seconds, peaks = zip(*(_time_and_peak(IRSTEP, "run", log, "--trace", trace) for _ in range(RUNS)), strict=True)
    yield within("`run --trace` with 300 MB of hex weights", median(seconds), 5)
    size = log.stat().st_size
    for what, used, most in (("Its peak memory", max(peaks), 3), ("Its trace file", trace.stat().st_size, 0.55)):
        figures = f"{used / 1e6:,.0f} MB", f"the log {size / 1e6:.0f} MB", f"{used / size:.2f}× as much"
        yield BenchmarkRow(what, *figures, f"at most {most:g}×", met(used <= most * size))
    log.unlink()
    trace.unlink()


def _time_and_peak(*command: object) -> tuple[float, int]:
    """A process's time, and its peak memory in bytes."""
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, process.args)
    return time.perf_counter() - start, usage.ru_maxrss * 1024
