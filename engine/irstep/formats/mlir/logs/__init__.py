"""The dumps of MLIR's pass manager, in a log or a directory, as series of whole modules."""

from irstep.formats.mlir.logs.dumps import cut_log
from irstep.formats.mlir.logs.phases import sort_phases
from irstep.formats.mlir.logs.series import assemble
from irstep.formats.mlir.logs.tree import sort_tree

__all__ = ["assemble", "cut_log", "sort_phases", "sort_tree"]
