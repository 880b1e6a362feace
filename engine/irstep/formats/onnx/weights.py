"""Keeps weights out of the IR. A weight's tensor has a `key` in place of its data, and this file knows where that lies.

A comparison copies ops from one file's module into another's, so keys are valid in the whole process. They hold no
path, because they end up in traces.
"""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

from msgspec import Struct

from irstep.formats.onnx import schema, tensors, wire
from irstep.formats.onnx.schema import Proto
from irstep.ir.files import BinaryData, MappedFile, view

ABSENT = "absent"
"""The key of a tensor whose data a text leaves out."""
HASHED = "sha256 "
"""Starts the key of a tensor whose data a trace has replaced by its digest, which is the rest of the key."""
RAW_DATA = 9

_KEY_FIELD = 1000
_LARGE = 4096
"""The encoded size from which a tensor's data stays in its file. Smaller ones pass through the protobuf library."""
_HASHED_AT_ONCE = 2**24
_LAID_OUT_AS_RAW = (4, RAW_DATA, 10)


class Place(Struct, eq=False, weakref=True):
    """Where a weight's data lies."""

    data: BinaryData
    start: int
    stop: int
    field: int | None
    """The field of the tensor whose content this is; None if it is whole encoded fields."""

    def content(self) -> memoryview:
        return view(self.data)[self.start : self.stop] if self.start < self.stop else memoryview(b"")

    def fields(self) -> list[wire.Piece]:
        """The tensor's data fields, encoded."""
        return [wire.header(self.field, self.stop - self.start) if self.field else b"", self.content()]


_places: WeakValueDictionary[str, Place] = WeakValueDictionary()
_lasting: dict[str, Place] = {}
"""The places that cost little memory, and so outlive their module."""
_digests: dict[str, str] = {}


def place_of(key: str) -> Place | None:
    return _places.get(key)


def digest(tensor: Proto) -> str | None:
    """A hash of the tensor's elements, however they are stored; None if they are not available."""
    if tensors.holds_data(tensor):
        return hashlib.sha256(tensors.raw_bytes(tensor)).hexdigest()
    key: str = tensor.key
    if key.startswith(HASHED):
        return key.removeprefix(HASHED)
    if key not in _digests and (place := place_of(key)):
        _digests[key] = _hash(place, tensor.data_type)
    return _digests.get(key)


def is_known(tensor: Proto) -> bool:
    """Whether `digest` has an answer. This reads no data."""
    key: str = tensor.key
    return tensors.holds_data(tensor) or key in _digests or key in _places or key.startswith(HASHED)


def leave_out(attribute: Proto) -> bool:
    """Replace the elements of each weight in the attribute by their digest. Returns whether it had any."""
    if not tensors.holds_weight(attribute):
        return False
    if listed := tensors.listed_weight(attribute):
        attribute.ClearField("floats")
        attribute.t.CopyFrom(listed)
        attribute.type = schema.ATTRIBUTE_TYPES["tensor"]
    for tensor in filter(tensors.holds_data, filter(tensors.is_weight, schema.tensors(attribute))):
        tensor.key = f"{HASHED}{digest(tensor)}"
        for field in tensors.DATA_FIELDS.values():
            tensor.ClearField(field)
    return True


def _hash(place: Place, data_type: int) -> str:
    if place.field not in _LAID_OUT_AS_RAW:
        with suppress(ValueError):
            tensor = schema.decode("Tensor", b"".join(place.fields()))
            tensor.data_type = data_type
            return hashlib.sha256(tensors.raw_bytes(tensor)).hexdigest()
    hashed = hashlib.sha256()
    for start in range(place.start, place.stop, _HASHED_AT_ONCE):  # a view for each part, so that its pages are freed
        hashed.update(view(place.data)[start : min(start + _HASHED_AT_ONCE, place.stop)])
    return hashed.hexdigest()


