"""Ending a child process together with all that it started."""

from contextlib import suppress


def kill_process_tree(pid: int) -> None:
    """Kill a process and its descendants, such as the compiler that a user's test script is waiting for."""
    import psutil

    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        parent.suspend()  # or it could start another child meanwhile
        for process in (*parent.children(recursive=True), parent):
            with suppress(psutil.Error):
                process.kill()
