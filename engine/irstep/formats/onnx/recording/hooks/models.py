"""Records onnx-ir's passes, and onnxscript's rules and folds. This runs in the user's Python, without irstep.

Each model gets a list of passes, a line of JSON for each, and a snapshot after each pass that changed it. A report
refers to nodes, graphs and leaves (inputs and initializers) by their positions in the snapshot before its pass.
"""

from __future__ import annotations

import base64
import functools
import hashlib
import json
import sys
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Callable

    from irstep.record.hooks.process import RecordedPython

PASSES_SUFFIX = ".onnx-passes.jsonl"
_LARGEST_INLINE = 1024
_MOST_MISSES = 5000
_LONGEST_REASON = 300


class _Thread(threading.local):
    def __init__(self) -> None:
        self.passes: list[tuple[_Model, str, bool]] = []
        """The passes under way: each one's model, its name, and whether it only runs other passes."""
        self.is_saving = False
        self.rewrite: tuple[dict[str, Any], list[Any]] | None = None
        """The rule that has just matched, and its nodes."""


_thread = _Thread()
_models: dict[int, _Model] = {}


class _Model:
    """The recording of one model."""

    def __init__(self, process: RecordedPython, model: Any) -> None:
        self.process, self.model, self.folder = process, model, process.folder
        process.offer_python()
        self.name = f"model-{len(set(_models.values())) + 1}"
        self.reports: list[dict[str, Any]] = []
        self.has_gap = False
        """Whether a rewrite of this pass could not be described, so that later ones cannot be either."""
        self.misses = 0
        self.lines = 0
        self._file, self._hash = "", b""
        self._tensors: dict[int, tuple[Any, str]] = {}
        self.nodes: dict[Any, int] = {}
        self.graphs: dict[Any, int] = {}
        self._leaves: dict[Any, tuple[int, Any]] = {}
        self._node_count = self._leaf_count = 0

    def end_pass(self, name: str, groups: list[str], is_listed: bool, even_if_same: bool, error: str = "") -> None:
        """Take a snapshot, and add a line for what has happened since the last one."""
        before, after = self._file, None
        if not error:
            with self.process.failing_soft(f"the model after {name} was not recorded"):
                after = self._snapshot()
        if after != before or even_if_same:
            line = {"name": name, "groups": groups, "listed": is_listed, "after": after, "error": error}
            self.folder.mkdir(parents=True, exist_ok=True)
            with (self.folder / (self.name + PASSES_SUFFIX)).open("a", encoding="utf-8") as stream:
                print(json.dumps({**line, "reports": self.reports, "has_gap": self.has_gap}), file=stream)
            self.lines += 1
        self.reports, self.has_gap, self.misses = [], False, 0
        self.nodes, self.graphs, self._leaves, self._node_count, self._leaf_count = {}, {}, {}, 0, 0
        for graph in (self.model.graph, *(function.graph for function in self.model.functions.values())):
            self._number(graph)

    def _number(self, graph: Any) -> None:
        self.graphs[graph] = len(self.graphs)
        stored = [value for value in graph.initializers.values() if value.const_value is not None]
        for value in [*(value for value in graph.inputs if not (value.is_initializer() and value in stored)), *stored]:
            self._add_leaf(value)
        for node in graph:
            self._add_node(node)
            for inner in _subgraphs(node):
                self._number(inner)

    def _add_leaf(self, value: Any) -> None:
        self._leaves[value] = self._leaf_count, value.graph
        self._leaf_count += 1

    def _add_node(self, node: Any) -> None:
        self.nodes[node] = self._node_count
        self._node_count += 1

    def _snapshot(self) -> str:
        import onnx_ir
        from onnx_ir.passes.common import NameFixPass

        _thread.is_saving = True
        try:
            copy = self.model.clone()  # names may clash within a pass, and the user's model must stay as it is
            for graph in copy.graphs():
                for value in graph.initializers.values():
                    if value.const_value is not None:
                        value.const_value = self._stored(value.const_value, value.name)
            NameFixPass()(copy)
            encoded = onnx_ir.serde.serialize_model(copy).SerializeToString()
        finally:
            _thread.is_saving = False
        hashed = hashlib.sha256(encoded).digest()
        if hashed != self._hash:
            self._file, self._hash = f"{self.name}.{self.lines:04}.onnx", hashed
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / self._file).write_bytes(encoded)
        return self._file

    def _stored(self, tensor: Any, name: str) -> Any:
        """A copy of a small tensor. A large one is written to a file once, however many snapshots have it."""
        import onnx_ir

        if tensor.dtype == onnx_ir.DataType.STRING or tensor.nbytes <= _LARGEST_INLINE:
            with suppress(Exception):  # an exporter's tensor may be a fake one without data
                if not isinstance(tensor, onnx_ir.ExternalTensor):
                    return onnx_ir.serde.deserialize_tensor(onnx_ir.serde.serialize_tensor(tensor))
        if id(tensor) not in self._tensors:
            location = "weights/missing"
            with self.process.failing_soft("some weights were not recorded"):
                data = tensor.tobytes()
                location = f"weights/{hashlib.sha256(data).hexdigest()}"
                (self.folder / "weights").mkdir(parents=True, exist_ok=True)
                if not (self.folder / location).exists():
                    (self.folder / location).write_bytes(data)
            self._tensors[id(tensor)] = tensor, location
        location = self._tensors[id(tensor)][1]
        return onnx_ir.ExternalTensor(location, 0, tensor.nbytes, tensor.dtype, shape=tensor.shape, name=name)

    def reference(self, value: Any) -> list[int]:
        """`[node, output]`, or `[leaf]`, or nothing for an omitted input."""
        if value is None:
            return []
        producer = value.producer()
        return [self._leaves[value][0]] if producer is None else [self.nodes[producer], value.index()]

    def report(self, describe: Callable[[], dict[str, Any]]) -> None:
        if not self.has_gap:
            self.has_gap = True
            with self.process.failing_soft("some rewrites of onnxscript are shown only as their pass's changes"):
                self.reports.append(describe())
                self.has_gap = False

    def replacement(self, root: Any, matched: Any, removed: Any, created: Any, olds: Any, news: Any) -> dict[str, Any]:
        import onnx
        from onnx_ir import serde

        report = {"root": self.nodes[root], "operator": root.op_type, "matched": [self.nodes[each] for each in matched]}
        report["removed"] = [self.nodes[node] for node in removed]
        old_references, graph = [self.reference(value) for value in olds], onnx.GraphProto()
        for value in [*(value for node in created for value in node.inputs), *news]:
            if value is not None and value.producer() is None:
                known = self._leaves.get(value)
                if known is None or value.graph not in (known[1], None):  # a fold moves those of an inlined branch
                    self._add_leaf(value)
                    graph.initializer.append(serde.serialize_tensor(self._stored(value.const_value, value.name)))
                    graph.initializer[-1].name = value.name
        for node in created:
            if _subgraphs(node):
                raise ValueError(f"a new {node.op_type} node has a subgraph")
            self._add_node(node)
            graph.node.append(serde.serialize_node(node))
            graph.value_info.extend(serde.serialize_value(value) for value in node.outputs if value.type is not None)
        report["inputs"] = [[self.reference(value) for value in node.inputs] for node in created]
        report["replaced"] = [[old, self.reference(news[index])] for index, old in enumerate(old_references)]
        return {**report, "graph": base64.b64encode(graph.SerializeToString()).decode()}


