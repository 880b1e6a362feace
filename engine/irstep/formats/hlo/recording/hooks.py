"""Switches on XLA's dumps and its log of rewrites. This also runs inside the user's Python, without irstep."""

from __future__ import annotations

import os
import re
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

if TYPE_CHECKING:
    from irstep.record.hooks.process import RecordedProcess, RecordedPython

_FLAG = r"""--(xla_dump_\w+)(?:=(?:"([^"]*)"|'([^']*)'|(\S*)))?"""
_DUMPS = ["*module_*"]
_PASS_DUMP = r"\.\d{4,}\.[^.]+\.after_"
_TEXT_DUMP = r"(?:_optimizations|\.after_).*\.txt$"
_OTHER_FORMS = ("proto", "dot", "html", "url")
_LOG_LEVELS = {
    "hlo_pass_pipeline": 1,
    "dump": 1,
    "hlo_computation": 10,
    "instruction_fusion": 5,
    "algebraic_simplifier": 4,
    "hlo_cse": 4,
    "hlo_constant_folding": 4,
}
_OPERAND_LEVELS = {"hlo_instruction": 3}
"""These log changes of single operands, but also each visit of an op, which makes the log four times as large."""
_SEVERITY, _MODULES = "TF_CPP_MIN_LOG_LEVEL", "TF_CPP_VMODULE"
_VERBOSITY = "TF_CPP_MAX_VLOG_LEVEL"
WHOLE_CONSTANTS = "IRSTEP_XLA_WHOLE_CONSTANTS"


def set_flags(process: RecordedProcess, own_folder_flags: str = "") -> None:
    """Have XLA dump each pass as text: into the user's folder if there is one, or else into the process's."""
    flags = (process.users_value("XLA_FLAGS") or "").strip()
    if flags and not flags.startswith("-"):  # XLA takes such a value for the name of a file of flags
        if not os.path.isfile(flags):  # noqa: PTH113 (Path.is_file raises for an overlong name)
            return
        flags = Path(flags).read_text().strip()
    chosen = {name: "".join(value) for name, *value in re.findall(_FLAG, flags)}
    added = ["--xla_dump_hlo_as_text"] + ["--xla_dump_hlo_pass_re=.*"] * (not chosen.get("xla_dump_hlo_pass_re"))
    added += ["--xla_dump_large_constants=true"] * (WHOLE_CONSTANTS in process.environment)
    if chosen.get("xla_dump_to") == "-":
        process.note("XLA was not recorded, because --xla_dump_to=- sends its dumps to standard output")
        return
    if chosen.get("xla_dump_to"):
        _watch(process, chosen)
    else:
        added += [f'--xla_dump_to="{process.folder.as_posix()}"', own_folder_flags]
    process.set_variable("XLA_FLAGS", " ".join([flags, *added]).strip())


def control_flags(process: RecordedPython) -> None:
    process.control_variables(["XLA_FLAGS"], lambda: set_flags(process))


def set_log_levels(process: RecordedProcess) -> None:
    """Have XLA log its rewrites, as well as whatever the user asked for."""
    levels = _users_log_levels(process)
    for name, level in _own_log_levels(process).items():
        levels[name] = max(level, levels.get(name, 0))
    process.set_variable(_MODULES, ",".join(f"{name}={level}" for name, level in levels.items()))
    process.set_variable(_SEVERITY, "0")


def control_log_levels(process: RecordedPython) -> None:
    process.control_variables([_MODULES, _SEVERITY], lambda: set_log_levels(process))


def divert_log(process: RecordedPython) -> None:
    """Take the log out of this process's own standard error, so that it lies beside this process's dumps."""
    process.divert(log_diversion(process))


