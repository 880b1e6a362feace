"""Prints an exported program's JSON as `print(exported_program)` would, with each node's module."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from irstep.formats.fx.pt2.schema import ELEMENTS, ENUMERATIONS, KEYWORD, VALUE_TABLES, Json, symbolic, variant
from irstep.formats.fx.recording.hooks.printing import traced_sizes_comment
from irstep.formats.fx.schemas import parameters_of
from irstep.formats.fx.text import calls
from irstep.formats.fx.text.calls import Call
from irstep.formats.scanning import Regex

_INDENT = "    "
_FRAME = Regex(r'File "([^"\n]*+)", line (\d++), in ([^\n]*+)(?:\n(?! *+File ") *+([^\n]*+))?')
_DOTTED = Regex(r"[^\W\d][\w.]*+\Z")
_ITEM_KINDS = {
    "as_optional_tensors": "",
    "as_nested_tensors": "as_tensors",
    "as_int_lists": "as_ints",
    "as_float_lists": "as_floats",
}
_SPEC_TARGETS = ("parameter_name", "buffer_name", "tensor_constant_name", "custom_obj_name", "user_input_name")


def print_program(model: Json) -> tuple[str, "GraphPrinter"]:
    """The text, and the printer of its main graph. Raises `LookupError`, `TypeError` or the like for bad JSON."""
    module = model["graph_module"]
    specs = module["signature"]["input_specs"]
    printer = GraphPrinter(module["graph"], [_spec_name(variant(spec)[1]) for spec in specs])
    lines = ["ExportedProgram:", *printer.lines("GraphModule", _INDENT), "", "Graph signature: "]
    for side in ("input", "output"):
        lines += [f"{_INDENT}# {side}s", *map(_spec_line, module["signature"][f"{side}_specs"]), ""]
    ranges = (
        f"{_one_line(name)}: VR[{_bound(limits['min_val'], '-')}, {_bound(limits['max_val'], '')}]"
        for name, limits in model["range_constraints"].items()
    )
    sizes = traced_sizes_comment(_size_hints(module["graph"]))
    return "\n".join([*lines, f"Range constraints: {{{', '.join(ranges)}}}", sizes]), printer


def _size_hints(graph: Json) -> dict[str, int]:
    """The value that each symbolic size had when the program was exported."""
    hints = {}
    for size in (size for tensor in graph["tensor_values"].values() for size in tensor["sizes"]):
        kind, value = variant(size)
        if kind == "as_expr" and value.get("hint") and (name := symbolic(size)).isidentifier():
            hints[name] = int(variant(value["hint"])[1])
    return hints


def _bound(limit: int | None, sign: str) -> str:
    return f"{sign}int_oo" if limit is None else str(int(limit))


def _spec_name(spec: Json) -> str:
    named = spec.get("arg", spec)
    return _name(named["name"]) if "name" in named else next(_names_in(*variant(named)), "")


def _spec_line(union: Json) -> str:
    kind, spec = variant(union)
    target = next((f" target={str(spec[key])!r}" for key in _SPEC_TARGETS if key in spec), "")
    persistent = f" persistent={bool(spec['persistent'])}" if "persistent" in spec else ""
    return f"{_INDENT}{_spec_name(spec)}: {_name(kind).upper()}{target}{persistent}"


def _name(text: str) -> str:
    if not _DOTTED.match(text):
        raise ValueError(f"{text[:60]!r} is not a name")
    return text


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _items(kind: str, value: Any) -> list[tuple[str, Any]] | None:
    """The kind and value of each item, if the argument is a list."""
    if not isinstance(value, list):
        return None
    item_kind = _ITEM_KINDS.get(kind, kind.removesuffix("s"))
    return [(item_kind, item) if item_kind else variant(item) for item in value]


def _names_in(kind: str, value: Any) -> Iterator[str]:
    if (items := _items(kind, value)) is not None:
        for item in items:
            yield from _names_in(*item)
    elif kind == "as_optional_tensor" or kind.startswith("as_sym_"):
        yield from _names_in(*variant(value))
    elif kind in ("as_tensor", "as_custom_obj", "as_name"):
        yield _name(value if isinstance(value, str) else value["name"])


class GraphPrinter:
    """Prints one graph, and keeps what is needed to write it as JSON again."""

    def __init__(self, graph: Json, input_names: list[str] | None = None) -> None:
        self.graph = graph
        self.inputs = [
            next(_names_in(*variant(argument)), "") or (input_names[place] if input_names else "") or f"arg{place}"
            for place, argument in enumerate(graph["inputs"])
        ]
        self.nodes: dict[str, Json] = {}
        """Each node of the JSON, by its name in the text."""
        self.subgraphs: dict[str, GraphPrinter] = {}
        self.literals: dict[str, Json] = {}
        """Each argument that names no value, by its text."""
        arguments = [*graph["outputs"], *(named["arg"] for node in graph["nodes"] for named in node["inputs"])]
        self._used = {name for argument in arguments for name in _names_in(*variant(argument))}
        outputs = (output for node in graph["nodes"] for output in node["outputs"])
        self._taken = {*self.inputs, *(name for output in outputs for name in _names_in(*variant(output)))}
        self._taken.update(node.get("name") or "" for node in graph["nodes"])
        self._numbers = count(1)
        self._body: list[str] = []

    def lines(self, name: str, indent: str) -> list[str]:
        """The graph's class, with its subgraphs."""
        comment = ""
        for node in self.graph["nodes"]:
            if (own := _comment(node.get("metadata") or {})) != comment:
                self._body += ["", own] if comment else [own]
                comment = own
            self._add_node(node)
        outputs = list(map(self._argument, self.graph["outputs"]))
        self._body.append(
            f"return {outputs[0] if self.graph.get('is_single_tensor_return') else calls.as_tuple(outputs)}"
        )
        lines = [
            f"{indent}class {name}(torch.nn.Module):",
            f"{indent}{_INDENT}def forward({', '.join(['self', *map(self._typed, self.inputs)])}):",
            *(line and f"{indent}{_INDENT * 2}{line}" for line in self._body),
        ]
        for member, subgraph in self.subgraphs.items():
            lines += ["", *subgraph.lines(member, indent + _INDENT)]
        return lines

    def description(self, name: str) -> tuple[str, Json] | None:
        """The kind of argument that names the value, and its entry in the graph's tables."""
        tables = ((kind, self.graph.get(table) or {}) for kind, table in VALUE_TABLES.items())
        return next(((kind, table[name]) for kind, table in tables if name in table), None)

    def _typed(self, name: str) -> str:
        kind, entry = self.description(name) or ("", {})
        if kind == "as_tensor":
            type = f"{ELEMENTS.get(entry['dtype'], 'unknown')}[{', '.join(map(symbolic, entry['sizes']))}]"
        else:
            type = f"Sym({symbolic(entry)})" if kind.startswith("as_sym_") else ""
        return f'{name}: "{_one_line(type).replace(chr(34), "")}"' if type else name

    def _fresh(self, stem: str) -> str:
        name = stem
        while name in self._taken:
            name = f"{stem}_{next(self._numbers)}"
        self._taken.add(name)
        return name

    def _add_node(self, node: Json) -> None:
        target = _name(node["target"].removeprefix("#").replace(":", "."))
        target = target.removeprefix("_") if target.startswith("_operator.") else target
        args: list[str] = []
        kwargs: list[tuple[str, str]] = []
        for named in node["inputs"]:
            text = self._argument(named["arg"])
            if kwargs or named.get("kind") == KEYWORD or (not named.get("kind") and _is_keyword(target, named, args)):
                kwargs.append((_name(named["name"]), text))
            else:
                args.append(text)
        outputs = list(map(variant, node["outputs"]))
        gives_tuple = "higher_order" in target and not node.get("is_hop_single_tensor_return", True)
        is_single = len(outputs) == 1 and not gives_tuple and not isinstance(outputs[0][1], list)
        name = next(_names_in(*outputs[0]), "") if is_single else ""
        name = name or _name(node.get("name") or self._fresh([*target.split(".")[3:], "node"][0]))
        self.nodes[name] = node
        call = Call(target, tuple(args), tuple(kwargs))
        self._body.append(f"{self._typed(name)} = {calls.python_template(call)}")
        if not is_single:
            self._add_items(name, (_items(*outputs[0]) if len(outputs) == 1 else None) or outputs)

    def _add_items(self, name: str, outputs: list[tuple[str, Any]]) -> None:
        """The `getitem` nodes, which the JSON leaves out. It names the items that had none `..._unused_N`."""
        for index, output in enumerate(outputs):
            names = [item for item in _names_in(*output) if item in self._used or "_unused_" not in item]
            if names and (items := _items(*output)) is not None:
                inner = self._fresh("getitem")
                self._body.append(f"{inner} = {name}[{index}]")
                self._add_items(inner, items)
            elif names:
                self._body.append(f"{self._typed(names[0])} = {name}[{index}]")

    def _argument(self, union: Json) -> str:
        kind, value = variant(union)
        text = self._text(kind, value)
        if kind != "as_graph" and not any(_names_in(kind, value)):
            self.literals[text] = union
        return text

    def _text(self, kind: str, value: Any) -> str:
        if (items := _items(kind, value)) is not None:
            return f"[{', '.join(self._text(*item) for item in items)}]"
        if name := next(_names_in(kind, value), ""):
            return name
        if kind in ENUMERATIONS:
            return ENUMERATIONS[kind][value]
        match kind:
            case "as_graph":
                member = _name(value["name"])
                if member not in self.subgraphs:
                    self.subgraphs[member] = GraphPrinter(value["graph"])
                name = self._fresh(member)
                self._body.append(f"{name} = self.{member}")
                return name
            case "as_none":
                return "None"
            case "as_float":
                return repr(float(value))
            case "as_int" | "as_bool" | "as_string":
                return repr(value)
            case "as_complex":
                return repr(complex(float(value["real"]), float(value["imag"])))
            case "as_operator":
                return _name(value)
            case "as_device":
                index = "" if value.get("index") is None else f", index={int(value['index'])}"
                return f"device(type={value['type']!r}{index})"
            case "as_string_to_argument":
                return f"{{{', '.join(f'{key!r}: {self._text(*variant(item))}' for key, item in value.items())}}}"
        return self._text(*variant(value))


def _is_keyword(target: str, named: Json, args: list[str]) -> bool:
    """Whether an argument was passed by keyword, for old files that do not say so."""
    parameters = parameters_of(target)
    return bool(parameters) and parameters[len(args) : len(args) + 1] != (named["name"],)


def _comment(metadata: Json) -> str:
    frames = _FRAME.findall(metadata.get("stack_trace", ""))
    source = "File: {}:{} in {}, code: {}".format(*frames[-1]) if frames else "No stacktrace found for following nodes"
    key, _, rest = metadata.get("nn_module_stack", "").rpartition(";")[2].partition(",")
    path, _, type = rest.rpartition(",")
    return _one_line(f"# nn_module_stack: {{{key!r}: {(path, type)!r}}} # {source}" if key else f"# {source}")
