"""How ONNX's three forms are told from other files. This is asked about files of every format, so it imports little."""

from collections.abc import Iterator

from irstep.formats.scanning import Regex
from irstep.ir.files import UnreadableFile

_NAME = r'(?:\w++|"(?:[^"\\\n]|\\.)*+")'
_COMMENTS = r"(?:\s++|#[^\n]*+)*+"
_HEADER = rf"<{_COMMENTS}(?:ir_version|opset_imports?|producer_name|model_version|domain|doc_string)\s*+[:=]"
_GRAPH = rf"{_NAME}\s*+\([^{{}}]{{0,20000}}?\)\s*+=>\s*+\(|graph\(\n\s++name="
_START = Regex(rf"{_COMMENTS}(?:{_HEADER}|{_GRAPH})")
_START_OF_LINE = Regex(
    r"(?m)^[ \t]*+(?=<\s*+ir_version\s*+[:=]|graph\(\n\s++name=|\w++ *+\([^\n]*\) *+=> *+\()|<(?=\n\s++ir_version[:=])"
)
_BRACE = Regex(r'"(?:[^"\\\n]++|\\.)*+"|#[^\n]*+|[{}<>]')
_BODY = Regex(r"\)\s*+=>|\) \{\n")
_NEXT_FUNCTION = Regex(rf"{_COMMENTS}<{_COMMENTS}(?:domain|opset_imports?|overload|doc_string)\s*+[:=]")
_ONLY_COMMENTS = Regex(rf"{_COMMENTS}\Z")
_ONNX_IR = Regex(r"\s*+(?:<\s*+\w++=|graph\(\n\s++name=)")
_LAST_VERSION = 100

UNREADABLE = (
    UnreadableFile(
        r"\Air_version: \d+\n(?:\w+: .*\n)*graph \{|\A\{\s*\"ir_?[vV]ersion\"",
        "an ONNX model in protobuf's text or JSON form",
        "save it with onnx.save(model, 'model.onnx')",
    ),
    UnreadableFile(rb"....ORTM", "a model in onnxruntime's own format", "open the .onnx file that it was made from"),
)


def is_model(head: bytes) -> bool:
    """Whether the bytes start as a model does: with its IR version, and then its own fields up to the graph."""
    if len(head) < 3 or head[0] != 0x08 or not 0 < head[1] < _LAST_VERSION:
        return False
    return head[2] in (0x12, 0x1A, 0x22, 0x28, 0x32, 0x3A, 0x42, 0x72)


def is_text(text: str) -> bool:
    return _START.match(text) is not None


def is_from_onnx_ir(text: str) -> bool:
    return _ONNX_IR.match(text) is not None


def find_models(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each model in a text that may hold prose or logging too."""
    at = 0
    if is_text(text):
        yield 0, (at := _end_of_model(text, 0))
    may_have_one = "=>" in text or "⬅" in text
    while may_have_one and (found := _START_OF_LINE.search(text, at)):
        yield found.start(), (at := _end_of_model(text, found.start()))


def _end_of_model(text: str, at: int) -> int:
    """The end of the line with the last function's closing brace; the end of the text if that brace is missing."""
    while body := _BODY.search(text, at):
        braces = angles = 0
        for found in _BRACE.finditer(text, body.end() - 2 * (body[0][-1] == "\n")):
            braces += (found[0] == "{") - (found[0] == "}")
            angles += 0 if braces else (found[0] == "<") - (found[0] == ">")  # around the initializers
            if braces <= 0 and angles <= 0 and found[0] == "}":
                at = found.end()
                break
        else:
            break
        if _ONLY_COMMENTS.match(text, at):
            break
        if not _NEXT_FUNCTION.match(text, at):
            return at + (text[at] == "\n")
    return len(text)
