"""Child processes: the words of a command that a user typed, and ending a process with all that it started."""

import os
import shlex
from contextlib import suppress

from irstep.errors import IrstepError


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
