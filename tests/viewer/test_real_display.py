"""The real window on an X server of its own, with real key presses."""

import os
import shutil
import subprocess
import sys

import pytest

from examples import MINDSPORE

pytestmark = pytest.mark.skipif(not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool")

# The command line as users run it, which also prints the step of each painted picture.
REPORTING = """
import faulthandler, sys
from irstep_viewer.cli import main
from irstep_viewer.window.main_window import MainWindow

def show(window, show=MainWindow.show):
    window.pane.canvas.painted.connect(lambda: print(window.model.cursor.number, flush=True))
    show(window)

MainWindow.show = show
faulthandler.dump_traceback_later(60, exit=True)
main()
"""


@pytest.fixture
def environment(tmp_path):
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x720x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        display = f":{server.stdout.readline().strip()}"
        yield os.environ | {"DISPLAY": display, "QT_QPA_PLATFORM": "xcb", "XDG_CONFIG_HOME": str(tmp_path)}
        server.terminate()


def test_keys_step_through_a_real_dump(environment):
    def xdotool(*words):
        subprocess.run(["xdotool", *words], env=environment, check=True, timeout=30)

    command = [sys.executable, "-c", REPORTING, MINDSPORE, "-p", "updatestate", "--step", "1"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as window:
        assert "1\n" in window.stdout
        xdotool("search", "--sync", "--onlyvisible", "--name", "irstep", "windowfocus", "--sync")
        for key, step in (("Right", 2), ("Right", 3), ("Left", 2), ("Home", 0)):
            xdotool("key", key)
            assert f"{step}\n" in window.stdout
        xdotool("key", "ctrl+q")
        assert window.wait() == 0
