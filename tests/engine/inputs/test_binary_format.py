"""A tiny binary format, installed like any other, gets all that a text format gets."""

import gzip
import os
import struct
import sys
import tracemalloc
import zipfile
import zlib

import pytest
from msgspec import msgpack

import irstep
from examples import irstep_command, irstep_json
from irstep import Block, Format, InputError, Kind, Meaning, Module, Operation, Value, limits, registry, trace_file
from irstep.conformance import FormatConformance
from irstep.ir.files import BinaryForm, MappedFile

MAGIC = b"\x89NET\0"
OPERATORS = ("weight", "add", "relu", "output")
RECORD = struct.Struct("<BBBIQ")
"""The operator, the positions of two operands (0 for none), and the checksum and size of the data that follows."""


def record(operator, first=0, second=0, data=b""):
    return RECORD.pack(OPERATORS.index(operator), first, second, zlib.crc32(data), len(data)) + data


def net(weight=b"secret weights"):
    body = [record("relu", 1), record("relu", 1), record("relu", 2), record("add", 2, 3), record("output", 5)]
    return MAGIC + record("weight", data=weight) + b"".join(body)


class NetFile(BinaryForm):
    def recognizes(self, head):
        return head.startswith(MAGIC)

    def read(self, data, file):
        module, at, values = Module(NET, file), len(MAGIC), [None]
        graph = Operation(module, "graph", [], [Value(module, "main", kind=Kind.SYMBOL)], "graph\n", 1)
        body = graph.add_region().add_block(Block(module))
        module.body.append(graph)
        while at < len(data):
            try:
                code, *positions, checksum, size = RECORD.unpack_from(data, at)
                name, operands = OPERATORS[code], [values[position] for position in positions if position]
            except (struct.error, IndexError) as error:
                raise InputError(file, 1, f"the record at byte {at} is damaged") from error
            at += RECORD.size
            results = [] if name == "output" else [Value(module, f"v{len(values)}", "f32")]
            body.append(Operation(module, name, operands, results, f"{checksum} {at} {size}", len(values) + 1))
            values += results
            at += size
        if None in [op.name == "weight" or op.operands or None for op in body]:
            raise InputError(file, 1, "an op lacks its operands")
        return module

    def write(self, module, original, with_weights=True):
        yield MAGIC
        positions = {}
        for op in (op for op in module.ops() if not op.regions):
            checksum, at, size = map(int, op.text.split())
            first, second, *_ = *(positions[value] for value in op.operands), 0, 0
            yield RECORD.pack(OPERATORS.index(op.name), first, second, checksum, size * with_weights)
            yield original[at : at + size * with_weights]
            positions.update({result: len(positions) + 1 for result in op.results})

    def for_trace(self, data):
        return self.write(self.read(data, ""), data, with_weights=False)


class Net(Format):
    name, title, suffix = "net", "a toy network", ".net"
    binary = NetFile()

    def recognizes(self, text):
        return False

    def read(self, text, file="<text>", first_line=1):
        raise InputError(file, first_line, "a network has no text form")

    def fill(self, node):
        if not isinstance(node, Operation) or node.regions:
            return node.text
        return f"  {node.label} = {node.name}({', '.join(value.name for value in node.operands)})\n"

    def compose(self, op, attributes, like):
        return "0 0 0"

    def meaning(self, op):
        kinds = {"graph": Meaning(function=True), "output": Meaning(terminator=True)}
        return kinds.get(op.name, Meaning(pure=True))

    def attributes(self, op):
        return {"checksum": op.text.split()[0]} if op.name == "weight" else {}

    def signature(self, op):
        return op.name, *self.attributes(op).values()


NET = Net()


@pytest.fixture(autouse=True)
def sample(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "installed", lambda group: [NET])
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.net").write_bytes(net())
    return tmp_path / "a.net"


class TestNet(FormatConformance):
    format = NET


