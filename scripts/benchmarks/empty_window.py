"""Shows a window with one label and prints the seconds to its first frame: empty_window.py START

It uses nothing of irstep, so it is the least that any program on PySide takes. START is as in first_picture.py.
"""

import builtins
import sys
import time

plain_import = builtins.__import__
import PySide6  # noqa: E402, F401

builtins.__import__ = plain_import  # as irstep does, since PySide's wrapper slows every later import

from PySide6.QtCore import Qt  # noqa: E402
from PySide6.QtWidgets import QApplication, QLabel  # noqa: E402


class Window(QLabel):
    def paintEvent(self, event):
        super().paintEvent(event)
        print(time.perf_counter() - float(sys.argv[1]))
        application.exit()


application = QApplication(["empty", "-style", "Fusion"])
window = Window("empty", alignment=Qt.AlignmentFlag.AlignCenter)
window.resize(1440, 900)
window.show()
application.exec()