def _subgraphs(node: Any) -> list[Any]:
    held = [each for each in node.attributes.values() if each.type.name in ("GRAPH", "GRAPHS") and not each.is_ref()]
    return [graph for each in held for graph in ([each.value] if each.type.name == "GRAPH" else each.value)]


def _current() -> _Model | None:
    return _thread.passes[-1][0] if _thread.passes and not _thread.is_saving else None


def _run_pass(process: RecordedPython, name: str, is_group: bool, model: Any, run: Callable[[], Any]) -> Any:
    recorded, outer, _thread.rewrite = None, list(_thread.passes), None
    groups = [group for _, group, _ in outer]
    with process.failing_soft(f"the pass {name} was not recorded"):
        known = _models.get(id(model))
        found = _models[id(model)] = known if known and known.model is model else _Model(process, model)
        if not outer or outer[-1][0] is not found:
            found.end_pass("changes between passes", [], False, False)
        elif not outer[-1][2]:
            found.end_pass(groups[-1], groups[:-1], True, False)
        recorded = found
    if recorded is None:
        return run()
    lines, error = recorded.lines, "the pass was interrupted"
    _thread.passes.append((recorded, name, is_group))
    try:
        result, error = run(), ""
        recorded.model = getattr(result, "model", model)
        _models[id(recorded.model)] = recorded
        return result
    except Exception as raised:
        error = f"{type(raised).__name__}: {raised}"
        raise
    finally:
        _thread.passes.pop()
        with process.failing_soft(f"the pass {name} was not recorded"):
            if not is_group:
                recorded.end_pass(name, groups, True, recorded.lines == lines, error)


