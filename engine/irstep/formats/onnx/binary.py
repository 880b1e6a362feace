"""Reads and writes `.onnx` files, with their external data."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

from irstep.errors import InputError
from irstep.formats.onnx import schema, tensors, weights, wire
from irstep.formats.onnx.builder import Builder
from irstep.formats.onnx.messages import model_message
from irstep.formats.onnx.payloads import attributes_of, node_tensors
from irstep.formats.onnx.schema import Proto
from irstep.formats.onnx.weights import Place, WeightFinder, place_of
from irstep.ir import Analysis, Format, Module
from irstep.ir.files import BinaryData, Chunks, MappedFile, view
from irstep.ir.module import Problem

MAX_MODEL_BYTES = 2**31 - 1
"""What protobuf allows in one file."""
_ALIGNMENT = 4096
_STORED_WEIGHTS = 1000


class _Origin(Analysis):
    """What is known of the file that a module was read from."""

    finder: WeightFinder
    is_from_trace: bool

    def update(self, notice: str, node: object) -> None:
        """No edit changes where the module came from."""


def _content(module: Module) -> Iterator[object]:
    for op in module.root.walk():
        yield op.text, [(value.name, value.type) for value in (*op.operands, *op.results)]


def read(format: Format, data: BinaryData, file: str) -> Module:
    module, finder = Module(format, file), WeightFinder(data, file)
    try:
        model = finder.decode_model()
        if not model.HasField("graph"):
            raise ValueError("it has no graph")
    except ValueError as error:
        raise InputError(file, 1, f"this ONNX model cannot be read: {error}") from None
    origin = _Origin.of(module)
    origin.finder, origin.is_from_trace = finder, bool(model.weights)
    if not model.opset_import and model.ir_version >= 3:
        module.problems.append(Problem(1, "the model imports no operator set; the file may be cut off", "invalid"))
    Builder(module, finder.take).model(model)
    module.problems += [Problem(1, warning, "warning") for warning in finder.warnings()]
    return module


def _graphs(model: Proto) -> Iterator[Proto]:
    """The main graph, the functions and all subgraphs."""
    graphs = [model.graph, *model.functions]
    for graph in graphs:
        yield graph
        holders = (attributes_of(holder) for holder in (graph, *graph.node))
        graphs += [inner for attributes in holders for each in attributes for inner in schema.subgraphs(each)]


def all_tensors(model: Proto) -> Iterator[Proto]:
    for graph in _graphs(model):
        yield from getattr(graph, "initializer", ())
        yield from (part for each in getattr(graph, "sparse_initializer", ()) for part in (each.values, each.indices))
        for holder in (graph, *graph.node):
            yield from (tensor for each in attributes_of(holder) for tensor in schema.tensors(each))


def _place(module: Module, key: str) -> Place | None:
    """Where a weight's data lies.

    A module from a trace has only the weights that the trace holds, whatever else this process has opened.
    """
    origin = _Origin.of(module) if module.data else None
    return origin.finder.places.get(key) if origin and origin.is_from_trace else place_of(key)


def has_hashed_weights(module: Module) -> bool:
    """Whether a trace has put hashes in the place of weights that were written in the module's text or nodes."""
    return any(tensor.key.startswith(weights.HASHED) for op in module.ops() for tensor in node_tensors(op.text))


def why_incomplete(module: Module) -> str | None:
    keys = (tensor.key for op in module.ops() for tensor in node_tensors(op.text))
    if all(_place(module, key) for key in keys if key):
        return None
    if has_hashed_weights(module) or (module.data and _Origin.of(module).is_from_trace):
        return "the trace holds no weights, so it gives no model that runs; make it with --weights, or use the model"
    return "some weights are not available, since their file leaves them out or is no longer open"


def write(module: Module, original: memoryview) -> Chunks:
    """One file with all weights that are available, external ones too."""
    return [original] if _is_its_file(module) else _encoded(module, model_message(module))