def test_passes_write_the_binary_form(tmp_path):
    irstep_command("run", "a.net", "-p", "cse,dce", "-o", "b.net")
    expected = record("weight", data=b"secret weights") + record("relu", 1) + record("add", 2, 2) + record("output", 3)
    assert (tmp_path / "b.net").read_bytes() == MAGIC + expected
    irstep.write(irstep.run(irstep.run("a.net", "cse"), "dce"), "c.net")
    assert (tmp_path / "c.net").read_bytes() == MAGIC + expected


def test_a_changed_weight_is_seen(tmp_path):
    (tmp_path / "b.net").write_bytes(net(b"other weights!"))
    assert not irstep_json("diff", "a.net", "b.net", status=1)["same"]
    assert irstep.jobs.plan(irstep.jobs.Job(path="a.net", against="b.net")).finish().trace.steps


def test_reduce_hands_binary_files_to_the_command(tmp_path):
    script = f"import sys; data = open(sys.argv[1], 'rb').read(); sys.exit(data[:5] == {MAGIC} and b'secret' in data)"
    (tmp_path / "test.py").write_text(script)
    assert irstep_json("reduce", "a.net", "--test", f"'{sys.executable}' test.py", "-o", "small.net")["ops"] == 3
    assert (tmp_path / "small.net").read_bytes() == MAGIC + record("weight", data=b"secret weights") + record(
        "output", 1
    )


def test_a_trace_holds_what_the_format_keeps_and_no_path(sample, tmp_path):
    irstep_command("run", "a.net", "-p", "cse", "--trace", "t.irstep")
    sample.unlink()
    body = trace_file.unpack((tmp_path / "t.irstep").read_bytes(), "")
    assert b"secret" not in body and os.fsencode(tmp_path) not in body
    assert irstep_json("run", "t.irstep")["ops_after"] == 5


def test_a_trace_cannot_name_a_file_to_read(sample, tmp_path):
    irstep.save(irstep.load(sample), "t.irstep")
    body = msgpack.decode(trace_file.unpack((tmp_path / "t.irstep").read_bytes(), ""))
    body["series"][0]["source"]["data"] = MappedFile(str(sample), sample.stat().st_size, sample.stat().st_mtime_ns)
    (tmp_path / "t.irstep").write_bytes(trace_file.pack(msgpack.encode(body)))
    with pytest.raises(InputError, match="refers to another file"):
        irstep.load("t.irstep")


def test_it_opens_compressed_and_in_a_folder_or_an_archive(tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/a.gz").write_bytes(gzip.compress(net()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a", net())
        archive.writestr("notes", "Nothing.")
    assert [irstep_json("info", path)["ops"] for path in ("folder/a.gz", "folder", "a.zip")] == [7, 7, 7]


def test_a_file_past_the_limit_for_text_opens_without_being_copied(tmp_path):
    size = 2 * limits.MAX_TEXT_BYTES
    with (tmp_path / "huge.net").open("wb") as file:
        file.write(MAGIC + RECORD.pack(0, 0, 0, 0, size))
        file.seek(size, os.SEEK_CUR)
        file.write(record("output", 1))
    tracemalloc.start()
    module = irstep.load("huge.net").module
    written = sum(map(len, module.content()))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (module.size(), written) == (3, (tmp_path / "huge.net").stat().st_size)
    assert peak < 2**25


def test_a_file_that_changed_after_opening_is_not_written_from(sample):
    cursor = irstep.load(sample)
    sample.write_bytes(net(b"short"))
    with pytest.raises(InputError, match="has changed since it was opened"):
        irstep.write(cursor, "b.net")


def test_an_installed_format_is_asked_before_a_file_is_called_unsupported(tmp_path, monkeypatch):
    (tmp_path / "m").write_bytes(b"\x14\0\0\0ORTM\0\0")
    assert "onnxruntime" in irstep_command("info", "m", status=2).stderr
    monkeypatch.setattr(NET.binary, "recognizes", lambda head: True)
    assert "record at byte 5 is damaged" in irstep_command("info", "m", status=2).stderr