def _instead_of(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """A decorator for a function that is called in place of the attribute, with the original as its first argument."""
    original = getattr(owner, name)

    def install(hook: Callable[..., Any]) -> None:
        setattr(owner, name, functools.wraps(original)(lambda *args, **kwargs: hook(original, *args, **kwargs)))

    return install


def follow_passes(process: RecordedPython) -> None:
    import onnx_ir

    @_instead_of(onnx_ir.passes.PassBase, "__call__")
    def call(original: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
        name, model = type(self).__name__, getattr(args[0], "model", args[0]) if args else None
        is_part_of_pass = name == "NameFixPass" and _thread.passes and not _thread.passes[-1][2]
        if _thread.is_saving or is_part_of_pass or not isinstance(model, onnx_ir.Model):
            return original(self, *args, **kwargs)
        is_group = isinstance(self, onnx_ir.passes.Sequential)
        return _run_pass(process, name, is_group, model, lambda: original(self, *args, **kwargs))


def follow_rule_sets(process: RecordedPython) -> None:
    """Rules that are applied outside any pass count as a pass."""
    from onnxscript.rewriter import pattern

    @_instead_of(pattern.RewriteRuleSet, "apply_to_model")
    def apply(original: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
        model, current = args[0] if args else kwargs.get("model"), _current()
        if current and current.model is model:
            return original(self, *args, **kwargs)
        return _run_pass(process, "RewriteRuleSet", False, model, lambda: original(self, *args, **kwargs))


def _describe_rule(rule: Any, root: Any) -> dict[str, Any]:
    function = getattr(getattr(rule, "_replacement_pattern", None), "_function", None)
    code = getattr(function, "__code__", None)
    name = getattr(rule, "name", None) or f"anonymous:{getattr(function, '__name__', 'rule')}:{root.op_type}"
    return {"rule": name, "file": code.co_filename if code else "", "line": code.co_firstlineno if code else 0}


class _MissLog:
    """Hears why a rule did not match. Rules that fail at their root's operator are too many to keep."""

    def log(self, rule: Any, graph: Any, node: Any, match: Any, status: Any) -> None:
        recorded = _current()
        with suppress(Exception):
            if recorded and status.name != "SUCCESS" and match.nodes and recorded.misses < _MOST_MISSES:
                nodes = [recorded.nodes[each] for each in dict.fromkeys([node, *match.nodes])]
                reason = " ".join(str(match.reason).split())[:_LONGEST_REASON]
                miss = {"reason": reason, "matched": nodes, "closeness": len(nodes) + 100 * int(status)}
                recorded.misses += 1
                recorded.report(lambda: {**_describe_rule(rule, node), **miss, "kind": "miss"})


def follow_rules(process: RecordedPython) -> None:
    from onnxscript.rewriter import _rewrite_rule

    @_instead_of(_rewrite_rule.RewriteRule, "try_rewrite")
    def try_rewrite(original: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
        _thread.rewrite = None
        delta = original(self, *args, **kwargs)
        if delta is not None:
            with process.failing_soft("the name of a rule was not recorded"):
                _thread.rewrite = _describe_rule(self, args[2]), list(delta.match.nodes)
        return delta

    _follow_replacements(_rewrite_rule.convenience)
    with process.failing_soft("the reasons why rules did not match were not recorded"):
        takes_tracer = "tracer" in _rewrite_rule.Pattern.match.__code__.co_varnames

        @_instead_of(_rewrite_rule.Pattern, "match")
        def match(original: Any, *args: Any, **kwargs: Any) -> Any:
            if takes_tracer and kwargs.get("tracer") is None and _current():
                kwargs["tracer"] = _MissLog()
            return original(*args, **kwargs)


def _follow_replacements(convenience: Any) -> None:
    @_instead_of(convenience, "replace_nodes_and_values")
    def replace(original: Any, *args: Any, **kwargs: Any) -> Any:
        recorded, rewrite, _thread.rewrite = _current(), _thread.rewrite, None
        result = original(*args, **kwargs)
        if recorded and rewrite:
            rule, matched = rewrite
            recorded.report(lambda: {**rule, **recorded.replacement(args[1], matched, *args[2:]), "kind": "rewrite"})
        return result


def follow_folds(process: RecordedPython) -> None:
    from onnxscript.optimizer import _constant_folding

    folder = _constant_folding.FoldConstantsPass
    _follow_replacements(_constant_folding.ir.convenience)

    @_instead_of(folder, "replace_node")
    def replace_node(original: Any, *args: Any, **kwargs: Any) -> Any:
        _thread.rewrite = {"rule": "fold"}, []
        return original(*args, **kwargs)

    _follow_forwarding(folder, "process_node", "inputs")
    _follow_forwarding(folder, "visit_graph", "outputs")


def _follow_forwarding(folder: Any, method: str, field: str) -> None:
    """The folder also skips values that only pass another on, in a node's inputs and in a graph's outputs."""

    @_instead_of(folder, method)
    def forward(original: Any, *args: Any, **kwargs: Any) -> Any:
        recorded, holder = _current(), args[1] if args[1:] else None
        before = list(getattr(holder, field, ()))
        result = original(*args, **kwargs)
        after = list(getattr(holder, field, ()))
        if recorded and after != before:
            numbers = recorded.nodes if field == "inputs" else recorded.graphs
            recorded.report(
                lambda: {"kind": field, "root": numbers[holder], "inputs": [list(map(recorded.reference, after))]}
            )
        return result


def keep_export_arguments(process: RecordedPython) -> None:
    @_instead_of(sys.modules["torch.onnx"], "export")
    def export(original: Any, *args: Any, **kwargs: Any) -> Any:
        program = original(*args, **kwargs)
        with process.failing_soft("the arguments of torch.onnx.export were not recorded"):
            recorded = _models.get(id(getattr(program, "model", None)))
            given = (args[1] if args[1:] else kwargs.get("args", ()), kwargs.get("kwargs") or {})
            leaves = sys.modules["torch.utils._pytree"].tree_leaves(given)
            arrays = [leaf.detach().cpu() for leaf in leaves if hasattr(leaf, "detach")]
            if recorded and len(arrays) == len(recorded.model.graph.inputs):
                process.save_arguments(recorded.name, arrays)
        return program
