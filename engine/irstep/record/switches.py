"""The environment and the flags that make each compiler dump its IR."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

_OPT_TOOL = re.compile(r"(?!(?:hlo|spirv|wasm|xdsl)-opt)[\w.-]+-opt(?:-[\d.]+)?(?:\.exe)?", re.IGNORECASE)
"""The excepted tools are not MLIR's, and reject its flags."""

_OPT_FLAGS = (
    "--mlir-print-ir-before-all",
    "--mlir-print-ir-after-all",
    "--mlir-print-ir-module-scope",
    "--mlir-disable-threading",
)


def environment(dumps: Path, split_substitutions: bool) -> dict[str, str]:
    """The user's environment with every compiler's switches, since a command does not say which it will load."""
    xla = f'--xla_dump_to="{dumps.as_posix()}" --xla_dump_hlo_pass_re=.* --xla_dump_hlo_as_text'
    startup = str(Path(__file__).with_name("startup"))
    switches = {
        "MS_DEV_SAVE_GRAPHS": "3",
        "MS_DEV_SAVE_GRAPHS_PATH": str(dumps),
        "MS_OM_PATH": str(dumps),  # where a failed compilation writes analyze_fail.ir
        "XLA_FLAGS": f"{os.environ.get('XLA_FLAGS', '')} {xla}".strip(),
        "FLAGS_print_ir": "1",
        # What comes from a cache runs no pass.
        "MS_COMPILER_CACHE_ENABLE": "0",
        "JAX_ENABLE_COMPILATION_CACHE": "false",
        "PYTHONPATH": os.pathsep.join(filter(None, [startup, os.environ.get("PYTHONPATH")])),
        # The output goes through a pipe, where Python would hold it back.
        "PYTHONUNBUFFERED": "1",
    }
    if split_substitutions:
        switches["MS_DEV_TRAVERSE_SUBSTITUTIONS_MODE"] = "1"
    return {**os.environ, **switches}


def find_opt_tool(command: Sequence[str]) -> int | None:
    """Where the command names an MLIR `*-opt` tool: first, or behind a wrapper such as `timeout`."""
    named = (index for index, word in enumerate(command) if _OPT_TOOL.fullmatch(Path(word).name))
    return next((index for index in named if shutil.which(command[index])), None)


def with_opt_flags(command: Sequence[str], tool: int) -> list[str]:
    return [*command[: tool + 1], *_OPT_FLAGS, *command[tool + 1 :]]


def prints_ir(command: Sequence[str]) -> bool:
    """Whether the user has already chosen which dumps the tool prints."""
    return any(re.match(r"--?mlir-print-ir-(?:before|after)(?!-change|-failure)", word) for word in command)
