"""Runs at the start of each Python of a recorded command, and installs the recorders' hooks there.

That Python may be as old as 3.7 and need not have irstep, so the package `hooks` is loaded by its path.
"""

import importlib
import importlib.util
import sys
from pathlib import Path


def _install_hooks() -> None:
    file = Path(__file__).parent.with_name("hooks") / "__init__.py"
    spec = importlib.util.spec_from_file_location("_irstep_hooks", str(file))
    assert spec is not None and spec.loader is not None
    package = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    package.install()


def _run_the_users_sitecustomize() -> None:
    """Import the `sitecustomize` that this file hides, if the user's Python has one."""
    here = Path(__file__).parent
    sys.path[:] = [entry for entry in sys.path if Path(entry) != here]
    this = sys.modules.pop(__name__)
    try:
        if importlib.util.find_spec(__name__):
            importlib.import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, this)


if __name__ == "sitecustomize":
    try:
        _install_hooks()
    finally:
        _run_the_users_sitecustomize()
