"""Adds the dump switches to the user's XLA_FLAGS. This also runs inside the user's Python, without irstep."""

from __future__ import annotations

import os
import re
import sys
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from irstep.record.hooks.process import RecordedProcess, RecordedPython

_FLAG = r"""--(xla_dump_\w+)(?:=(?:"([^"]*)"|'([^']*)'|(\S*)))?"""
_DUMPS = ["*module_*"]
_PASS_DUMP = r"\.\d{4,}\.[^.]+\.after_"
_TEXT_DUMP = r"(?:_optimizations|\.after_).*\.txt$"
_OTHER_FORMS = ("proto", "dot", "html", "url")


def set_flags(process: RecordedProcess, own_folder_flags: str = "") -> None:
    """Have XLA dump each pass as text: into the user's folder if there is one, or else into the process's."""
    flags = (process.users_value("XLA_FLAGS") or "").strip()
    if flags and not flags.startswith("-"):  # XLA takes such a value for the name of a file of flags
        if not os.path.isfile(flags):  # noqa: PTH113 (Path.is_file raises for an overlong name)
            return
        flags = Path(flags).read_text().strip()
    chosen = {name: "".join(value) for name, *value in re.findall(_FLAG, flags)}
    added = ["--xla_dump_hlo_as_text"] + ["--xla_dump_hlo_pass_re=.*"] * (not chosen.get("xla_dump_hlo_pass_re"))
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


def follow_compiler_options(process: RecordedPython) -> None:
    """Find the dumps of `jax.jit(..., compiler_options={"xla_dump_to": ...})`, which overrides the variable."""
    compiler: Any = sys.modules["jax._src.compiler"]
    get_options = compiler.get_compile_options

    @wraps(get_options)
    def get_and_watch(*arguments: Any, **keywords: Any) -> Any:
        with process.failing_soft("the dumps in the folder that compiler_options names were not recorded"):
            chosen = {name: str(value) for name, value in (keywords.get("env_options_overrides") or {}).items()}
            if chosen.get("xla_dump_to", "-") != "-":
                _watch(process, chosen)
        return get_options(*arguments, **keywords)

    compiler.get_compile_options = get_and_watch


def _watch(process: RecordedProcess, chosen: dict[str, str]) -> None:
    """XLA has one dump folder, so it writes to the user's, and irstep takes out what the user did not ask for."""
    switched_on = {name for name, value in chosen.items() if value.lower() not in ("false", "0")}
    forms = {form for form in ("text", *_OTHER_FORMS) if f"xla_dump_hlo_as_{form}" in switched_on}
    added = [_PASS_DUMP] * (not chosen.get("xla_dump_hlo_pass_re")) + [_TEXT_DUMP] * bool(forms and "text" not in forms)
    process.watch(chosen["xla_dump_to"], _DUMPS, "|".join(added))
