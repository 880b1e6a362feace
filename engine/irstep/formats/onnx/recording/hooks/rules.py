"""Follows onnxscript's rewrite rules and constant folds."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from .model_log import current_log, thread

if TYPE_CHECKING:
    from irstep.record.hooks.process import RecordedPython

_MOST_MISSES = 5000
_LONGEST_REASON = 300
_WRONG_PRODUCER = re.compile("OpType mismatch|uncomputed IR value")
_ELEMENTS = re.compile(r"\{\w*Tensor\b[^{}]*\}")
"""What onnx-ir prints of a constant's elements, after its name and type."""


def _describe_rule(rule: Any, root: Any) -> dict[str, Any]:
    function = getattr(getattr(rule, "_replacement_pattern", None), "_function", None)
    code = getattr(function, "__code__", None)
    name = getattr(rule, "name", None) or f"anonymous:{getattr(function, '__name__', 'rule')}:{root.op_type}"
    return {"rule": name, "file": code.co_filename if code else "", "line": code.co_firstlineno if code else 0}


def _wrong_producer(match: Any) -> str:
    """A sentence for an input that the expected operator does not compute, as onnxscript names neither of the two."""
    bindings = getattr(getattr(match, "_current_match", None), "node_bindings", None)
    if not bindings or not _WRONG_PRODUCER.search(str(match.reason)):
        return ""
    for pattern, node in reversed(bindings.items()):  # the innermost first
        for index, value in enumerate(node.inputs[: len(pattern.inputs)]):
            needed = None if pattern.inputs[index] is None else pattern.inputs[index].producer()
            if needed is None or value is None or _computes(needed, value):
                continue
            producer = value.producer()
            found = f"made by {producer.op_type}" if producer else "an initializer or an input"
            reason = f"{value.name} is {found}, and the pattern needs {needed.op} as input {index} of {node.op_type}"
            is_swapped = node.op_type in ("Add", "Mul") and _computes(needed, node.inputs[1 - index])
            return reason + "; its other input is one, so try the other order, or commute=True" * is_swapped
    return ""


def _computes(pattern: Any, value: Any) -> bool:
    producer = value.producer()
    return producer is not None and bool(pattern.op.matches(producer.op_type))


class _MissLog:
    """Records why a rule did not match. Rules that fail at their root's operator are too many to keep."""

    def log(self, rule: Any, graph: Any, node: Any, match: Any, status: Any) -> None:
        recorded = current_log()
        if recorded is None:
            return
        with recorded.process.errors_as_notes("some reasons why rules did not match were not recorded"):
            if status.name == "SUCCESS" or not match.nodes or recorded.has_gap:
                return
            recorded.misses += 1
            if recorded.misses <= _MOST_MISSES:
                nodes = [recorded.nodes[each] for each in dict.fromkeys([node, *match.nodes])]
                said = _wrong_producer(match) or _ELEMENTS.sub("", str(match.reason))
                reason = " ".join(said.split())[:_LONGEST_REASON]
                miss = {"reason": reason, "matched": nodes, "closeness": len(nodes) + 100 * int(status)}
                recorded.report(lambda: {**_describe_rule(rule, node), **miss, "kind": "miss"})
            elif recorded.misses == _MOST_MISSES + 1:
                recorded.process.note(f"only the first {_MOST_MISSES:,} near misses of a pass's rules were recorded")


def follow_rules(process: RecordedPython) -> None:
    from onnxscript.rewriter import _rewrite_rule

    @process.instead_of(_rewrite_rule.RewriteRule, "try_rewrite")
    def try_rewrite(original: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
        thread.rewrite = None
        delta = original(self, *args, **kwargs)
        if delta is not None:
            with process.errors_as_notes("the name of a rule was not recorded"):
                thread.rewrite = _describe_rule(self, args[2]), list(delta.match.nodes)
        return delta

    _follow_replacements(process, _rewrite_rule.convenience)
    with process.errors_as_notes("the reasons why rules did not match were not recorded"):
        takes_tracer = "tracer" in _rewrite_rule.Pattern.match.__code__.co_varnames

        @process.instead_of(_rewrite_rule.Pattern, "match")
        def match(original: Any, *args: Any, **kwargs: Any) -> Any:
            if takes_tracer and kwargs.get("tracer") is None and current_log():
                kwargs["tracer"] = _MissLog()
            return original(*args, **kwargs)


def _follow_replacements(process: RecordedPython, convenience: Any) -> None:
    @process.instead_of(convenience, "replace_nodes_and_values")
    def replace(original: Any, *args: Any, **kwargs: Any) -> Any:
        recorded, rewrite, thread.rewrite = current_log(), thread.rewrite, None
        result = original(*args, **kwargs)
        if recorded and rewrite:
            rule, matched = rewrite
            recorded.report(lambda: {**rule, **recorded.replacement(args[1], matched, *args[2:]), "kind": "rewrite"})
        return result


def follow_folds(process: RecordedPython) -> None:
    from onnxscript.optimizer import _constant_folding

    folder = _constant_folding.FoldConstantsPass
    _follow_replacements(process, _constant_folding.ir.convenience)

    @process.instead_of(folder, "replace_node")
    def replace_node(original: Any, *args: Any, **kwargs: Any) -> Any:
        thread.rewrite = {"rule": "fold"}, []
        return original(*args, **kwargs)

    _follow_forwarding(process, folder, "process_node", "inputs")
    _follow_forwarding(process, folder, "visit_graph", "outputs")


def _follow_forwarding(process: RecordedPython, folder: Any, method: str, field: str) -> None:
    """The folder also skips values that only pass another on, in a node's inputs and in a graph's outputs."""

    @process.instead_of(folder, method)
    def forward(original: Any, *args: Any, **kwargs: Any) -> Any:
        recorded, holder = current_log(), args[1] if args[1:] else None
        before = list(getattr(holder, field, ()))
        result = original(*args, **kwargs)
        after = list(getattr(holder, field, ()))
        if recorded and after != before:
            numbers = recorded.nodes if field == "inputs" else recorded.graphs
            recorded.report(
                lambda: {"kind": field, "root": numbers[holder], "inputs": [list(map(recorded.reference, after))]}
            )
        return result
