"""Lowers a module to the LLVM dialect with mlir-opt, and runs one function of it with mlir-runner."""

import re
import shutil
import signal
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy

from irstep.errors import IrstepError
from irstep.formats.mlir.running.harness import INPUT_FILE, MAIN, MALLOC, OUTPUT_FILE, SEPARATOR, Signature, harness
from irstep.numerics.options import NotRunnableError
from irstep.numerics.runtime import Arrays

_VERSIONS = range(40, 19, -1)
_FIRST_PASSES = {
    "transform.": ["test-transform-dialect-erase-schedule"],
    "tosa.": ["func.func(tosa-to-linalg-named,tosa-to-linalg)", "tosa-to-arith", "tosa-to-tensor"],
}
"""The passes that are needed only if the text has that dialect."""
_LOWERING = (
    *("convert-elementwise-to-linalg", "convert-tensor-to-linalg"),
    "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops}",
    *("convert-bufferization-to-memref", "convert-linalg-to-loops", "scf-forall-to-for", "convert-vector-to-scf"),
    *("expand-strided-metadata", "lower-affine", "convert-scf-to-cf", "arith-expand", "convert-math-to-funcs"),
    *("convert-vector-to-llvm", "convert-to-llvm", "convert-math-to-libm", "convert-to-llvm"),
    "reconcile-unrealized-casts",
)
_MODULE_OPENING = re.compile(r"^module\b.*\{\n", re.MULTILINE)
_FAST_MATH = re.compile(r"#llvm\.fastmath<[^>]*>")
_ADDRESS = re.compile(r"0x[0-9a-f]+")
_NUMBER = re.compile(r"-?(?:\d+\.?\d*(?:e[-+]?\d+)?|\bnan\b|\binf\b)")


class MlirRunner:
    def __init__(self, folder: Path, timeout: float) -> None:
        self._folder = folder
        self._timeout = timeout

    def run(
        self, text: str, signature: Signature, input_sets: Sequence[Arrays], first_pass: str, zeroed: int
    ) -> list[Arrays]:
        """The outputs for each set of arguments.

        Fresh memory holds NaN or -1, but zeros for the last `zeroed` sets, which shows what depends on it.
        """
        opt, runner, libraries = _tools()
        if first_pass:
            text = self._output([opt, f"--{first_pass}"], text, f"mlir-opt cannot run {first_pass}")
        passes = [name for dialect, names in _FIRST_PASSES.items() if dialect in text for name in names]
        pipeline = f"--pass-pipeline=builtin.module({','.join([*passes, *_LOWERING])})"
        lowered = self._output([opt, pipeline, "--mlir-disable-threading"], text, "mlir-opt cannot lower it")
        # With fast-math flags the backend would fuse and reorder by itself, and hide the rewrite that did so.
        lowered = _FAST_MATH.sub("#llvm.fastmath<none>", lowered)
        lowered = lowered.replace("llvm.call @malloc(", f"llvm.call @{MALLOC}(")
        fillers = [-1] * (len(input_sets) - zeroed) + [0] * zeroed
        main = harness(signature, [array.shape for array in input_sets[0]], fillers, lowered)
        program = _MODULE_OPENING.sub(lambda opening: opening[0] + main, lowered, 1)
        encoded = (
            slot.encoded(array)
            for arrays in input_sets
            for slot, array in zip(signature.arguments, arrays, strict=True)
        )
        (self._folder / INPUT_FILE).write_bytes(b"".join(encoded))
        command = [
            runner,
            "-O0",
            "-e",
            MAIN,
            "--entry-point-result=void",
            *(f"--shared-libs={path}" for path in libraries),
        ]
        printed = _ADDRESS.sub("", self._output(command, program, "mlir-runner cannot run it")).split(SEPARATOR)
        try:
            with (self._folder / OUTPUT_FILE).open("rb") as file:
                return [
                    signature.read_outputs(file, arrays, numpy.array(_NUMBER.findall(printed[index]), float))
                    for index, arrays in enumerate(input_sets)
                ]
        except (ValueError, TypeError, IndexError) as error:
            raise NotRunnableError("the program ended early, or returned a broken buffer", True) from error

    def _output(self, command: Sequence[str], text: str, failure: str) -> str:
        try:
            done = subprocess.run(
                command,
                input=text,
                capture_output=True,
                cwd=self._folder,
                timeout=self._timeout,
                encoding="utf-8",
                errors="replace",
            )
        except subprocess.TimeoutExpired as error:
            raise NotRunnableError.timed_out(self._timeout) from error
        if done.returncode < 0:
            raise NotRunnableError(f"{failure}: {signal.strsignal(-done.returncode)}", may_depend_on_arguments=True)
        if done.returncode:
            lines = done.stderr.splitlines()
            cause = next((line for line in lines if "error" in line.lower()), "".join(lines[:1]))
            raise NotRunnableError.from_output(f"{failure}: {cause.rpartition('error: ')[2]}")
        return done.stdout


@cache
def _tools() -> tuple[str, str, list[Path]]:
    """mlir-opt and mlir-runner of one version, and the libraries that print for them."""
    for suffix in ("", *(f"-{version}" for version in _VERSIONS)):
        opt, runner = shutil.which(f"mlir-opt{suffix}"), shutil.which(f"mlir-runner{suffix}")
        if opt and runner:
            folder = Path(runner).resolve().parents[1] / "lib"
            found = (
                min(folder.glob(f"lib{name}.*"), default=None) for name in ("mlir_c_runner_utils", "mlir_runner_utils")
            )
            return opt, runner, [path for path in found if path]
    raise IrstepError(
        "mlir-opt and mlir-runner are not on PATH: install MLIR 20 or later, such as Debian's mlir-22-tools"
    )
