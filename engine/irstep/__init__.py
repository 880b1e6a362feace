"""irstep: a step debugger for compiler IR rewrites. docs/python.md describes this interface."""

from irstep.api import load, parse, run, save, write
from irstep.errors import InputError, IrstepError
from irstep.ir import Block, Format, Kind, Meaning, Module, Operand, Operation, Region, Rewriter, Value
from irstep.rewrite import (
    Guard,
    Match,
    Miss,
    Pass,
    Pipeline,
    Rule,
    distinct,
    one_walk,
    only_used_by,
    rule,
    worklist,
)
from irstep.trace import Cursor, Finding, Step, Trace

__all__ = [
    "Block",
    "Cursor",
    "Finding",
    "Format",
    "Guard",
    "InputError",
    "IrstepError",
    "Kind",
    "Match",
    "Meaning",
    "Miss",
    "Module",
    "Operand",
    "Operation",
    "Pass",
    "Pipeline",
    "Region",
    "Rewriter",
    "Rule",
    "Step",
    "Trace",
    "Value",
    "distinct",
    "load",
    "one_walk",
    "only_used_by",
    "parse",
    "rule",
    "run",
    "save",
    "worklist",
    "write",
]
