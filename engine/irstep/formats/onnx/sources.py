"""The layers and source lines that PyTorch's exporters leave on a node."""

import re
from functools import lru_cache

from irstep.formats.onnx.payloads import is_node, message
from irstep.formats.onnx.schema import Proto
from irstep.formats.scanning import Regex
from irstep.ir import Operation, SourceLine

_STACK_TRACE = "pkg.torch.onnx.stack_trace"
_FRAME = Regex(r'File "([^"\n]*)", line (\d{1,9}), in [^\n]*(?:\n {2,}(?!File ")([^\n]*))?')
_OLD_FRAME = Regex(r"^(\S[^\n]*?)\((\d{1,9})\): ", re.MULTILINE)
_QUOTED = Regex(r"'([^']*)'")
_ADDED_BY_ONNXRUNTIME = Regex(r"/(?:[A-Z]\w*Fusion(?:/|(?:_token_\d+)?$)|duplicated(?:_token_\d+)?$).*")
"""What a graph transformer appends to the name of the node that it replaces, such as `/QuickGeluFusion/`."""
_LIBRARY = Regex(r"(?:^|[/\\])(?:site-packages[/\\])?torch[/\\]")


def _metadata(text: str, key: str) -> str:
    return next((entry.value for entry in message(text).metadata_props[:] if entry.key == key), "")


def location(op: Operation) -> list[SourceLine]:
    """The op's source lines: innermost first, but those in PyTorch's own files last."""
    if not is_node(op):
        return []
    frames = _FRAME.findall(_metadata(op.text, _STACK_TRACE))[::-1]
    frames = frames or [
        (*found, "") for found in _OLD_FRAME.findall(message(op.text).doc_string.decode(errors="replace"))
    ]
    lines = [SourceLine(file, int(line), code.strip()) for file, line, code in frames]
    return sorted(lines, key=lambda line: bool(_LIBRARY.search(line.file)))


def shorten_paths(node: Proto) -> None:
    """Shorten the paths in the stack trace of a node's message, in place."""
    from irstep.ir.redaction import short_source_path

    def shortened(frame: re.Match[str]) -> str:
        return frame[0].replace(frame[1], short_source_path(frame[1]), 1)

    for entry in node.metadata_props:
        if entry.key == _STACK_TRACE:
            entry.value = _FRAME.sub(shortened, entry.value)
    if node.doc_string:
        text = _OLD_FRAME.sub(shortened, node.doc_string.decode(errors="surrogateescape"))
        node.doc_string = text.encode(errors="surrogateescape")


def scope(op: Operation) -> tuple[str, ...]:
    return _scope(op.text) if is_node(op) else ()


@lru_cache(maxsize=2**15)
def _scope(text: str) -> tuple[str, ...]:
    """The layers around a node.

    The exporter lists each module by its whole path, then the node. The older one names a node `/a/b.0/Add`.
    """
    node = message(text)
    listed = _metadata(text, "pkg.torch.onnx.name_scopes") if node.metadata_props else ""
    if paths := listed and [path for path in _QUOTED.findall(listed)[:-1] if path]:
        pairs = zip(["", *paths], paths, strict=False)
        return tuple(path.removeprefix(f"{outer}.") for outer, path in pairs if not path.startswith("_empty_nn_module"))
    name = node.name
    if ("Fusion" in name or "duplicated" in name) and _is_renamed(node):
        name = _ADDED_BY_ONNXRUNTIME.sub("", name)
    return _split(name.rpartition("/")[0])


def _is_renamed(node: Proto) -> bool:
    """False for an exporter's name, which ends with the operator. A module in it may be called a fusion too."""
    return not node.name.rpartition("/")[2].startswith(node.op_type) or node.name.endswith("Fusion")


@lru_cache(maxsize=1024)
def _split(path: str) -> tuple[str, ...]:
    return tuple(filter(None, path.split("/")))
