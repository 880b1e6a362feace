"""The zip around an exported program."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import SEEK_CUR, SEEK_END, BytesIO, RawIOBase
from typing import Any

from irstep import limits
from irstep.errors import InputError
from irstep.formats.fx import FORMAT
from irstep.formats.fx.pt2.encoder import encode_program, has_other_signature
from irstep.formats.fx.pt2.printer import GraphPrinter, print_program
from irstep.formats.fx.pt2.schema import Json
from irstep.formats.fx.redaction import with_short_paths
from irstep.formats.scanning import Regex
from irstep.ir import Module
from irstep.ir.files import Chunks, view

_GRAPH = Regex(r"(?:[^/]++/)?(?:models/[^/]+|serialized_exported_program)\.json\Z")
_SAMPLE_INPUTS = Regex(r"sample_inputs/|example_inputs")
_WEIGHTS = Regex(r"data/(?:weights|constants)/|serialized_(?:state_dict|constants)")
_MOST_INFLATED = 2**26
"""The size of a compressed graph, unpacked. Decoded JSON may take 25 times as much memory."""
_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, RecursionError, OverflowError)


class _ViewReader(RawIOBase):
    """A file that reads from memory without copying all of it, as `BytesIO` would."""

    def __init__(self, data: memoryview) -> None:
        self._data, self._at = data, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = max(offset + {SEEK_CUR: self._at, SEEK_END: len(self._data)}.get(whence, 0), 0)
        return self._at

    def readinto(self, buffer: Any) -> int:
        piece = self._data[self._at : self._at + len(buffer)]
        buffer[: len(piece)] = piece
        self._at += len(piece)
        return len(piece)


@contextmanager
def _opened(data: memoryview, file: str) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(_ViewReader(data)) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, OverflowError) as error:
        raise InputError(file, 1, f"this .pt2 file is cut off or damaged: {error}") from error


def _graph_member(archive: zipfile.ZipFile, file: str) -> zipfile.ZipInfo:
    members = [member for member in archive.infolist() if _GRAPH.match(member.filename)]
    if not members:
        cause = "this .pt2 file has no graph, only compiled code or data; save the program with torch.export.save"
        raise InputError(file, 1, cause)
    if members[1:]:
        raise InputError(file, 1, f"this .pt2 file has {len(members)} programs; save one with torch.export.save")
    if members[0].file_size > limits.MAX_TEXT_BYTES:
        raise InputError(file, 1, f"the graph is too large: irstep's limit is {limits.MAX_TEXT_BYTES / 2**30:g} GiB")
    if members[0].compress_type != zipfile.ZIP_STORED and members[0].file_size > _MOST_INFLATED:
        cause = (
            f"the graph unpacks to more than irstep's limit of {_MOST_INFLATED >> 20} MiB; zip it without compression"
        )
        raise InputError(file, 1, cause)
    return members[0]


def _content(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """A member's bytes. No more is unpacked than the zip's directory declares, which only these methods allow."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile(f"{member.filename} is compressed in a way that PyTorch does not read")
    with archive.open(member) as stream:
        return stream.read(member.file_size)


def _decoded(data: memoryview, file: str) -> tuple[Json, str, GraphPrinter]:
    with _opened(data, file) as archive:
        member = _graph_member(archive, file)
        content = _content(archive, member)
    try:
        model = json.loads(content)
        return model, *print_program(model)
    except _DAMAGE as error:
        cause = f"{member.filename} is not an exported program that irstep can read ({type(error).__name__}: {error})"
        raise InputError(file, 1, cause[:300]) from error


def read(data: memoryview, file: str) -> Module:
    return FORMAT.read(_decoded(data, file)[1], file)


def write(module: Module, original: memoryview) -> Chunks:
    model, text, printer = _decoded(original, module.file)
    if module.text() == text:
        return [original]
    entry = FORMAT.entry(module)
    try:
        graph = json.dumps(encode_program(model, printer, entry)).encode()
    except _DAMAGE as error:
        raise InputError(module.file, 1, f"the result cannot be written as a .pt2 file: {error}") from error
    with _opened(original, module.file) as archive:
        contents = {name: b"" for name in archive.namelist() if _SAMPLE_INPUTS.search(name)}
        contents = contents if has_other_signature(printer, entry) else {}  # the samples no longer fit
        contents[_graph_member(archive, module.file).filename] = graph
        return _zipped(_members(archive, module.file) | contents)


def for_trace(module: Module, with_weights: bool) -> Chunks:
    """An archive whose graph has short source paths. Without weights, the graph is all that it holds."""

    def shortened(entry: Json) -> Json:
        trace = entry.get("stack_trace")
        return entry | {"stack_trace": with_short_paths(trace)} if isinstance(trace, str) else entry

    with _opened(view(module.data), module.file) as archive:
        member = _graph_member(archive, module.file)
        graph = member.filename
        contents = _members(archive, module.file) if with_weights else {graph: _content(archive, member)}
    return _zipped(contents | {graph: json.dumps(json.loads(contents[graph], object_hook=shortened)).encode()})


def _members(archive: zipfile.ZipFile, file: str) -> dict[str, bytes]:
    """The content of every member. PyTorch does not compress them, so they may be only so much larger than the file."""
    members = archive.infolist()
    if sum(member.file_size for member in members) > archive.start_dir + limits.MAX_TEXT_BYTES:
        limit = f"{limits.MAX_TEXT_BYTES / 2**30:g} GiB"
        raise InputError(file, 1, f"unpacking this .pt2 file would add more than irstep's limit of {limit} to its size")
    return {member.filename: _content(archive, member) for member in members}


def has_weights(data: memoryview, file: str) -> bool:
    with _opened(data, file) as archive:
        return len(archive.infolist()) > 1


def has_other_weights(old: Module, new: Module) -> bool:
    before, after = _weight_checksums(old), _weight_checksums(new)
    return bool(before and after) and before != after


def uncompared(old: Module, new: Module) -> str | None:
    """What two `.pt2` files may differ in besides their graphs; None if they are copies of one whole file."""
    if has_other_weights(old, new):
        return "the files store different weights or constants; strides and devices are not compared"
    before, after = _weight_checksums(old), _weight_checksums(new)
    if before and view(old.data) == view(new.data):
        return None
    if before and after:
        return "the weights have equal checksums; strides and devices are not compared"
    return "weights, strides and devices are not compared"


def _weight_checksums(module: Module) -> list[tuple[str, int, int]]:
    """The name, size and CRC-32 of each member with weights, from the zip's directory. A trace's copy has none."""
    with _opened(view(module.data), module.file) as archive:
        found = ((member, _WEIGHTS.search(member.filename)) for member in archive.infolist())
        return sorted((member.filename[at.start() :], member.file_size, member.CRC) for member, at in found if at)


def _zipped(contents: Mapping[str, bytes]) -> Chunks:
    with zipfile.ZipFile(packed := BytesIO(), "w") as archive:
        for name, content in contents.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return [packed.getbuffer()]
