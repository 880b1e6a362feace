"""The errors that irstep reports to its user as one line, without a traceback."""

USER_CODE_ERRORS = (Exception, SystemExit)
"""What to catch around a user's code, whose `sys.exit` must not end irstep."""


class IrstepError(Exception):
    """A request that cannot be carried out. The message says why, and what to do."""


class InputError(IrstepError):
    """Bad input, at a line of a file. An error about the whole file has line 1."""

    def __init__(self, file: str, line: int, cause: str) -> None:
        super().__init__(file, line, cause)
        self.file = file
        self.line = line
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause}"
