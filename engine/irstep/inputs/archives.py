"""Reads a tar or zip archive into memory. No member is ever written to disk under its name."""

import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from io import BytesIO
from typing import IO, cast

from irstep import limits
from irstep.errors import InputError
from irstep.inputs.folders import Member, is_hidden, require_count
from irstep.inputs.streams import HEAD_BYTES, Content, failures_named, require_size, shown
from irstep.inputs.unsupported import why_unreadable
from irstep.zstd import zstd

_BUFFER_BYTES = 2**16


class _Store:
    """Keeps each distinct content once, compressed: most dumps of a run equal the one before."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.members: dict[tuple[str, ...], bytes] = {}
        self._distinct: dict[bytes, bytes] = {}
        self._compressor = zstd.ZstdCompressor(1)
        self._count = self._unpacked = self._held = 0

    def admit(self, name: str, size: int) -> None:
        """Check a member against the limits, before it is read."""
        self._count += 1
        self._unpacked += size
        require_count(self._count, self.file)
        require_size(size, f"{self.file}/{shown(name)}")
        self._require(self._unpacked, limits.MAX_ARCHIVE_BYTES, "unpacked")

    def add(self, name: str, reader: IO[bytes]) -> None:
        pieces = map(self._compressor.compress, iter(partial(reader.read, _BUFFER_BYTES), b""))
        packed = b"".join([*pieces, self._compressor.flush()])
        self._held += 0 if packed in self._distinct else len(packed)
        self._require(self._held, limits.MAX_TEXT_BYTES, "compressed")
        self.members[_parts(name)] = self._distinct.setdefault(packed, packed)

    def _require(self, size: int, limit: int, state: str) -> None:
        if size > limit:
            cause = f"this is too large: irstep's limit for an archive is {limit / 2**30:g} GiB, {state}"
            raise InputError(self.file, 1, f"{cause}; unpack it and open the directory")


def archive_files(content: Content) -> list[Member]:
    """The files of an archive, less the hidden ones, and without the one folder that may hold them all."""
    store = _Store(content.file)
    with failures_named(content.file):
        (_read_zip if content.head.startswith(b"PK") else _read_tar)(content, store)
    members = {parts: packed for parts, packed in store.members.items() if parts and not any(map(is_hidden, parts))}
    wrapped = len({parts[0] for parts in members}) == 1 and all(parts[1:] for parts in members)
    files = []
    for parts, packed in members.items():
        file = "/".join([content.file, *parts])
        files.append(Member("/".join(parts[wrapped:]), file, partial(_open_member, packed, file)))
    return files


def _read_tar(content: Content, store: _Store) -> None:
    stream = cast(IO[bytes], content)
    with tarfile.open(
        fileobj=stream, mode="r|", bufsize=_BUFFER_BYTES, encoding="utf-8", tarinfo=_StrictTarInfo
    ) as archive:
        for member in archive:
            store.admit(member.name, member.size)
            if member.isfile() and (reader := archive.extractfile(member)):
                store.add(member.name, reader)
            elif member.islnk() and _parts(member.linkname) in store.members:
                store.members[_parts(member.name)] = store.members[_parts(member.linkname)]
    content.read(_BUFFER_BYTES)  # reaching the end makes the decompressor verify its checksum


class _StrictTarInfo(tarfile.TarInfo):
    """Raises where tarfile would take a damaged header for the archive's end, or read a name of any length."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> "_StrictTarInfo":
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(error) from error

    def _proc_member(self, archive: tarfile.TarFile) -> "_StrictTarInfo":
        if self.type in (b"L", b"K", b"x", b"X", b"g") and self.size > 16 * HEAD_BYTES:
            raise tarfile.ReadError("oversized header")
        return cast(_StrictTarInfo, super()._proc_member(archive))  # type: ignore[misc]


def _read_zip(content: Content, store: _Store) -> None:
    with content.rewound(limits.MAX_TEXT_BYTES) as stream, zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            store.admit(member.filename, member.file_size)
        for member in _zipped_files(archive, content.file):
            with archive.open(member) as reader:
                store.add(member.filename.replace("\\", "/"), reader)


def _zipped_files(archive: zipfile.ZipFile, file: str) -> Iterator[zipfile.ZipInfo]:
    if cause := why_unreadable("\n".join(archive.namelist()), in_archive=True):
        raise InputError(file, 1, cause)
    for member in archive.infolist():
        if member.flag_bits & 1:
            raise InputError(file, 1, "this archive has a password; unpack it and open the directory")
        if not member.is_dir():
            yield member


def _open_member(packed: bytes, file: str) -> nullcontext[Content]:
    return nullcontext(Content(cast(IO[bytes], zstd.open(BytesIO(packed))), file).decompressed())


def _parts(name: str) -> tuple[str, ...]:
    return tuple(part for part in shown(f"/{name}").split("/") if part not in ("", ".", ".."))