def log_diversion(process: RecordedProcess) -> tuple[int, list[tuple[Any, ...]], str]:
    """The fields of a `Diversion` that leaves the user those of XLA's messages that they would see without irstep."""
    severity = process.users_value(_SEVERITY) or "0"
    hidden = "IWE"[: int(severity)] if severity.isdecimal() else ""
    own = _own_log_levels(process)
    asked = set() if hidden else set(own if process.users_value(_VERBOSITY) else _users_log_levels(process))

    def section(
        letters: str,
        files: str,
        message: str = "",
        inside: str = r"\t%|  old (?:broadcast|user): %",
        shown: bool = False,
    ) -> tuple[Any, ...]:
        """Abseil starts a line with the severity and the date; TensorFlow's older logger, with the year."""
        starts = (*(f"{letter}{tens}" for letter in letters for tens in "01"), time.strftime("%Y-"))
        prefix = rf"(?:[{letters}]\d{{4}} [\d:.]+ +\d+ |[\d-]{{10}} [\d:.]+ [{letters}] )"
        return starts, rf"{prefix}(?:\S*/)?(?:{files})\.(?:cc|h):\d+\] {message}", inside, "", shown

    ours = "|".join(sorted(set(own) - asked))
    sections = [section("I", "|".join(sorted(asked)), shown=True)] if asked else []
    if ours:
        sections += [
            section("I", ours, "Cloning ", inside=r"\n"),
            section("I", ours, "CloneWithNewOperands:", inside="  %"),
            section("I", ours),
        ]
    return 2, sections + ([section(hidden, r"\w+")] if hidden else []), "xla.log"


def _own_log_levels(process: RecordedProcess) -> dict[str, int]:
    """The levels that irstep needs. A check of the numbers needs more of them, as it runs only exact steps."""
    return {**_LOG_LEVELS, **(_OPERAND_LEVELS if WHOLE_CONSTANTS in process.environment else {})}


def _users_log_levels(process: RecordedProcess) -> dict[str, int]:
    return {name: int(level) for name, level in re.findall(r"([^,=\s]+)=(\d+)", process.users_value(_MODULES) or "")}


def follow_compiler_options(process: RecordedPython) -> None:
    """Find the dumps of `jax.jit(..., compiler_options={"xla_dump_to": ...})`, which overrides the variable."""

    @process.instead_of(sys.modules["jax._src.compiler"], "get_compile_options")
    def get_and_watch(get_options: Any, *arguments: Any, **keywords: Any) -> Any:
        with process.errors_as_notes("the dumps in the folder that compiler_options names were not recorded"):
            chosen = {name: str(value) for name, value in (keywords.get("env_options_overrides") or {}).items()}
            if chosen.get("xla_dump_to", "-") != "-":
                _watch(process, chosen)
        return get_options(*arguments, **keywords)


def save_arguments(process: RecordedPython) -> None:
    """Keep the arguments with which JAX first calls each executable."""
    called: WeakSet[Any] = WeakSet()

    @process.instead_of(sys.modules["jax._src.interpreters.pxla"].ExecuteReplicated, "__call__")
    def save_and_call(call: Any, self: Any, *arguments: Any) -> Any:
        with process.errors_as_notes("the arguments of a function were not saved, so it is checked on seeded ones"):
            if self not in called:
                called.add(self)
                kept = [argument for index, argument in enumerate(arguments) if index in self.kept_var_idx]
                plain = [getattr(argument, "_base_array", argument) for argument in kept]  # random keys wrap an array
                process.save_arguments(re.sub(r"[^\w-]", "_", self.name).rstrip("_"), plain)
        return call(self, *arguments)


def _watch(process: RecordedProcess, chosen: dict[str, str]) -> None:
    """Collect dumps from the user's own folder.

    XLA has one dump folder, so it writes to the user's, and irstep takes out what the user did not ask for.
    """
    switched_on = {name for name, value in chosen.items() if value.lower() not in ("false", "0")}
    forms = {form for form in ("text", *_OTHER_FORMS) if f"xla_dump_hlo_as_{form}" in switched_on}
    added = [_PASS_DUMP] * (not chosen.get("xla_dump_hlo_pass_re")) + [_TEXT_DUMP] * bool(forms and "text" not in forms)
    process.watch(chosen["xla_dump_to"], _DUMPS, "|".join(added))
