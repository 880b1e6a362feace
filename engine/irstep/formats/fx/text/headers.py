"""The head of a graph: its `class` and `def` lines or its `graph():`, and the lines that name its inputs."""

from functools import lru_cache
from typing import NamedTuple

from irstep.formats.fx.text import calls, syntax
from irstep.formats.fx.text.calls import STRING
from irstep.formats.fx.text.syntax import LEAD, NAME
from irstep.formats.scanning import Regex

CLASS = r"class (?P<class>[^\s(]++)\((?:torch\.)?(?:nn\.)?Module\):[ \t]*+\n"
_OPENING = Regex(
    r"(?:[ \t]*+ExportedProgram:[ \t]*+\n)?"
    rf"(?:(?P<outer>[ \t]*+){CLASS}(?:[ \t]*+(?:#[^\n]*+)?\n)*+)?"
    rf"(?P<indent>[ \t]*+)(?:graph(?: (?P<listed>{NAME}))?\([^\n]*\)(?: -> [^\n]*)?:"
    rf"|def (?P<def>{NAME})\((?P<parameters>(?:[^()'\"#]++|{STRING}|#[^\n]*+|\([^()]*+\))*+)\)(?: -> [^\n]*)?:)"
    r"[ \t]*+(?:\n|\Z)"
)
_COMMENT = Regex(rf"({STRING})|#[^\n]*+")
_PARAMETER = Regex(rf'\**+({NAME})(?: ?: "([^"]*+)")?')
_LINE = Regex(r"[ \t]*+([^\n]*+)\n?")
_ANNOTATIONS = Regex(rf'(?:{NAME} ?: (?:"[^"\n]*+"|[\w.\[\], ]++);? *+)++(?:#[^\n]*+)?\Z')
_UNPACKING = Regex(rf"((?:{NAME}, ?)++(?:{NAME} )?)= ")
_NEXT_ARGUMENT = Regex(rf'({NAME})(?: ?: (?:"([^"]*+)"|[^=]+?))? = next\(args_iter\)')
_BOILERPLATE = Regex(r"args_iter = iter\(|args_list\.clear\(\)|_fn_args = |pass\Z")


class Input(NamedTuple):
    """One input of a graph."""

    name: str
    type: str | None


class GraphHeader(NamedTuple):
    """The head of a graph in parts. Positions are in the text that it was read from."""

    name: str
    """The class's name; without a class, the function's."""
    depth: int
    """The indentation of the class; -1 without one."""
    indent: str
    """The indentation of the `def` or `graph`."""
    is_listed: bool
    inputs: tuple[Input, ...]
    signature: int
    """Where the line with `def` or `graph` starts."""
    body: int
    """Where the line after the signature starts."""
    end: int


def read_header(text: str, start: int) -> GraphHeader | None:
    """The head that starts here, after any comments."""
    found = _OPENING.match(text, LEAD.parts(text, start).end())
    if found is None:
        return None
    listed = _COMMENT.sub(r"\1", found["parameters"] or "")
    inputs, end = read_inputs(text, found.end(), [item for item in _declared(listed) if item.name != "self"])
    name = found["class"] or found["def"] or found["listed"] or calls.GRAPH
    depth = len(found["outer"]) if found["class"] else -1
    return GraphHeader(name, depth, found["indent"], not found["def"], inputs, found.start("indent"), found.end(), end)


@lru_cache(maxsize=256)
def header_of(text: str) -> GraphHeader | None:
    """The parts of a graph's own text; None for a snippet that has no head."""
    return read_header(text, 0)


def read_inputs(text: str, at: int, inputs: list[Input]) -> tuple[tuple[Input, ...], int]:
    """The inputs after the lines that unpack, annotate, rename or list them, and the end of those lines."""
    types: dict[str, str | None] = {}
    places = {item.name: place for place, item in enumerate(inputs)}
    while (line := _LINE.parts(text, LEAD.parts(text, at).end()))[1]:
        code = line[1].rstrip()
        if _ANNOTATIONS.match(code):
            types |= dict(item for part in code.split(";") for item in _declared(part))
        elif unpacking := _UNPACKING.match(code):
            inputs = [Input(item.name, types.get(item.name)) for item in _declared(unpacking[1])]
            places = {item.name: place for place, item in enumerate(inputs)}
        elif boxed := _NEXT_ARGUMENT.match(code):
            places[boxed[1]] = len(inputs)
            inputs.append(Input(boxed[1], boxed[2]))
        elif _BOILERPLATE.match(code):
            inputs, places = ([], {}) if code.startswith("args_iter") else (inputs, places)
        elif (statement := syntax.parse(line[0])) is None or statement.call:
            break
        elif statement.is_listed:
            inputs.append(Input(statement.part("name"), None))
        elif (place := places.get(statement.references[0])) is not None:
            inputs[place] = inputs[place]._replace(name=statement.part("name"))
        else:
            break
        at = line.end()
    return tuple(inputs), at


def _declared(text: str) -> list[Input]:
    return [Input(found[1], found[2]) for found in map(_PARAMETER.match, calls.split_items(text)) if found]
