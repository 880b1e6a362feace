"""Child processes: a user's command, a server that answers line by line, and ending all that a process started."""

import os
import shlex
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress

from irstep.errors import IrstepError


class LineServer:
    """A child process that answers each line with one line. It starts when first needed, and again after `end`."""

    def __init__(self, launch: Callable[..., subprocess.Popen[str]]) -> None:
        """`launch` starts the process, and passes its keyword arguments on to `Popen`."""
        self._launch = launch
        self._child: subprocess.Popen[str] | None = None
        self._lock = threading.Lock()
        self._unanswered: tuple[subprocess.Popen[str], str] | None = None

    def start(self) -> subprocess.Popen[str]:
        with self._lock:
            if self._child is None:
                pipe, flags = subprocess.PIPE, getattr(subprocess, "CREATE_NO_WINDOW", 0)
                self._child = self._launch(stdin=pipe, stdout=pipe, encoding="ascii", creationflags=flags)
            return self._child

    def announce(self, line: str) -> None:
        """Let the process work on the line that will be asked next, while the caller goes on."""
        with suppress(OSError, ValueError):
            self._send(self.start(), line)

    def ask(self, line: str) -> str | None:
        """The answer to a line; None if the process has died, in which case the caller must call `end`."""
        child = self.start()
        assert child.stdout
        with suppress(OSError, ValueError):
            self._send(child, line)
            answer, self._unanswered = child.stdout.readline(), None
            if answer.endswith("\n"):
                return answer
        return None

    def _send(self, child: subprocess.Popen[str], line: str) -> None:
        assert child.stdin and child.stdout
        if self._unanswered == (child, line):
            return
        if self._unanswered and self._unanswered[0] is child:
            child.stdout.readline()  # the answer to a line that was announced and never asked
        self._unanswered = child, line
        print(line, file=child.stdin, flush=True)

    def end(self) -> None:
        """Kill the process. Any thread may call this."""
        with self._lock:
            child, self._child = self._child, None
        if child is not None:
            with suppress(OSError), child:
                child.kill()


def split_command(typed: str) -> tuple[str, ...]:
    """The words of a command, as a shell would split them. No shell is started."""
    lexer = shlex.shlex(typed, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if os.name == "nt":
        lexer.escape = ""  # there a backslash separates the parts of a path
    try:
        words = tuple(lexer)
    except ValueError as error:
        raise IrstepError(f"cannot read the command {typed}: {str(error).lower()}") from error
    if not words:
        raise IrstepError("the command is empty; name the program to run")
    return words


def kill_process_tree(pid: int) -> None:
    """Kill a process and its descendants, such as the compiler that a user's test script is waiting for."""
    import psutil

    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        parent.suspend()  # or it could start another child meanwhile
        for process in (*parent.children(recursive=True), parent):
            with suppress(psutil.Error):
                process.kill()
