"""The IR that every format shares, and the journal of changes to it."""

from irstep.ir.format import UNKNOWN, Counts, Format, Meaning, SourceLine
from irstep.ir.listeners import Analysis, Listener, NodeIndex, Notice
from irstep.ir.module import Module, Problem
from irstep.ir.nodes import Block, Kind, Node, Operand, Operation, Region, Value
from irstep.ir.rewriter import Rewriter, as_value

__all__ = [
    "UNKNOWN",
    "Analysis",
    "Block",
    "Counts",
    "Format",
    "Kind",
    "Listener",
    "Meaning",
    "Module",
    "Node",
    "NodeIndex",
    "Notice",
    "Operand",
    "Operation",
    "Problem",
    "Region",
    "Rewriter",
    "SourceLine",
    "Value",
    "as_value",
]