def _is_its_file(module: Module) -> bool:
    """Whether the module is unchanged, and a copy of its file would do."""
    if input_files(module) or _Origin.of(module).is_from_trace:
        return False
    original = read(module.format, module.data, module.file)
    return all(now == then for now, then in zip_longest(_content(module), _content(original)))


def _encoded(module: Module, model: Proto) -> list[wire.Piece]:
    places, lacking = {}, {}
    for tensor in all_tensors(model):
        if tensor.key and (place := _place(module, tensor.key)):
            weights.set_inline(tensor)
            places[tensor.key] = place
        elif tensor.key:
            lacking[tensor.key] = weights.digest(tensor)
    model.weights.extend(schema.new("StoredWeight", key=key, digest=digest) for key, digest in lacking.items())
    pieces = weights.with_data(model.SerializeToString(), places)
    if sum(map(len, pieces)) > MAX_MODEL_BYTES:
        raise InputError(module.file, 1, "this needs the model as one file, which protobuf limits to 2 GiB")
    return pieces


def files(module: Module, path: Path) -> Mapping[Path, Chunks]:
    return {path: [view(module.data)]} if _is_its_file(module) else model_files(module, model_message(module), path)


def model_files(module: Module, model: Proto, path: Path) -> Mapping[Path, Chunks]:
    """The files that hold the model, by path.

    A model that had external data gets `NAME.data` beside it, which is listed first.
    """
    data_path = path.with_name(f"{path.name}.data")
    external = [tensor for tensor in all_tensors(model) if tensor.data_location == tensors.EXTERNAL and tensor.key]
    data = {data_path: _moved_out(module, external, data_path.name)} if external else {}
    return {**data, path: _encoded(module, model)}


def _moved_out(module: Module, external: Iterable[Proto], location: str) -> Iterator[wire.Piece]:
    """Point the tensors at a new data file now, and return its pieces, which are read as they are written."""
    places, offset = [], 0
    for tensor in external:
        place = _place(module, tensor.key)
        if place and place.field == weights.RAW_DATA:
            length = place.stop - place.start
            padding = -offset % _ALIGNMENT if length >= _ALIGNMENT else -offset % 16
            entries = {"location": location, "offset": offset + padding, "length": length}
            tensor.ClearField("key")
            tensor.ClearField("external_data")
            tensor.external_data.extend(
                schema.new("Entry", key=key, value=str(value)) for key, value in entries.items()
            )
            places.append((padding, place))
            offset += padding + length
    return (piece for padding, place in places for piece in (bytes(padding), place.content()))


def input_files(module: Module) -> list[str]:
    found = _Origin.of(module).finder.external_files.values()
    return [file.path for file in found if isinstance(file, MappedFile)]


def for_trace(module: Module, texts: Iterable[str], with_weights: bool) -> Chunks:
    """The model with keys for its weights, and then the digest of each weight that it or a later step has."""
    from irstep.formats.onnx.redaction import redact_node

    finder = WeightFinder(module.data, module.file)
    model = finder.decode_model()
    model.ClearField("weights")
    if not with_weights:
        model.ClearField("training_info")  # its graphs have weights of their own
    by_key = {}
    for tensor in all_tensors(model):
        finder.take(tensor)
        by_key[tensor.key] = tensor
    for graph in _graphs(model):
        for holder in (graph, *graph.node):
            redact_node(holder, with_weights)
    for text in texts:
        with suppress(ValueError):
            by_key |= {tensor.key: tensor for tensor in node_tensors(text)}
    by_key.pop("", None)
    pieces: list[wire.Piece] = [model.SerializeToString()]
    for key, tensor in by_key.items():
        stored: list[wire.Piece] = [
            schema.new("StoredWeight", key=key, digest=weights.digest(tensor)).SerializeToString()
        ]
        if with_weights and (place := _place(module, key)):
            stored += [wire.header(3, sum(map(len, place.fields()))), *place.fields()]
        pieces += [wire.header(_STORED_WEIGHTS, sum(map(len, stored))), *stored]
    return pieces
