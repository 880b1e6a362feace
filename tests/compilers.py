"""Finds the real compilers that some tests need. Such a test skips where its compiler is not installed."""

import os
from pathlib import Path

import pytest

ENVIRONMENTS = Path(os.environ.get("IRSTEP_COMPILERS", Path(__file__).resolve().parents[1] / ".venv" / "compilers"))


def python_with(compiler):
    """The Python of the environment `jax`, `paddle`, `mindspore` or `iree`; skips the test if there is none."""
    python = ENVIRONMENTS / compiler / "bin" / "python"
    if not python.exists():
        pytest.skip(f"{compiler} is not installed: scripts/test-compilers installs it")
    return str(python)