class WeightFinder:
    """Gives keys to the weights of one file."""

    def __init__(self, data: BinaryData, file: str) -> None:
        self.places: dict[str, Place] = {}
        """Keeps them alive for as long as the module is."""
        self.external_files: dict[str, MappedFile | str] = {}
        """For each location of external data, its file or the reason why it is not read."""
        self._data, self._file = data, Path(file)

    def decode_model(self) -> Proto:
        """The model without the data of its large tensors. Raises `ValueError` if the file is damaged."""
        content = view(self._data)

        def without_data(start: int, stop: int) -> list[wire.Piece]:
            found = [field for field in wire.fields(content, start, stop) if field.number in tensors.DATA_FIELDS]
            if not found or found[-1].stop - found[0].start != sum(field.stop - field.start for field in found):
                return [content[start:stop]]
            first, last = found[0], found[-1]
            is_one = first is last and first.is_delimited
            place = Place(
                self._data, first.content if is_one else first.start, last.stop, first.number if is_one else None
            )
            key = self._register(place).encode()
            return [content[start : first.start], content[last.stop : stop], wire.header(_KEY_FIELD, len(key)), key]

        model = schema.decode("Model", b"".join(wire.replace_tensors(content, _LARGE, without_data)))
        for stored in model.weights:
            if stored.digest:
                _digests.setdefault(stored.key, stored.digest)
            if encoded := stored.fields:
                self.places[stored.key] = Place(encoded, 0, len(encoded), None)
                _places.setdefault(stored.key, self.places[stored.key])
        return model

    def take(self, tensor: Proto) -> None:
        """Give the tensor a key in place of its data, if it is a weight."""
        if tensor.key:
            return
        if tensor.data_location == tensors.EXTERNAL:
            if place := self._external_place(tensor):
                if tensors.is_weight(tensor) or place.stop - place.start >= _LARGE:
                    tensor.key = self._register(place)
                else:
                    set_inline(tensor)
                    tensor.raw_data = bytes(place.content())
        elif tensors.is_weight(tensor):
            held = {
                field.name: data for field, data in tensor.ListFields() if field.number in tensors.DATA_FIELDS and data
            }
            encoded = schema.new("Tensor", **held).SerializeToString()
            tensor.key = self._register(Place(encoded, 0, len(encoded), None))
            for name in held:
                tensor.ClearField(name)

    def _register(self, place: Place) -> str:
        data = place.data
        identity = repr((data, place.start, place.stop)).encode() if isinstance(data, MappedFile) else place.content()
        key = hashlib.sha256(identity).hexdigest()[:32]
        self.places[key] = place = _places.setdefault(key, place)
        if isinstance(place.data, MappedFile) or len(place.data) < _LARGE:
            _lasting[key] = place
        return key

    def _external_place(self, tensor: Proto) -> Place | None:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        if location not in self.external_files:
            self.external_files[location] = self._external_file(location)
        file = self.external_files[location]
        if isinstance(file, str):
            return None
        with suppress(ValueError):
            start = int(entries.get("offset", 0))
            stop = start + int(entries["length"]) if "length" in entries else file.size
            if 0 <= start <= stop <= file.size:
                return Place(file, start, stop, RAW_DATA)
        self.external_files[f"{location}, for {tensor.name},"] = "is shorter than the model says"
        return None

    def _external_file(self, location: str) -> MappedFile | str:
        """The file with external data, or why it cannot be read.

        A model that is a link, as in a download cache, also has the folder in which it really lies.
        """
        try:
            folders = [self._file.parent.resolve(), self._file.resolve(strict=True).parent]
            real = Path(os.path.realpath(self._file.parent / location))
            leaves = Path(location).is_absolute() or os.path.normpath(location).split(os.sep)[0] == ".."  # noqa: PTH206
            if leaves or not any(map(real.is_relative_to, folders)):
                return "is outside the model's folder, so irstep does not read it"
            status = real.stat()
            return MappedFile(str(real), status.st_size, status.st_mtime_ns) if real.is_file() else "is not a file"
        except (OSError, ValueError):
            return "is missing"

    def warnings(self) -> Iterator[str]:
        for location, file in self.external_files.items():
            if isinstance(file, str):
                yield f"the external data {location} {file}"


def set_inline(tensor: Proto) -> None:
    """Remove the tensor's reference to an external file."""
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")


def with_data(encoded: bytes, places: Mapping[str, Place]) -> list[wire.Piece]:
    """An encoded model in pieces, with the data of these weights in place of their keys."""

    def expand(start: int, stop: int) -> list[wire.Piece]:
        for field in wire.fields(encoded, start, stop):
            if field.number == _KEY_FIELD and (key := encoded[field.content : field.stop].decode()) in places:
                return [encoded[start : field.start], *places[key].fields(), encoded[field.stop : stop]]
        return [encoded[start:stop]]

    return wire.replace_tensors(encoded, 1, expand) if places else [encoded]
