"""Reads the dumps of MLIR's pass manager, in a log or a directory, as series of whole modules."""

from collections.abc import Sequence

from irstep.formats.mlir.logs.dumps import cut_log
from irstep.formats.mlir.logs.folders import sort_phases, sort_tree
from irstep.formats.mlir.logs.series import assemble
from irstep.ir import Format
from irstep.ir.dumps import Series, TextFile


def series_in_log(format: Format, log: TextFile, text: str, first: TextFile | None) -> list[Series]:
    """The runs in a pass log, the main one first. `first` is the compiler's input, if the user gave it."""
    dumps = cut_log(format, text, log.file, log.first_line)
    return assemble(dumps, log.name, first) if dumps else []


def series_in_folder(format: Format, files: Sequence[TextFile], first: TextFile | None) -> list[Series]:
    """The runs in a dump directory, the main one first."""
    runs = sort_tree(format, files, first)
    found = [series for name, dumps in runs.items() for series in assemble(dumps, name, first)]
    return found or sort_phases(format, files)
