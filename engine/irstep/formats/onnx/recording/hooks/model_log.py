"""The recording of one onnx-ir model.

Each model gets a list of passes, a line of JSON for each, and a snapshot after each pass that changed it. A report
refers to nodes, graphs and leaves (inputs and initializers) by their positions in the snapshot before its pass.
"""

from __future__ import annotations

import base64
import hashlib
import json
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .sessions import series_name

if TYPE_CHECKING:
    from collections.abc import Callable

    from irstep.record.hooks.process import RecordedPython

PASSES_SUFFIX = ".onnx-passes.jsonl"
_LARGEST_INLINE = 1024


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.passes: list[tuple[ModelLog, str, bool]] = []
        """The passes under way: each one's model, its name, and whether it only runs other passes."""
        self.is_saving = False
        self.exported = ""
        """The file or class that `torch.onnx.export` is working on."""
        self.rewrite: tuple[dict[str, Any], list[Any]] | None = None
        """The rule that has just matched, and its nodes."""


thread = _ThreadState()
logs: dict[int, ModelLog] = {}


class ModelLog:
    """The recording of one model."""

    def __init__(self, process: RecordedPython, model: Any, title: str) -> None:
        self.process, self.model, self.folder = process, model, process.folder
        process.offer_python()
        self.name: str = series_name(title, [log.name for log in logs.values()])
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
            with self.process.errors_as_notes(f"the model after {name} was not recorded"):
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

        thread.is_saving = True
        try:
            copy = self.model.clone()  # names may clash within a pass, and the user's model must stay as it is
            for graph in copy.graphs():
                for value in graph.initializers.values():
                    if value.const_value is not None:
                        value.const_value = self._stored(value.const_value, value.name)
            NameFixPass()(copy)
            encoded = onnx_ir.serde.serialize_model(copy).SerializeToString()
        finally:
            thread.is_saving = False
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
            with self.process.errors_as_notes("some weights were not recorded"):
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
            with self.process.errors_as_notes("some rewrites of onnxscript are shown only as their pass's changes"):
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


def current_log() -> ModelLog | None:
    return thread.passes[-1][0] if thread.passes and not thread.is_saving else None
