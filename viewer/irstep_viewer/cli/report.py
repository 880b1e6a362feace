"""Printing results, as text or JSON."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import click

_CONTROL = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f]")


def report(as_json: bool, data: dict[str, Any], lines: Iterable[str], err: bool = False) -> None:
    if as_json:
        click.echo(json.dumps(data))
    else:
        say(lines, err)


def say(lines: Iterable[str], err: bool = False) -> None:
    """Print lines that may quote the IR, whose control characters must not reach the terminal."""
    text = "".join(f"{line}\n" for line in lines)
    click.echo(_CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text), nl=False, err=err)


@contextmanager
def prints_aside() -> Iterator[None]:
    """Send what a user's rules print to standard error, even from a child process: standard output is the result."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
