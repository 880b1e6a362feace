"""Saves the window on a model's overview, with its stack of layers open. Usage: MODEL OUT.png"""

import sys

from PySide6.QtWidgets import QApplication

from irstep.jobs import Job
from irstep_viewer.window.main_window import MainWindow
from irstep_viewer.window.screenshot import save_when_painted
from irstep_viewer.window.state.layers import find_layers, visit_layer
from irstep_viewer.window.state.model import Topic
from irstep_viewer.window.state.session import Session

application, session = QApplication([]), Session()
window, model = MainWindow(session, saves_preferences=False), session.model
window.resize(1440, 1060)
model.observe(Topic.RUN, lambda changed: model.run and visit_layer(model, find_layers(model, "attn")[0].layers))
session.open(Job(path=sys.argv[1]))
window.show()
sys.exit(save_when_painted(window, sys.argv[2], None))
