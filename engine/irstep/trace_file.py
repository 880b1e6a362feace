"""The `.irstep` file: every series of a run with all its steps. docs/trace-format.md describes it."""

import struct
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, msgpack
from msgspec.structs import replace

from irstep import limits
from irstep.errors import InputError
from irstep.ir.edits import Define, SetField
from irstep.ir.frozen import freeze
from irstep.ir.specs import OpSpec
from irstep.output import StrPath, cannot_write, write_atomically
from irstep.registry import find_format, read
from irstep.trace.events import Event, PassEnd, PassStart, Source, Step
from irstep.trace.paths import without_folders
from irstep.trace.redaction import redacted
from irstep.trace.replay import replay
from irstep.trace.trace import Trace
from irstep.trace.verify import damaged
from irstep.zstd import zstd

MAGIC = b"\x89IRSTEP\n"
VERSION = 2
_HEADER = struct.Struct(">8sHQI")
"""The magic, the version, the length of the compressed body and its CRC-32."""

_WINDOW_LOG = 27
"""A dump repeats the one before it, megabytes earlier."""
_SMALL_BYTES = 2**22
_LARGE_BYTES = 2**26
"""A body of this size is mostly weights, in which a longer search finds nothing."""


class _StoredSeries(Struct):
    """One series as the file stores it."""

    name: str
    source: Source
    events: list[Event]


class _FileBody(Struct):
    """The content of the file after its header."""

    series: list[_StoredSeries]


def save(
    path: StrPath, traces: Iterable[Trace], *, inputs: Iterable[StrPath | None] = (), weights: bool = False
) -> None:
    """Write the traces, the main one first, to a file that is none of the `inputs`.

    A model's weights are left out unless `weights` is set.
    """
    body = msgpack.encode(_FileBody([_stored(trace, weights) for trace in traces]))
    if len(body) > limits.MAX_TEXT_BYTES:
        raise cannot_write(path, f"the trace is past irstep's limit of {limits.MAX_TEXT_BYTES / 2**30:g} GiB")
    write_atomically(path, pack(body), inputs=inputs)


def load(path: StrPath) -> list[Trace]:
    """The traces of a file, the main one first, with every edit verified."""
    try:
        traces = decode(Path(path).read_bytes(), str(path))
    except OSError as error:
        raise InputError(str(path), 1, str(error.strerror).lower()) from error
    for trace in traces:
        deque(replay(read(trace.source), trace), maxlen=0)
    return traces


def decode(data: bytes, file: str) -> list[Trace]:
    """The traces in a file's bytes. Their edits must first be applied through `replay`."""
    try:
        series = msgpack.decode(_current_body(data, file), type=_FileBody).series
        if not series:
            raise damaged(file, "it holds no series")
        return [_trace(entry, file) for entry in series]
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise damaged(file, str(error)) from error


def pack(body: bytes) -> bytes:
    """The file around a MessagePack body."""
    option = zstd.CompressionParameter
    options: dict[int, int] = {
        option.compression_level: 15 if len(body) < _SMALL_BYTES else 6 if len(body) < _LARGE_BYTES else 1,
        option.window_log: _WINDOW_LOG,
        option.enable_long_distance_matching: 1,
    }
    packed = zstd.compress(body, options=options)
    return _HEADER.pack(MAGIC, VERSION, len(packed), zlib.crc32(packed)) + packed


