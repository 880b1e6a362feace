"""Explains what to do when Qt cannot open a window, where Qt itself would abort the process."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

_XCB_PACKAGES = {
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxkbcommon.so.0": "libxkbcommon0",
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libglib-2.0.so.0": "libglib2.0-0",
}
_WITHOUT_A_WINDOW = (
    "Without a window: `irstep export` writes pictures, and `irstep run --trace` a file to open elsewhere."
)


def failure_message(detail: str) -> str:
    """Why no window can open, and what to do. `detail` is what Qt or the loader said."""
    on_x11 = sys.platform == "linux" and os.environ.get("QT_QPA_PLATFORM", "xcb") == "xcb"
    if on_x11 and not os.environ.get("DISPLAY") and not os.environ.get("WAYLAND_DISPLAY"):
        cause = "there is no display. Run it on a desktop, or connect with `ssh -X`."
    elif sys.platform == "linux" and (missing := [name for name in _XCB_PACKAGES if not _loads(name)]):
        packages = " ".join(_XCB_PACKAGES[name] for name in missing)
        cause = f"Qt needs {', '.join(missing)}. On Debian and Ubuntu: sudo apt-get install {packages}"
    elif on_x11 and os.environ.get("DISPLAY"):
        cause = f"the display {os.environ['DISPLAY']} does not answer. Check DISPLAY, or connect with `ssh -X`."
    else:
        cause = detail.strip().partition("\n")[0]
    return f"irstep cannot open a window: {cause}\n{_WITHOUT_A_WINDOW}"


def exit_on_qt_failure() -> AbstractContextManager[None]:
    """A context for creating the QApplication. If Qt fails, it prints the cause and exits with status 2."""
    said: list[str] = []

    def listen(message: str, is_fatal: bool) -> None:
        said.append(message)
        if is_fatal:
            print(failure_message(said[0]), file=sys.stderr, flush=True)
            os._exit(2)

    return _qt_message_handler(listen)


def without_platform_warnings() -> AbstractContextManager[None]:
    """A context that hides the offscreen platform's warnings about features that need a screen."""

    def listen(message: str, is_fatal: bool) -> None:
        if not message.startswith("This plugin does not support"):
            print(message, file=sys.stderr)

    return _qt_message_handler(listen)


@contextmanager
def _qt_message_handler(listen: Callable[[str, bool], None]) -> Iterator[None]:
    from PySide6.QtCore import QtMsgType, qInstallMessageHandler

    earlier = qInstallMessageHandler(lambda kind, context, message: listen(message, kind == QtMsgType.QtFatalMsg))
    try:
        yield
    finally:
        qInstallMessageHandler(earlier)


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
