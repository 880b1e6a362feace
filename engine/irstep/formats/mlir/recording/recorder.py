"""Records MLIR's `*-opt` tools, `iree-compile` and Triton, which print their dumps on standard error."""

import re
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from irstep.formats.mlir.recording import hooks
from irstep.formats.mlir.reports.debug_log import switches
from irstep.formats.mlir.reports.reruns import MlirRerunner
from irstep.record import Diversion, Launch, Recorder, Section

_HEADERS = ("// -----// IR Dump ", "// -----// SoftwarePipeliner internal IR Dump ")
_DUMP_LINE = r'[ \t\n}^]|\r\n|[#!][\w.$-]+ = |\{-#|#-\}|module\b|"\w+\.[\w.]+"\(|\w+\.[\w.]+ [@a-zA-Z{]'
_FLAGS = ("mlir-print-ir-before-all", "mlir-print-ir-after-all", "mlir-disable-threading")
_CHOOSES_DUMPS = re.compile(r"mlir-print-ir-(?:before|after)(?:-all)?")
_TREE = "mlir-print-ir-tree-dir"
_HELP_SECONDS = 30


def mlir_errors(shown: str = "(?!)", hides_debug_log: bool = False) -> Diversion:
    """The dumps and the debug log on standard error. The user sees the dumps whose first line matches `shown` too."""
    dump, debug_log = Section(_HEADERS, inside=_DUMP_LINE), switches.debug_section(_DUMP_LINE, not hides_debug_log)
    return Diversion(2, (dump._replace(first_line=shown, shown=True), dump, debug_log), keep_the_rest=True)


class MlirRecorder(Recorder):
    compilers = ("MLIR's *-opt tools", "iree-compile", "Triton")
    # The excepted tools are not MLIR's, and reject its flags.
    tools = re.compile(
        r"(?:(?!(?:hlo|spirv|wasm|xdsl)-opt)[\w.-]+-opt|iree-compile)(?:-[\d.]+)?(?:\.exe)?", re.IGNORECASE
    )
    rerunner = MlirRerunner()

    def prepare(self, launch: Launch) -> None:
        if launch.tool is None:
            errors = [[mlir_errors(shown, hides) for hides in (False, True)] for shown in ("(?!)", "")]
            types = () if launch.options.passes_only else (*switches.TYPES, *switches.TRITON_TYPES)
            launch.add_hook(hooks.set_up_triton, "triton.compiler.compiler", errors=errors, debug_types=types)
            return
        start = launch.tool + 1
        flags = _flags(launch.command[start:])
        logs_rewrites = not switches.is_on(flags) and switches.switch_on(launch)
        if any(map(_CHOOSES_DUMPS.fullmatch, flags)):
            launch.diversions.append(mlir_errors("", logs_rewrites))
        else:
            # IREE runs thousands of passes on single functions, too many to print the whole module for each.
            is_iree = Path(launch.command[launch.tool]).name.startswith("iree-compile")
            wanted = _FLAGS if is_iree else (*_FLAGS, "mlir-print-ir-module-scope")
            launch.command[start:start] = [f"--{flag}" for flag in wanted if flag not in flags]
            shown = ".* Failed" if "mlir-print-ir-after-failure" in flags else "(?!)"
            launch.diversions.append(mlir_errors(shown, logs_rewrites))
        if flags.get(_TREE):
            users_own = any(map(_CHOOSES_DUMPS.fullmatch, flags)) or "mlir-print-ir-after-failure" in flags
            launch.watch(flags[_TREE], ["**/*.mlir"], added="" if users_own else ".")

    def collect(self, launch: Launch, status: int) -> None:
        log = launch.folder / mlir_errors().log
        if launch.tool is None or switches.is_on(_flags(launch.command[launch.tool + 1 :])):
            return  # the debug log has every rewrite
        if not launch.options.passes_only and status in (0, 1) and log.exists():
            from irstep.formats.mlir.reports.reruns.recording import rerun_recorded_passes

            tool, *arguments = launch.original_command[launch.tool :]
            rerun_recorded_passes([tool, *_with_response_files(arguments)], log)

    def accepts(self, tool: str) -> bool:
        """Whether the tool's `--help` lists the flags."""
        try:
            done = subprocess.run(
                [tool, "--help"], stdin=subprocess.DEVNULL, capture_output=True, timeout=_HELP_SECONDS, check=False
            )
        except (OSError, subprocess.TimeoutExpired):
            return False
        return _FLAGS[0].encode() in done.stdout


def _flags(arguments: Sequence[str]) -> dict[str, str]:
    """Each flag that is not switched off, without its dashes, and the text after its `=` or else the next word."""
    words = list(_with_response_files(arguments))
    flags = {}
    for word, following in zip(words, [*words[1:], ""], strict=False):
        name, equals, value = word.lstrip("-").partition("=")
        if word.startswith("-") and value not in ("false", "0"):
            flags[name] = value if equals else following
    return flags


def _with_response_files(arguments: Sequence[str]) -> Iterator[str]:
    """The arguments, with the further ones that LLVM's tools read from each `@FILE`."""
    for word in arguments:
        yield word
        if word.startswith("@") and Path(word[1:]).is_file():
            with suppress(OSError, ValueError):
                yield from shlex.split(Path(word[1:]).read_text())