def unpack(data: bytes, file: str) -> bytes:
    """The MessagePack body of a file."""
    if not data.startswith(MAGIC[:-1]):
        raise InputError(file, 1, "this is not an irstep trace")
    if len(data) < _HEADER.size:
        raise damaged(file, "it is cut off")
    magic, version, length, checksum = _HEADER.unpack_from(data)
    packed = memoryview(data)[_HEADER.size :]
    if magic != MAGIC:
        raise damaged(file, "it was copied as text, which changed its line ends")
    if version > VERSION:
        cause = f"this trace has format version {version}, and this irstep reads up to {VERSION}; get a newer irstep"
        raise InputError(file, 1, cause)
    if len(packed) < length:
        raise damaged(file, f"it is cut off after {len(packed):,} of {length:,} bytes")
    if version < 1 or len(packed) > length or zlib.crc32(packed) != checksum:
        raise damaged(file, "its checksum does not match")
    try:
        size = zstd.get_frame_info(packed).decompressed_size
        if size is None or size > limits.MAX_TEXT_BYTES:
            raise InputError(file, 1, f"this trace is past irstep's limit of {limits.MAX_TEXT_BYTES / 2**30:g} GiB")
        return zstd.ZstdDecompressor().decompress(packed, size)
    except zstd.ZstdError as error:
        raise damaged(file, str(error)) from error


def _current_body(data: bytes, file: str) -> bytes:
    """The body of a file of any version, in the layout of the current one."""
    body = unpack(data, file)
    return _upgrade_version_1(body) if _HEADER.unpack_from(data)[1] == 1 else body


def _upgrade_version_1(body: bytes) -> bytes:
    """A body of version 1 in the current layout.

    Version 1 kept a step's outcome and origin in one key, `kind`, and left the rest of its origin to the pass.
    """
    decoded = msgpack.decode(body, type=dict[str, list[dict[str, Any]]])
    for series in decoded.get("series", ()):
        origin = "irstep"
        series["events"] = msgspec.convert(series.get("events"), list[dict[str, Any]], builtin_types=[bytes])
        for event in series["events"]:
            if event.get("type") == "start":
                origin = event.get("origin", "irstep")
            elif event.get("type") == "step":
                kind = event.pop("kind", "rewrite")
                event.update({"origin": "observed"} if kind == "observed" else {"origin": origin, "outcome": kind})
    return msgpack.encode(decoded)


def _stored(trace: Trace, weights: bool) -> _StoredSeries:
    data = _stored_data(trace, weights)
    nodes = trace.source.nodes or freeze(read(replace(trace.source, data=data)), trace.source.text)
    trace = without_folders(trace)
    source, events = replace(trace.source, nodes=nodes, stored_in="", data=data), trace.events
    if redactor := find_format(source.format).redactor:
        source, events = redacted(source, events, redactor(weights))
    return _StoredSeries(trace.name, source, events)


def _stored_data(trace: Trace, weights: bool) -> bytes:
    """As much of a binary IR as its format wants in a trace."""
    source = trace.source
    binary = find_format(source.format).binary if source.data else None
    chunks = list(binary.store(read(source), _new_texts(trace), weights)) if binary else []
    if sum(map(len, chunks)) > limits.MAX_TEXT_BYTES:
        raise InputError(source.file, 1, f"this is past a trace's limit of {limits.MAX_TEXT_BYTES / 2**30:g} GiB")
    return b"".join(chunks)


def _new_texts(trace: Trace) -> Iterator[str]:
    """The texts that the trace's edits give to nodes."""
    for event in trace.events:
        for edit in event.edits if isinstance(event, Step) else event.settle if isinstance(event, PassEnd) else ():
            if isinstance(edit, Define):
                yield from (spec.text for spec in edit.specs if isinstance(spec, OpSpec))
            elif isinstance(edit, SetField) and edit.field == "text":
                yield from map(str, edit.new)


def _trace(series: _StoredSeries, file: str) -> Trace:
    if not isinstance(series.source.data, bytes):
        raise damaged(file, "it refers to another file")
    in_pass = False
    for event in series.events:
        if isinstance(event, PassStart | Step | PassEnd):
            if in_pass == isinstance(event, PassStart):
                raise damaged(file, "its passes and steps are out of order")
            in_pass = not isinstance(event, PassEnd)
    trace = Trace(replace(series.source, stored_in=file), series.name).extend(series.events)
    if len(trace.steps) > limits.MAX_STEPS:
        raise InputError(file, 1, f"this trace is past irstep's limit of {limits.MAX_STEPS:,} steps")
    return trace
