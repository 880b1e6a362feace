import gzip
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PySide6.QtGui import QImage

from irstep.jobs import Job
from irstep_viewer.window.launch import show_window
from irstep_viewer.window.panels.base import Panel
from irstep_viewer.window.state.session import Session

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it is about X11 and /proc")


def start(tmp_path, *arguments, **environment):
    settings = {"QT_QPA_PLATFORM": "offscreen", "XDG_CONFIG_HOME": str(tmp_path), **environment}
    variables = {name: value for name, value in {**os.environ, **settings}.items() if value}
    command = [sys.executable, "-m", "irstep_viewer", *map(str, arguments)]
    return subprocess.Popen(command, env=variables, stdin=subprocess.PIPE, stderr=subprocess.PIPE)


def finish(process, given=b""):
    error = process.communicate(given, timeout=120)[1].decode()
    return process.returncode, error


def test_a_screenshot_of_a_step_from_standard_input(tmp_path, negations):
    process = start(tmp_path, "-", "-p", "fuse", "--step", 1, "--screenshot", tmp_path / "shot.png")
    assert finish(process, gzip.compress(negations.read_bytes())) == (0, "")
    assert QImage(str(tmp_path / "shot.png")).width() == 1440


@on_linux
def test_two_pipes_are_compared(tmp_path, negations):
    script = '"$0" -m irstep_viewer <(cat "$1") <(sed s/negate/abs/ "$1" | gzip) --screenshot "$2"'
    variables = {**os.environ, "QT_QPA_PLATFORM": "offscreen", "XDG_CONFIG_HOME": str(tmp_path)}
    command = ["bash", "-c", script, sys.executable, negations, tmp_path / "shot.png"]
    done = subprocess.run(command, env=variables, capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")
    assert QImage(str(tmp_path / "shot.png")).width() == 1440


@pytest.mark.parametrize(("text", "cause"), [(b"", "<stdin>:1: the file is empty"), (b"\0\1\2", "<stdin>:1: ")])
def test_a_screenshot_of_bad_input_is_an_error(tmp_path, text, cause):
    status, error = finish(start(tmp_path, "-", "--screenshot", tmp_path / "shot.png"), text)
    assert status == 2 and error.startswith(cause) and not (tmp_path / "shot.png").exists()


@on_linux
def test_without_a_display_it_says_what_to_do(tmp_path):
    status, error = finish(start(tmp_path, QT_QPA_PLATFORM="", DISPLAY="", WAYLAND_DISPLAY="", XDG_SESSION_TYPE=""))
    assert status == 2 and "there is no display" in error and "irstep export" in error


@on_linux
def test_a_worker_dies_with_a_window_that_is_killed(tmp_path, negations, write_rule):
    note = tmp_path / "pid"
    (rules,) = write_rule(f"import os; open({str(note)!r}, 'w').write(str(os.getpid()))", "while True: pass")
    process = start(tmp_path, negations, "--rules", rules, "-p", "mine")
    while not (note.exists() and note.read_text()):
        assert process.poll() is None
        time.sleep(0.05)
    process.kill()
    finish(process)  # standard error closes only when the worker, which shares it, has ended
    status = Path("/proc", note.read_text(), "cmdline")
    assert not status.exists() or not status.read_bytes()


@on_linux
def test_a_library_that_does_not_load_is_named_with_its_package(tmp_path):
    (tmp_path / "libEGL.so.1").touch()
    status, error = finish(start(tmp_path, LD_LIBRARY_PATH=str(tmp_path)))
    assert status == 2 and "apt-get install" in error and "libegl1" in error


def test_pyside_has_started_before_anything_is_read(negations):
    script = (
        "import os, sys; from irstep.jobs import Job; from irstep_viewer.window import launch\n"
        "launch.Session.open = lambda *_, **__: os._exit(0 if 'shiboken6' in sys.modules else 1)\n"
        "launch.launch(Job(path=sys.argv[1]))"
    )
    assert subprocess.run([sys.executable, "-c", script, negations], timeout=120, check=False).returncode == 0


def test_the_panels_fill_by_themselves_after_the_first_picture(qtbot, negations):
    session = Session()
    session.open(Job(path=str(negations)))
    window = show_window(session, saves_preferences=False)
    qtbot.addWidget(window)
    assert window.findChildren(Panel) == []
    qtbot.waitUntil(lambda: len(window.findChildren(Panel)) == 3, timeout=60_000)
