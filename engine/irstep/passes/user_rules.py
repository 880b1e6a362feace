"""Loads a user's file of rules."""

import runpy
import sys
import traceback
from pathlib import Path

from irstep.errors import USER_CODE_ERRORS, InputError
from irstep.rewrite import Pass, Pipeline, Rule


def load_rules(file: str) -> list[Pass | Pipeline]:
    """The passes that the file declares. Rules that it puts in no pass make one, named after the file."""
    path = Path(file).absolute()
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # last, so that a neighbour hides no module that irstep needs
    try:
        names = runpy.run_path(str(path), run_name=path.stem)
    except SyntaxError as error:
        raise InputError(error.filename or file, error.lineno or 1, f"SyntaxError: {error.msg}") from error
    except USER_CODE_ERRORS as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        cause = error.strerror if isinstance(error, OSError) and not lines else f"{type(error).__name__}: {error}"
        raise InputError(file, (lines and lines[-1]) or 1, str(cause)) from error
    passes = [entry for entry in names.values() if isinstance(entry, Pass | Pipeline)]
    placed = {rule for entry in passes for rule in entry.rules}
    if loose := [rule for rule in names.values() if isinstance(rule, Rule) and rule not in placed]:
        passes.append(Pass(path.stem, loose, summary=f"The rules of {path.name}"))
    if not passes:
        raise InputError(file, 1, "the file declares no rule; write one with @irstep.rule")
    return passes
