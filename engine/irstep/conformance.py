"""The tests that every format must pass. docs/formats.md shows how a format's package runs them with pytest."""

import random
from collections.abc import Hashable
from pathlib import Path

from irstep import api
from irstep.analysis.reduce import reduce
from irstep.compare import difference
from irstep.errors import InputError
from irstep.ir import Format, Module, Rewriter
from irstep.ir.redaction import Redactor
from irstep.registry import read

_DAMAGED_COPIES = 100


class FormatConformance:
    """Subclass this in a test file, set `format`, and define a pytest fixture `sample`.

    The fixture gives the path of a small, valid file of the format. It may be parametrized over several.
    """

    format: Format

    def test_the_format_is_recognised_by_content(self, sample: Path, tmp_path: Path) -> None:
        renamed = tmp_path / "no_suffix"
        renamed.write_bytes(sample.read_bytes())
        found = _load(renamed).format.name
        assert found == self.format.name, f"the sample was read as {found}"

    def test_an_unchanged_module_is_written_as_it_was_read(self, sample: Path, tmp_path: Path) -> None:
        api.write(_load(sample), tmp_path / "copy")
        assert (tmp_path / "copy").read_bytes() == sample.read_bytes(), "reading and writing changed the file"

    def test_reading_twice_gives_the_same_ids(self, sample: Path) -> None:
        assert _structure(_load(sample)) == _structure(_load(sample)), "two readings differ"

    def test_windows_line_ends_and_a_byte_order_mark_change_nothing(self, sample: Path, tmp_path: Path) -> None:
        if not self.format.binary:
            saved = tmp_path / sample.name
            saved.write_text(sample.read_text(encoding="utf-8"), encoding="utf-8-sig", newline="\r\n")
            assert _structure(_load(saved)) == _structure(_load(sample)), "the file reads differently"

    def test_a_valid_file_has_no_finding(self, sample: Path) -> None:
        findings = [finding.message for finding in api.load(sample, check=True).trace.findings if finding.checked]
        assert not findings, findings

    def test_every_op_can_be_described(self, sample: Path) -> None:
        module, format = _load(sample), self.format
        assert format.entry(module) in module.functions(), "the entry is not one of the functions"
        assert format.count(module).ops == module.size() > 0, "`count` and `counted` disagree"
        for op in module.ops():
            assert op.label and "\n" not in op.label, f"the label of {op.name} is not one line"
            assert "\n" not in format.summary(op), f"the summary of {op.label} is not one line"
            assert all(isinstance(text, str) for text in op.attributes.values()), "an attribute is not text"

    def test_a_module_is_the_same_as_itself(self, sample: Path) -> None:
        assert difference(_load(sample), _load(sample)).same, "a comparison found a change"

    def test_a_new_op_is_written_so_that_it_reads_back(self, sample: Path, tmp_path: Path) -> None:
        module = _load(sample)
        simple = (op for op in module.ops() if op.meaning.pure and op.operands and not op.regions and not op.links)
        if old := next(simple, None):
            rewriter = Rewriter(module)
            rewriter.replace(old, rewriter.create(old.name, *old.operands, attributes=old.attributes, like=old, at=old))
            assert _saved(module, tmp_path).size() == _load(sample).size(), f"a copy of {old.label} does not read back"

    def test_passes_give_a_valid_file_and_can_be_undone(self, sample: Path, tmp_path: Path) -> None:
        if self.format.has_values:
            cursor = api.run(sample, "cse", "dce", check=True)
            assert not [finding for finding in cursor.trace.findings if finding.checked], cursor.trace.findings
            assert difference(_saved(cursor.module, tmp_path), cursor.module).same, "the written file differs"
            cursor.seek(0)
            assert cursor.module.text() == _load(sample).text(), "stepping back did not restore the input"

    def test_a_saved_trace_opens_again(self, sample: Path, tmp_path: Path) -> None:
        cursor = api.run(sample, "cse", "dce") if self.format.has_values else api.load(sample)
        api.save(cursor, tmp_path / "saved.irstep", weights=True)
        stored = api.load(tmp_path / "saved.irstep")
        stored.seek_end()
        redactor = (self.format.redactor or Redactor)(keeps_weights=True)
        assert stored.module.text() == redactor.text(cursor.module.text()), "the stored trace ends on another text"

    def test_reduce_removes_ops_and_keeps_the_one_asked_for(self, sample: Path, tmp_path: Path) -> None:
        cursor = api.load(sample)
        module, sizes = cursor.module, []
        wanted = next(op.name for op in module.ops() if op.operands and not op.regions)

        def keeps_wanted(candidate: Module) -> bool:
            if kept := any(op.name == wanted for op in candidate.ops()):
                sizes.append(candidate.size())
            return kept

        reduce(cursor.trace.source, lambda source: keeps_wanted(read(source)))
        assert sizes and sizes[-1] < module.size(), "no op could be removed"

    def test_a_damaged_file_opens_or_gives_an_input_error(self, sample: Path, tmp_path: Path) -> None:
        content, chance, damaged = sample.read_bytes(), random.Random(0), tmp_path / sample.name
        for _ in range(_DAMAGED_COPIES):
            start = chance.randrange(len(content))
            damaged.write_bytes(content[:start] + content[start + chance.choice([1, 5, 50, len(content)]) :])
            try:
                _structure(_load(damaged))
            except InputError as error:
                assert error.line >= 1, f"the error has no line: {error}"
            except Exception as error:
                error.add_note(f"The format must raise InputError, or go on, for the damaged file {damaged}")
                raise


def _load(path: Path) -> Module:
    return api.load(path).module


def _saved(module: Module, folder: Path) -> Module:
    """The module after writing it and reading it back."""
    api.write(module, folder / "written")
    written = _load(folder / "written")
    written.require_whole()
    return written


def _structure(module: Module) -> list[tuple[int, int, Hashable, list[int]]]:
    signature = module.format.signature
    return [(op.id, op.line, signature(op), [value.id for value in op.inputs]) for op in module.ops()]
