"""Shows an IR or a trace from Python: inline in a notebook, or in the window."""

import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import irstep
from irstep import Cursor
from irstep_viewer.picture.export import svg_of
from irstep_viewer.picture.scene import Side
from irstep_viewer.picture.theme import DARK, LIGHT


@dataclass(frozen=True)
class Picture:
    """An SVG picture that a notebook shows inline."""

    svg: str = field(repr=False)

    def _repr_svg_(self) -> str:
        return self.svg


def show(
    ir: object, step: int | None = None, *, whole: bool = False, view: Side = "both", dark: bool = False
) -> Picture:
    """Draw a cursor, or anything that `irstep.parse` takes. The cursor stays where it is."""
    cursor = _cursor(ir)
    start = cursor.offset
    try:
        if step is not None:
            cursor.seek(step)
        return Picture(svg_of(cursor, whole=whole, view=view, theme=DARK if dark else LIGHT))
    finally:
        cursor.seek_offset(start)


def open_window(ir: object) -> subprocess.Popen[bytes]:
    """Open the window on a cursor's trace and step, or on anything that `irstep.parse` takes.

    It has a process of its own, so the caller goes on. A script stays until the window is closed.
    """
    cursor, folder = _cursor(ir), TemporaryDirectory(prefix="irstep-")
    path = Path(folder.name, "trace.irstep")
    irstep.save(cursor, path)
    command = [sys.executable, "-P", "-m", "irstep_viewer", "open", str(path), "--step", str(cursor.number)]
    window = subprocess.Popen(command, stdin=subprocess.DEVNULL)

    def keep_the_file() -> None:
        with folder:
            window.wait()

    Thread(target=keep_the_file).start()
    return window


def _cursor(ir: object) -> Cursor:
    return ir if isinstance(ir, Cursor) else irstep.parse(ir)
