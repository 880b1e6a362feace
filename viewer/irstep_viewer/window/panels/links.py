"""Rows that link to a node or to a source file."""

from collections.abc import Sequence
from functools import partial

from irstep.ir import Operation, Value
from irstep_viewer.window.state.captions import describe_node
from irstep_viewer.window.state.model import Model
from irstep_viewer.window.widgets.row import Row, Tone, remark


def node_row(model: Model, node: Operation | Value, badge: str = "", tone: Tone = "muted") -> Row:
    return Row(describe_node(node), "code", badge=badge, lead_tone=tone, action=partial(model.visit, node.id))


def and_more(shown: int, total: int) -> list[Row]:
    return [remark(f"and {total - shown:,} more")] if total > shown else []


def source_rows(ops: Sequence[Operation], most: int) -> list[Row]:
    """The lines of the user's program that made the first of these ops that has any."""
    lines = next(filter(None, (op.module.format.location(op) for op in ops)), [])
    rows = []
    for line in lines[:most]:
        rows.append(code_link(line.file, line.line))
        rows += [Row(line.code.strip(), "code")] if line.code.strip() else []
    return rows


def code_link(file: str, line: int) -> Row:
    name = file.replace("\\", "/").rpartition("/")[2]
    return Row(f"{name}:{line}", "code", "accent", tip=f"{file}:{line}", action=partial(_show_code, file, line))


def _show_code(file: str, line: int) -> None:
    from irstep_viewer.window.dialogs.code import show_code

    show_code(file, line)
