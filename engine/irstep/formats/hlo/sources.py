"""Where an instruction came from, by its metadata and the module's tables of stack frames."""

import re
from functools import lru_cache

from irstep.formats.hlo.printer import attributes_of
from irstep.formats.scanning import Regex
from irstep.formats.user_names import own_lines_first
from irstep.ir import Operation, SourceLine
from irstep.textutil import split_outside_brackets

_FIELD = Regex(r'(\w+)=(?:"((?:[^"\\]|\\.)*+)"|(\d{1,18}))')
_TABLE_LINE = Regex(r'(?m)^(?:([A-Z]\w+)|(\d{1,18}) (?:"(.*)"|\{(.*)\}))[ \t]*$')
_ESCAPE = Regex(r"(?:\\[0-3][0-7]{2})+|\\(.)")


def location(op: Operation) -> list[SourceLine]:
    metadata = _metadata(op)
    if "source_file" in metadata:
        return [SourceLine(metadata["source_file"], _number(metadata, "source_line"))]
    return own_lines_first(line for line, _ in _stack(op, metadata))


def functions(op: Operation) -> list[tuple[str, str]]:
    """The function and file of each frame of the op's call stack, innermost first."""
    return [(function, line.file) for line, function in _stack(op, _metadata(op))]


def _stack(op: Operation, metadata: dict[str, str]) -> list[tuple[SourceLine, str]]:
    frame, lines = _number(metadata, "stack_frame_id"), []
    frames = _frames(op.module.root.text) if frame else {}
    while frame in frames:
        line, parent = frames[frame]
        lines.append(line)
        frame = parent if parent < frame else 0
    return lines


def op_name(op: Operation) -> str:
    """The name that the framework gave the instruction: a path of layers, or a parameter's name."""
    return _metadata(op).get("op_name", "")


def scope(op: Operation) -> tuple[str, ...]:
    return _scope_in(op_name(op))


@lru_cache(maxsize=4096)
def _scope_in(op_name: str) -> tuple[str, ...]:
    """`jit(f)/layer/mul` gives `layer`: the whole program and the primitive are not layers."""
    path = split_outside_brackets(op_name.partition(";")[0], "/")[:-1]
    if path and path[0].startswith(("jit(", "pjit(", "pmap(")):
        del path[0]
    return tuple(part for part in path if part and part != "jit(main)")


def _metadata(op: Operation) -> dict[str, str]:
    return _fields(next((value for key, value, _ in attributes_of(op) if key == "metadata"), ""))


def _fields(text: str) -> dict[str, str]:
    return {key: number or _unescape(string) for key, string, number in _FIELD.findall(text)}


def _number(fields: dict[str, str], key: str) -> int:
    digits = fields.get(key, "")[:18]
    return int(digits) if digits.isdecimal() else 0


def _unescape(text: str) -> str:
    """The text without escapes. XLA writes the bytes of non-ASCII characters in octal."""

    def character(found: re.Match[str]) -> str:
        return found[1] or bytes(int(code, 8) for code in found[0].split("\\")[1:]).decode(errors="replace")

    return _ESCAPE.sub(character, text) if "\\" in text else text


@lru_cache(maxsize=4)
def _frames(preamble: str) -> dict[int, tuple[tuple[SourceLine, str], int]]:
    """Each frame's line and function, and its caller's frame."""
    files: dict[int, str] = {}
    names: dict[int, str] = {}
    places: dict[int, tuple[SourceLine, str]] = {}
    frames: dict[int, tuple[tuple[SourceLine, str], int]] = {}
    table, offset = "", 0
    for heading, number, string, record in _TABLE_LINE.findall(preamble):
        table, fields = heading or table, _fields(record)
        if heading:
            continue
        if table == "FileNames":
            files[int(number)] = _unescape(string)
        elif table == "FunctionNames":
            names[int(number)] = _unescape(string)
        elif table == "FileLocations":
            line = SourceLine(files.get(_number(fields, "file_name_id"), ""), _number(fields, "line"))
            places[int(number)] = line, names.get(_number(fields, "function_name_id"), "")
        elif table == "StackFrames" and (place := places.get(_number(fields, "file_location_id"))):
            parent = _number(fields, "parent_frame_id")
            if int(number) == 1:  # It has no caller, which shows whether this release prints callers one too high.
                offset = parent
            frames[int(number)] = place, parent - offset
    return frames
