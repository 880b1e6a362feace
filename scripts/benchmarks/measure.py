"""Clocks, and the rows of the table."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

IRSTEP = Path(sys.executable).with_name("irstep")
PEERS_PYTHON = Path(os.environ["IRSTEP_PEERS"], "bin", "python")
RUNS = int(os.environ.get("IRSTEP_BENCH_RUNS", "3"))
"""How often each side of a row is timed. A row in which a side takes about ten seconds or more has one run for each."""
PATIENCE = 300
"""The seconds after which a process counts as hung, and its group fails."""


class BenchmarkRow(NamedTuple):
    """One row of a table in docs/performance.md."""

    what: str
    irstep: str
    against: str = ""
    ratio: str = ""
    target: str = ""
    met: str = ""


def shown(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.1 else f"{seconds:.3g} s"


def faster(what: str, ours: float, peer: str, theirs: float, target: float) -> BenchmarkRow:
    ratio = theirs / ours
    return BenchmarkRow(
        what, shown(ours), f"{peer} {shown(theirs)}", f"{ratio:.1f}× faster", f"{target:g}×", met(ratio >= target)
    )


def faster_than_limit(what: str, ours: float, peer: str, limit: float, target: float) -> BenchmarkRow:
    """The row for a peer that had not finished when it was stopped."""
    ratio = limit / ours
    figures = shown(ours), f"{peer}, stopped after {shown(limit)}", f"more than {int(ratio)}× faster"
    return BenchmarkRow(what, *figures, f"{target:g}×", "yes" if ratio >= target else "unknown")


def at_most_times(what: str, ours: float, base: str, theirs: float, target: float) -> BenchmarkRow:
    ratio = ours / theirs
    against = f"{base} {shown(theirs)}"
    return BenchmarkRow(
        what, shown(ours), against, f"{ratio:.2f}× as long", f"at most {target:g}×", met(ratio <= target)
    )


def within(what: str, ours: float, target: float) -> BenchmarkRow:
    return BenchmarkRow(what, shown(ours), target=shown(target), met=met(ours <= target))


def met(holds: bool) -> str:
    return "yes" if holds else "**no**"


def wall(*command: object, runs: int = RUNS) -> float:
    """The median time of a whole process."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        subprocess.run(_limited(command), stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - start)
    return median(times)


def answer_of(*command: object) -> Any:
    """The JSON that a process prints."""
    return json.loads(subprocess.check_output(_limited(command)))


def _limited(command: Iterable[object]) -> list[str]:
    # subprocess's own timeout polls, which would add up to 50 ms.
    return ["timeout", "--kill-after=5", str(PATIENCE), *map(str, command)]


def timed(setup: str, statement: str, *arguments: object, python: object = sys.executable, runs: int = RUNS) -> float:
    """The median time of a statement, each in a fresh process. `path` is the first argument."""
    code = f"import sys, time\npath = sys.argv[1]\n{setup}\nstart = time.perf_counter()\n{statement}\n"
    code += "print(time.perf_counter() - start, flush=True)\nimport os\nos._exit(0)"
    return median(float(answer_of(python, "-c", code, *arguments)) for _ in range(runs))
