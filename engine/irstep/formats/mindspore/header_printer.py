"""Puts the current names, parameters and counts into the file's preamble and the graphs' headers."""

import re

from irstep.formats.mindspore import headers
from irstep.formats.mindspore.index import entry_graph
from irstep.ir import Module, Operation, Value


def fill_graph(graph: Operation) -> str:
    header = headers.GRAPH.search(graph.text)
    if header is None:
        return graph.text
    before, listed = graph.text[: header.start()], header["parameters"]
    before = before.replace(f"instance: {header['name'][1:]} :", f"instance: {graph.label[1:]} :")
    names = [parameter.name for parameter in _parameters(graph)]
    written = headers.header_parameters(listed)
    if names != written and (written or graph is not entry_graph(graph.module)):
        listed = ", ".join(names)
        types = ", ".join(parameter.type or "<null>" for parameter in _parameters(graph))
        before = headers.PARAMETER_TYPES.sub(lambda _: f"# Parameters: {len(names)}, ({types})", before)
    parent = graph.text[header.end("name") : header.start("parameters")]
    return f"{before}subgraph {graph.label}{parent}{listed}{graph.text[header.end('parameters') :]}"


def fill_preamble(module: Module) -> str:
    text, entry = module.root.text, entry_graph(module)
    if entry is module.root:
        return text
    text = headers.ENTRY.sub(lambda line: line[0].removesuffix(line[1]) + entry.label[1:], text, count=1)
    lines = list(headers.TOP_PARAMETER.finditer(text))
    header = headers.GRAPH.search(entry.text)
    totals = _totals(module) if _is_edited(module) else {}
    if lines and not (header and header["parameters"]):
        parameters = _parameters(entry)
        if [line[1] for line in lines] != [parameter.name for parameter in parameters]:
            text = text[: lines[0].start()] + _parameter_lines(lines, parameters) + text[lines[-1].end() :]
            totals["param"] = len(parameters)
    written = headers.totals(text)
    if written.get("cnode", -1) == totals.get("cnode"):
        del totals["node"]
    if written.get("subgraph") == 0:  # a failure report does not count its graphs
        totals.pop("subgraph", None)
    return headers.TOTAL.sub(lambda total: f"{total[1]}{totals.get(total[2], total[3])}", text)


def _parameters(graph: Operation) -> list[Value]:
    return graph.regions[0].blocks[0].arguments


def _parameter_lines(lines: list[re.Match[str]], parameters: list[Value]) -> str:
    by_name = {line[1]: line[0] for line in lines}
    if len(lines) == len(parameters):
        by_name = {
            new.name: new.name + old[0][len(old[1]) :] for old, new in zip(lines, parameters, strict=True)
        } | by_name
    return "".join(by_name.get(value.name) or f"{value.name}: {value.type or '<null>'}\n" for value in parameters)


def _is_edited(module: Module) -> bool:
    """Whether an op of the text is gone, or a new one has come."""
    return any(type(node) is Operation and node.alive == (node.line == 0) for node in module.nodes[1:])


def _totals(module: Module) -> dict[str, int | str]:
    """The compiler's nodes include constants and primitives, and the text does not say which equal ones are shared."""
    calls = sum(1 for graph in module.body for _ in graph.regions[0].blocks[0])
    return {"subgraph": len(list(module.body)), "cnode": calls, "node": "unknown"}
