"""The names that `import irstep` offers."""

from irstep.api import check_numbers, compare_runs, layers, load, parse, run, save, write
from irstep.errors import InputError, IrstepError
from irstep.ir import (
    Analysis,
    Block,
    Format,
    Kind,
    Meaning,
    Module,
    Operand,
    Operation,
    Problem,
    Region,
    Rewriter,
    SourceLine,
    Value,
)
from irstep.ir.attributes import AttributeSyntax
from irstep.ir.constants import Splat, String
from irstep.ir.dumps import DumpedPass, Series, TextFile
from irstep.ir.format import lazy_part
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
from irstep.runs.validity import IrStatus, ir_status
from irstep.trace import Cursor, Finding, Step, Trace
from irstep.trace.fired import RuleCount, what_fired

__all__ = [
    "Analysis",
    "AttributeSyntax",
    "Block",
    "Cursor",
    "DumpedPass",
    "Finding",
    "Format",
    "Guard",
    "InputError",
    "IrStatus",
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
    "Problem",
    "Region",
    "Rewriter",
    "Rule",
    "RuleCount",
    "Series",
    "SourceLine",
    "Splat",
    "Step",
    "String",
    "TextFile",
    "Trace",
    "Value",
    "check_numbers",
    "compare_runs",
    "distinct",
    "ir_status",
    "layers",
    "lazy_part",
    "load",
    "one_walk",
    "only_used_by",
    "parse",
    "rule",
    "run",
    "save",
    "what_fired",
    "worklist",
    "write",
]
