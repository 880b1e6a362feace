"""Writes files so that a failure or a kill leaves the earlier file whole."""

# ruff: noqa: PTH112, PTH113 (pathlib's tests raise for a closed folder or an overlong name)

import errno
import os
from collections.abc import Iterable
from pathlib import Path
from pkgutil import resolve_name

from irstep.errors import IrstepError
from irstep.ir import Module
from irstep.ir.files import Chunks

StrPath = str | os.PathLike[str]

_COMPRESSORS = {
    ".gz": "gzip:compress",
    ".xz": "lzma:compress",
    ".bz2": "bz2:compress",
    ".zst": "irstep.zstd:zstd.compress",
}


def write_atomically(path: StrPath, content: str | bytes | Chunks, *, inputs: Iterable[StrPath | None] = ()) -> None:
    """Write text as UTF-8, or bytes, whole or in pieces, to a file that is none of the `inputs`.

    It is compressed if its suffix says so. A symbolic link is written through. `-`, a pipe or a device cannot be
    replaced, and is written as a stream.
    """
    data = content.encode() if isinstance(content, str) else content
    chunks = [data] if isinstance(data, bytes) else data
    protect(path, inputs)
    target = Path(path)
    if compressor := _COMPRESSORS.get(target.suffix.lower()):
        chunks = [resolve_name(compressor)(b"".join(chunks))]
    try:
        if (descriptor := _standard_stream(path)) is not None:
            with open(descriptor, "wb", closefd=False) as stream:
                stream.writelines(chunks)
        elif target.exists() and not target.is_file():
            with target.open("wb") as stream:
                stream.writelines(chunks)
        else:
            _replace(Path(os.path.realpath(target)), chunks)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise cannot_write(path, error.strerror or str(error)) from error


def write_module(path: StrPath, module: Module, *, inputs: Iterable[StrPath | None] = ()) -> None:
    """Write an IR in its own format, with any files that belong beside it. A stream or a compressed file gets all."""
    require_module_fits(path, module)
    if gets_text(path, module):
        return write_atomically(path, module.text(), inputs=inputs)
    target, binary = Path(path), module.format.binary if module.data else None
    protected = [*inputs, *(binary.input_files(module) if binary else ())]
    is_stream = _standard_stream(path) is not None or (os.access(target, os.F_OK) and not os.path.isfile(target))
    if binary is None or is_stream or target.suffix.lower() in _COMPRESSORS:
        return write_atomically(path, module.content(), inputs=protected)
    files = binary.files(module, target)
    for file in files:
        require_writable(file, inputs=protected)
    for file, content in files.items():
        write_atomically(file, content)
    return None


def require_module_fits(path: StrPath, module: Module) -> None:
    """Refuse a module that lacks its weights, and a name that says text for a binary file or the reverse."""
    if gets_text(path, module):
        return
    module.require_writable()
    binary, suffix = module.format.binary, _uncompressed(Path(path)).suffix.lower()
    if binary and binary.suffix and suffix in {binary.suffix, module.format.suffix} - {module.suffix}:
        form = "binary" if module.data else "text"
        raise cannot_write(path, f"the input is {form}, and so is the result; give it a name ending in {module.suffix}")


def gets_text(path: StrPath, module: Module) -> bool:
    """Whether the module was read from a binary file, and the output's name asks for its text."""
    name = _uncompressed(Path("-" if _standard_stream(path) is not None else path))
    return bool(module.data and module.format.binary and module.format.binary.wants_text(name))


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSORS else path


def write_directory(path: StrPath, files: Iterable[tuple[str, str]], *, inputs: Iterable[StrPath | None] = ()) -> None:
    """Write named texts into a directory, new or not. None appears there before all are made."""
    from tempfile import TemporaryDirectory

    target, protected = Path(os.path.realpath(path)), list(inputs)
    try:
        if target.exists() and not target.is_dir():
            raise cannot_write(path, "it is a file, and a directory is needed")
        nearest = next(folder for folder in (target, *target.parents) if folder.exists())
        with TemporaryDirectory(prefix=".irstep-", dir=nearest) as scratch:
            for name, text in files:
                protect(target / name, protected)
                Path(scratch, name).write_bytes(text.encode())
            target.mkdir(parents=True, exist_ok=True)
            for file in sorted(Path(scratch).iterdir()):
                file.replace(target / file.name)
    except OSError as error:
        raise cannot_write(path, error.strerror or str(error)) from error


def require_writable(path: StrPath, *, inputs: Iterable[StrPath | None] = ()) -> None:
    """Raise at once if `write_atomically` would refuse this path, so that no long work is wasted."""
    protect(path, inputs)
    target = Path(os.path.realpath(path))
    if os.path.isdir(target):
        raise cannot_write(path, "it is a directory")
    if _standard_stream(path) is not None:
        return
    exists = os.access(path, os.F_OK)
    if exists and not os.access(path, os.W_OK):
        raise cannot_write(path, "the file is read-only")
    if exists and not os.path.isfile(path):
        return
    # Only trying tells: permissions say nothing about overlong names or special file systems.
    probe = _scratch_beside(target) if exists else target
    try:
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        overlong = error.errno == errno.ENAMETOOLONG
        raise cannot_write(
            path, str(error.strerror) if overlong else "its directory is missing or read-only"
        ) from error


def protect(path: StrPath, inputs: Iterable[StrPath | None]) -> None:
    """Refuse an output path that is an input, or a file of an input directory, under any of its names."""
    target = Path(os.path.realpath(path))
    if not os.path.isfile(target):
        return
    for given in map(Path, filter(None, inputs)):
        if _is_same_file(given, target):
            raise cannot_write(path, "it is the input, which irstep never changes")
        if Path(os.path.realpath(given)) in target.parents and target.suffix not in (
            ".irstep",
            ".svg",
            ".png",
            ".html",
        ):
            raise cannot_write(path, f"it is a file of the input {given}, which irstep never changes")


def _is_same_file(given: Path, target: Path) -> bool:
    """Whether an input is that file. For `-`, it is whatever the shell has opened as standard input."""
    try:
        return os.path.samestat(os.stat(0 if str(given) == "-" else given), target.stat())  # noqa: PTH116
    except OSError:
        return False


def cannot_write(path: StrPath, cause: str) -> IrstepError:
    return IrstepError(f"{os.fspath(path)}:1: cannot write this: {cause[:1].lower()}{cause[1:]}")


def _standard_stream(path: StrPath) -> int | None:
    """The descriptor if the path names standard output or standard error.

    Opening these by name would empty a file that the shell appends to.
    """
    return {"-": 1, "/dev/stdout": 1, "/dev/fd/1": 1, "/dev/stderr": 2, "/dev/fd/2": 2}.get(os.fspath(path))


def _scratch_beside(target: Path) -> Path:
    return target.with_name(f".irstep-{os.urandom(6).hex()}.tmp")


def _replace(target: Path, chunks: Chunks) -> None:
    import safer

    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError("the file is read-only")
    # A scratch file that is named here gets the user's ordinary permissions.
    scratch = _scratch_beside(target)
    with safer.open(target, "wb", temp_file=scratch) as stream:
        stream.writelines(chunks)  # type: ignore[arg-type]
        stream.flush()
        os.fsync(stream.fileno())  # type: ignore[attr-defined]
