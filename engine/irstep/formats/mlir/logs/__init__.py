"""Reads the dumps of MLIR's pass manager, in a log or a directory, as series of whole modules."""

from collections.abc import Sequence

from irstep.formats.mlir.logs.dumps import cut_log
from irstep.formats.mlir.logs.failures import Failure, find_failure
from irstep.formats.mlir.logs.folders import sort_phases, sort_tree
from irstep.formats.mlir.logs.series import assemble
from irstep.formats.mlir.reports.debug_log.syntax import VISIT
from irstep.ir import Format
from irstep.ir.dumps import DumpedPass, Series, TextFile
from irstep.textutil import line_spans


def series_in_log(format: Format, log: TextFile, text: str, first: TextFile | None) -> list[Series]:
    """The runs in a pass log, the main one first. `first` is the compiler's input, if the user gave it."""
    dumps = cut_log(format, text, log.file, log.first_line)
    if any(VISIT.search(text, *span) for span in line_spans(text)):
        from irstep.formats.mlir.reports.debug_log.passes import with_debug_log

        dumps = with_debug_log(format, dumps, log, text, first)
    if dumps:
        found = assemble(dumps, log.name, first)
        if failure := dumps[-1].later_failure:
            failed = next((series for series in found if series.name == dumps[-1].symbol[1:]), found[0])
            failed.passes.append(_failed_pass(failure))
        return found
    failure = find_failure(text)
    if failure is None or not failure.pass_name:
        return []
    # No dumps: the IR is the compiler's input, or whatever the log quotes, such as a crash reproducer.
    start, stop = max(format.find_ir(text), key=lambda span: span[1] - span[0], default=(0, 0))
    quoted = TextFile(log.name, log.file, lambda: text[start:stop], log.first_line + text.count("\n", 0, start))
    return [Series(log.name, format.name, first or quoted, [_failed_pass(failure)])]


def _failed_pass(failure: Failure) -> DumpedPass:
    name = failure.pass_name or "a later pass"
    return DumpedPass(name, None, before_known=False, target=failure.target, diagnostic=failure.message)


def series_in_folder(format: Format, files: Sequence[TextFile], first: TextFile | None) -> list[Series]:
    """The runs in a dump directory, the main one first."""
    runs = sort_tree(format, files, first)
    found = [series for name, dumps in runs.items() for series in assemble(dumps, name, first)]
    return found or sort_phases(format, files)
