"""Clocks, and the rows of the table."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

IRSTEP = Path(sys.executable).with_name("irstep")
PEERS_PYTHON = Path(os.environ["IRSTEP_PEERS"], "bin", "python")
LIMIT = 80.0
"""A peer that has not finished by then counts as taking this long."""
_TIMED_OUT = 124


class Row(NamedTuple):
    what: str
    irstep: str
    against: str = ""
    ratio: str = ""
    target: str = ""
    met: str = ""


def shown(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.1 else f"{seconds:.3g} s"


def faster(what: str, ours: float, peer: str, theirs: float, target: float) -> Row:
    ratio = theirs / ours
    return Row(
        what, shown(ours), f"{peer} {shown(theirs)}", f"{ratio:.1f}× faster", f"{target:g}×", met(ratio >= target)
    )


def at_most_times(what: str, ours: float, base: str, theirs: float, target: float) -> Row:
    ratio = ours / theirs
    against = f"{base} {shown(theirs)}"
    return Row(what, shown(ours), against, f"{ratio:.2f}× as long", f"at most {target:g}×", met(ratio <= target))


def within(what: str, ours: float, target: float) -> Row:
    return Row(what, shown(ours), target=shown(target), met=met(ours <= target))


def met(holds: bool) -> str:
    return "yes" if holds else "**no**"


def wall(*command: object, runs: int = 3) -> float:
    """The best time of a whole process."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        # subprocess's own timeout polls, which would add up to 50 ms.
        words = ["timeout", str(LIMIT), *map(str, command)]
        ended = subprocess.run(words, stdout=subprocess.DEVNULL)
        if ended.returncode == _TIMED_OUT:
            return LIMIT
        ended.check_returncode()
        times.append(time.perf_counter() - start)
    return min(times)


def timed(setup: str, statement: str, *arguments: object, python: object = sys.executable, runs: int = 3) -> float:
    """The best time of a statement, each in a fresh process. `path` is the first argument."""
    code = f"import sys, time\npath = sys.argv[1]\n{setup}\nstart = time.perf_counter()\n{statement}\n"
    code += "print(time.perf_counter() - start, flush=True)\nimport os\nos._exit(0)"
    command = [str(python), "-c", code, *map(str, arguments)]
    return min(float(subprocess.check_output(command)) for _ in range(runs))
