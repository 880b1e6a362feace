"""The rows for a whole pass: from a click on its row until its two dumps are painted, in the real window."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median, median_low

from benchmarks.inputs import SCRATCH
from benchmarks.measure import RUNS, BenchmarkRow, answer_of, within

_LINES = 20_000
_DUPLICATE_EVERY = (2_000, 20)
_PAGES = 10
_PAUSE_MS = 500
"""The time that a user takes to click the pass."""


def rows() -> Iterator[BenchmarkRow]:
    for every in _DUPLICATE_EVERY:
        found = _medians(_log(every))
        yield within(f"Opening a pass's two dumps of {_LINES:,} lines, {found['steps']:,} steps", found["open"], 0.1)
    found = _medians(_log(_LINES, "convert-arith-to-llvm"))
    yield within(f"Opening a pass's two dumps of {_LINES:,} lines, all rewritten", found["open"], 0.1)
    yield within("Scrolling them by a page", found["page"], 0.033)


def _medians(log: Path) -> dict[str, float]:
    runs = [answer_of(sys.executable, "-m", __name__, log) for _ in range(RUNS)]
    return {name: median_low(run[name] for run in runs) for name in runs[0]}


def _log(every: int, name: str = "cse") -> Path:
    """The log of a pass on a chain in which some ops repeat. cse renumbers all lines after the first of them."""
    lines = ["func.func @f(%v0: i32) -> i32 {"]
    for n in range(1, _LINES):
        if n % every == 2:
            lines.append(f"%v{n} = arith.muli %v{n - 2}, %v0 : i32")
        else:
            other = n - 2 if n % every == 3 else 0
            lines.append(f"%v{n} = arith.muli %v{n - 1}, %v{other} : i32")
    SCRATCH.mkdir(parents=True, exist_ok=True)
    log = SCRATCH / f"{name}_{every}.log"
    command = ["mlir-opt-22", f"-{name}", "--mlir-print-ir-before-all", "--mlir-print-ir-after-all", "-o", "/dev/null"]
    text = "\n".join([*lines, f"return %v{_LINES - 1} : i32", "}\n"])
    log.write_text(subprocess.run(command, input=text, capture_output=True, text=True, check=True).stderr)
    return log


def _probe(path: str) -> dict[str, float]:
    """The processor time of first opening the pass from the input, and the median of turning a page."""
    from PySide6.QtCore import Qt
    from PySide6.QtTest import QTest
    from PySide6.QtWidgets import QApplication

    from irstep.jobs import Job
    from irstep_viewer.collector import tune_for_window
    from irstep_viewer.window.main_window import MainWindow
    from irstep_viewer.window.state.session import Session

    tune_for_window()
    application, session = QApplication([]), Session()
    window, model = MainWindow(session, saves_preferences=False), session.model
    window.show()
    session.open(Job(path=path))
    while session.activity:
        QTest.qWait(20)
    record = next(record for record in model.cursor.trace.passes if record.steps)
    QTest.qWait(_PAUSE_MS)
    start = time.process_time()
    model.show_pass(record)
    application.processEvents()
    opening, paging = time.process_time() - start, []
    QTest.qWait(500)
    for _ in range(_PAGES):
        start = time.process_time()
        QTest.keyClick(window.pane.shown, Qt.Key.Key_PageDown)
        application.processEvents()
        paging.append(time.process_time() - start)
    window.close()
    return {"steps": len(record.steps), "open": opening, "page": median(paging)}


if __name__ == "__main__":
    print(json.dumps(_probe(sys.argv[1])))
