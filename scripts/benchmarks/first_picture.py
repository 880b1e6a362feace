"""Runs the `irstep` command and prints the seconds to its first picture: first_picture.py START ARGUMENT...

START is the caller's `time.perf_counter()`, which on Linux is one clock for all processes.
"""

import sys
import time

from irstep_viewer.cli import main
from irstep_viewer.collector import tune_for_batch_work


def run_command() -> None:
    tune_for_batch_work()  # as the command does before these imports
    from irstep_viewer.window import launch

    show_window = launch.show_window

    def show_and_watch(session, saves_preferences):
        def report() -> None:
            print(time.perf_counter() - float(sys.argv[1]))
            window.close()

        window = show_window(session, saves_preferences=False)  # the user's arrangement neither counts nor changes
        window.pane.painted.connect(report)
        return window

    launch.show_window = show_and_watch
    main(sys.argv[2:])


run_command()
