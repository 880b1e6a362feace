"""The tables in docs/performance.md: one for each group of rows."""

import os
import platform
import re
from collections.abc import Iterable
from pathlib import Path

from benchmarks.inputs import ROOT
from benchmarks.measure import BenchmarkRow

_PAGE = ROOT / "docs" / "performance.md"
_FIGURES = re.compile(r"(?s)(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)")
_TABLE = re.compile(r"(?m)^### (.*)\n\n((?:\|.*\n)+)")
HEADER = "| What | irstep | Against | Ratio | Target | Met |\n|---|---|---|---|---|---|"


def line_of(row: BenchmarkRow) -> str:
    return f"| {' | '.join(row)} |"


def write_table(title: str, rows: Iterable[BenchmarkRow], titles: Iterable[str]) -> None:
    """Replace one table, and put all in the order of `titles`. Those from another machine are dropped."""
    text, machine = _PAGE.read_text("utf-8"), _machine()
    (figures,) = _FIGURES.findall(text)
    tables = dict(_TABLE.findall(figures)) if figures.startswith(machine) else {}
    tables[title] = "\n".join([HEADER, *map(line_of, rows), ""])
    parts = [f"{machine}\n", *(f"### {title}\n\n{tables[title]}" for title in titles if title in tables), ""]
    _PAGE.write_text(_FIGURES.sub(lambda _: "\n".join(parts), text), "utf-8")


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return f"Measured on {os.cpu_count()} cores of an {processor}, with Python {platform.python_version()}."
