"""Runs a runtime's Python code in a child process, which may be of another environment, and may crash or hang."""

import json
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy

from irstep.errors import IrstepError
from irstep.numerics.options import NotRunnableError, NumbersOptions
from irstep.processes import LineServer

_SERVER = Path(__file__).with_name("child_server.py")


class ChildPython:
    """The Python that runs a runtime's scripts. It starts on first use, and again after a crash."""

    def __init__(self, options: NumbersOptions) -> None:
        self._python = options.python or sys.executable
        self._timeout = options.timeout
        self._scratch = TemporaryDirectory(prefix="irstep-")
        self.folder = Path(self._scratch.name)
        self._server = LineServer(self._launch)

    def run(self, script: Path, packages: str, input_sets: Sequence[Sequence[Any]], **request: Any) -> list[Any]:
        """The results for each set of arguments.

        `script` defines `load(**request)`, which returns a function from a list of arrays to a list of arrays. It
        imports nothing of irstep. `packages` is what to `pip install` if one of its imports fails.
        """
        inputs, results = self.folder / "inputs.npz", self.folder / "results.npz"
        numpy.savez(inputs, *(array for arrays in input_sets for array in arrays))
        call = {"script": script, "inputs": inputs, "results": results, "sets": len(input_sets), "request": request}
        reply = self._ask(json.dumps(call, default=str))
        if "missing" in reply:
            advice = f"install it there with `pip install {packages}`, or name another Python with --python or F7"
            raise IrstepError(f"{self._python} lacks the runtime ({reply['missing']}): {advice}")
        if "error" in reply:
            raise NotRunnableError.from_output(reply["error"])
        with numpy.load(results) as stored:
            arrays = [stored[f"arr_{index}"] for index in range(len(stored))]
        count = len(arrays) // len(input_sets)
        return [arrays[index * count : (index + 1) * count] for index in range(len(input_sets))]

    def close(self) -> None:
        self._server.end()
        self._scratch.cleanup()

    def _ask(self, line: str) -> dict[str, str]:
        process = self._server.start()
        timer = threading.Timer(self._timeout, process.kill)
        timer.start()
        try:
            answer = self._server.ask(line)
        finally:
            timed_out = timer.finished.is_set() or not timer.is_alive()
            timer.cancel()
        if answer:
            return dict(json.loads(answer))
        status = process.wait()
        self._server.end()
        if timed_out:
            raise NotRunnableError.timed_out(self._timeout)
        said = (self.folder / "errors.log").read_text(errors="replace").splitlines()
        cause = next((text for text in said if "Check failed" in text), "".join(said[-1:]))
        raise NotRunnableError.from_output(f"the runtime ended with status {status}: {cause}")

    def _launch(self, **pipes: Any) -> subprocess.Popen[str]:
        try:
            with (self.folder / "errors.log").open("w") as errors:
                return subprocess.Popen([self._python, _SERVER], stderr=errors, **pipes)
        except OSError as error:
            raise IrstepError(f"cannot run {self._python}: {error.strerror}") from error
