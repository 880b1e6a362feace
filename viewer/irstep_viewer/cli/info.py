from collections.abc import Iterator
from typing import Any

import click

from irstep.ir import Kind, Operation, Value
from irstep.ir.forms import UNKNOWN_ORDER, operand_label
from irstep.ir.lookup import find_node
from irstep.jobs import Job, plan
from irstep.textutil import counted
from irstep.trace import Cursor
from irstep.trace.verify import require_no_error
from irstep_viewer.cli import options
from irstep_viewer.cli.report import report
from irstep_viewer.cli.tracing import follow

_OUTCOMES = {True: "changed", False: "unchanged", None: "unknown"}


@click.command("info")
@options.job()
@click.option("--at", metavar="NODE", help="A name from the text (%12, graph:%12) or a line (:57).")
@click.option("--layers", is_flag=True, help="The model's layers, with costs estimated from shapes.")
@options.step
@options.as_json
def command(job: Job, at: str | None, layers: bool, step: int | None, as_json: bool) -> None:
    """Print counts, one node's operands and uses, or the model's layers."""
    if layers and at is not None:
        raise click.UsageError("--layers and --at exclude each other")
    planned = plan(job)
    cursor = follow(planned)
    cursor.seek(step or 0)
    if layers:
        from irstep_viewer.cli.layers import report_layers

        report_layers(cursor, as_json)
    elif at is None:
        data = _counts(cursor) | ({"series": planned.all_series} if len(planned.all_series) > 1 else {})
        report(as_json, data, _count_lines(cursor, data))
    else:
        from irstep_viewer.cli.nodes import explaining_lookups

        with explaining_lookups(planned, cursor):
            node = find_node(cursor.module, at)
        data = _node(node)
        report(as_json, data, _node_lines(node, data))
    require_no_error(cursor)


def _counts(cursor: Cursor) -> dict[str, Any]:
    module, passes = cursor.module, cursor.trace.passes
    data: dict[str, Any] = {"format": module.format.name, **module.format.count(module)._asdict()}
    if hiding := sum(map(module.format.forms.hides_ops, module.ops())):
        data["ops_with_hidden_bodies"] = hiding
    if passes:
        data["passes"] = [
            {"name": record.name, "changed": record.changed, "origin": record.start.origin}
            for record in passes
            if record.start.listed
        ]
    if module.problems:
        data["problems"] = [{"line": p.line, "severity": p.severity, "message": p.message} for p in module.problems]
    return data


def _count_lines(cursor: Cursor, data: dict[str, Any]) -> Iterator[str]:
    module = cursor.module
    sizes = counted(data["ops"], "op"), counted(data["uses"], "use"), counted(len(module.functions()), "graph")
    yield f"{module.format.title}: {', '.join(sizes)}"
    yield from (f"{count:>9,}  {name}" for name, count in sorted(data["by_name"].items(), key=lambda item: -item[1]))
    if hiding := data.get("ops_with_hidden_bodies"):
        yield f"Not counted: the body of {counted(hiding, 'op')}, which only the generic form shows."
    if "passes" in data:
        yield "Passes:"
        for record in cursor.trace.passes:
            if not record.start.listed and record.changed is False:
                continue
            shows_a_change = record.changed or record.steps
            where = f"  (--from {record.start.snapshot})" if shows_a_change and record.start.snapshot else ""
            yield f"{_OUTCOMES[record.changed]:>11}  {f'{record.name} {record.start.target}'.strip()}{where}"
    if "series" in data:
        yield "Series (--series NAME):"
        yield from (f"  {name}" for name in data["series"])
    for problem in module.problems:
        if problem.severity != "error":
            yield f"{module.file}:{problem.line}: {problem.severity}: {problem.message}"


def _node(node: Operation | Value) -> dict[str, Any]:
    is_op = isinstance(node, Operation)
    op = node if isinstance(node, Operation) else None
    values = op.results if op else [node] if isinstance(node, Value) else []
    return {
        "name": op.name if op else node.label,
        "node": node.label,
        "line": op.line if op else _line_of(values[0]),
        "operands": [value.label for value in op.operands] if op else [],
        **(_operand_indexes(op) if op else {}),
        "links": [value.label for value in op.links] if op else [],
        "types": [value.type for value in values],
        "uses": [
            {
                "op": user.name,
                "node": user.label,
                "line": user.line,
                "result": value.index if is_op else 0,
            }
            | (
                _use_index(user, index)
                if index >= 0
                else {"index": None, "role": user.module.format.link_role(user, ~index)}
            )
            for value in values
            for user, index in value.uses
            if not user.module.format.is_marker(user)
        ],
    }


def _operand_indexes(op: Operation) -> dict[str, Any]:
    """The true index of each operand, where that is not its place in the list; None if it is unknown."""
    indexes = op.module.format.forms.operand_indexes(op)
    listed = None if indexes is None else list(indexes)
    return {} if listed == list(range(len(op.operands))) else {"operand_indexes": listed}


def _use_index(user: Operation, position: int) -> dict[str, Any]:
    indexes = user.module.format.forms.operand_indexes(user)
    return {"index": position, "index_known": False} if indexes is None else {"index": indexes[position]}


def _line_of(argument: Value) -> int:
    block = argument.owner
    return (block.line or (block.parent.line if block.parent else 0)) if block else 0


def _node_lines(node: Operation | Value, data: dict[str, Any]) -> Iterator[str]:
    if isinstance(node, Value):
        yield f"line {data['line']}: {node.name}: {node.type or 'unknown type'}"
    else:
        yield f"line {data['line']}: {node.module.format.summary(node)[:400]}"
        for index, value in enumerate(node.operands):
            origin = f" ({value.op.name}, line {value.op.line})" if value.op else ""
            if value.kind is Kind.UNRESOLVED:
                origin = f" (fits {counted(len(value.candidates), 'node')})"
            yield f"  operand {operand_label(node, index)}: {value.label[:200]}{origin}"
    for use in data["uses"]:
        result = f"result {use['result']} is " if len(data["types"]) > 1 else ""
        place = use.get("role") or f"operand {use['index']}{'?' * ('index_known' in use)}"
        yield f"  use: {result}{place} of {use['node']} ({use['op']}, line {use['line']})"
    if data.get("operand_indexes", ()) is None or any("index_known" in use for use in data["uses"]):
        yield UNKNOWN_ORDER
