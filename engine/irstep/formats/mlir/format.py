"""MLIR and StableHLO text, in generic and custom form."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from irstep.formats.mlir import meanings, printer, recognition
from irstep.formats.mlir.editing.compose import compose
from irstep.formats.mlir.editing.renaming import print_module
from irstep.formats.mlir.outline import outline
from irstep.formats.mlir.parsing.name_slots import statement
from irstep.formats.mlir.reader import UNREADABLE, read_module
from irstep.formats.mlir.semantics import SEMANTICS
from irstep.formats.mlir.text import attributes, types
from irstep.formats.mlir.text.aliases import portable_text
from irstep.formats.mlir.text.lexing import without_locations
from irstep.formats.mlir.text.locations import location_of
from irstep.formats.mlir.text.op_summary import named_symbols, symbol_of
from irstep.formats.scanning import Regex
from irstep.ir import Block, Format, Module, Operation, Region, Rewriter, SourceLine, Value
from irstep.ir.dumps import Series, TextFile
from irstep.ir.format import ExcerptReader, lazy_part
from irstep.ir.snippets import GAP
from irstep.ir.text_constraints import TextConstraints
from irstep.textutil import contains

_LOG_HEADER = Regex(r"(?:-----//|\*\*\*) IR Dump (?:Before|After) ")
_LOG_SIGNS = (" IR Dump ", "Pipeline failed while", "::runOn", "ing operation : ")
"""One of these is in any log of passes, or of a pass that failed or crashed."""
_CALL = Regex(r"(?i)call$|\.invoke$|\.launch_func$|\.composite$|\.include$")
_TOKEN_TYPE = Regex(r"![\w.]*\.token\b")
_ORDERED_DIALECTS = (
    "func.",
    "scf.",
    "affine.",
    "linalg.",
    "stablehlo.",
    "mhlo.",
    "llvm.",
    "gpu.",
    "tensor.",
    "memref.",
    "spirv.",
    "emitc.",
    "async.",
    "tt.",
)
_LONGEST_SUMMARY = 2_000


class _MlirText(TextConstraints):
    def named_symbols(self, op: Operation) -> tuple[str, Sequence[str]]:
        return named_symbols(op)

    def with_operand_type(self, op: Operation, index: int) -> tuple[Operation | Region, str] | None:
        from irstep.formats.mlir.editing.op_edits import with_operand_type

        return with_operand_type(op, index)


class Mlir(Format):
    name = "mlir"
    title = "MLIR"
    suffix = ".mlir"
    uncounted_operators = frozenset({UNREADABLE, GAP})
    unreadable_files = recognition.UNREADABLE
    text_constraints = _MlirText()
    semantics = SEMANTICS
    fill = staticmethod(printer.fill)
    meaning = staticmethod(meanings.meaning)
    signature = staticmethod(attributes.signature)
    attribute_syntax = lazy_part("irstep.formats.mlir.typed_attributes:SYNTAX")
    layer_names = lazy_part("irstep.formats.mlir.layer_names:LAYER_NAMES")
    costs = lazy_part("irstep.formats.mlir.costs:COSTS")
    labels = lazy_part("irstep.formats.mlir.labels:LABELS")
    matching = lazy_part("irstep.formats.mlir.matching:HINTS")
    forms = lazy_part("irstep.formats.mlir.forms:FORMS")
    diagnostics = lazy_part("irstep.formats.mlir.diagnostics:DIAGNOSTICS")
    recorder = lazy_part("irstep.formats.mlir.recording.recorder:MlirRecorder")
    runtime = lazy_part("irstep.formats.mlir.running.runtime:MlirRuntime")
    reducer = lazy_part("irstep.formats.mlir.reducer:MlirReducer")
    dump_recipe = ("MLIR", "mlir-opt in.mlir -cse --mlir-print-ir-before-all --mlir-print-ir-after-all 2> passes.log")

    def recognizes(self, text: str) -> bool:
        return recognition.LINE_PATTERNS.starts(text) and not (contains(text, " IR Dump ") and _LOG_HEADER.search(text))

    def find_ir(self, text: str) -> Iterable[tuple[int, int]]:
        return recognition.LINE_PATTERNS.find(text)

    def read(self, text: str, file: str = "<text>", first_line: int = 1) -> Module:
        return read_module(self, text, file, first_line)

    def portable_text(self, node: Operation | Block | Region) -> str:
        return portable_text(node)

    def text(self, module: Module) -> str:
        return print_module(module)

    def attributes(self, op: Operation) -> dict[str, str]:
        return attributes.attributes(op)

    def compose(self, op: Operation, attributes: Mapping[str, str], like: Operation | None) -> str:
        return compose(op, attributes, like)

    def name_results(self, operator: str, number: int, count: int) -> list[str]:
        return [f"%{number}"] if count == 1 else [f"%{number}#{index}" for index in range(count)]

    def label(self, op: Operation) -> str:
        return (op.results and op.results[0].name.partition("#")[0]) or op.name

    def summary(self, op: Operation) -> str:
        if op.name == UNREADABLE or op is op.module.root:
            return op.name
        text = without_locations(statement(self.fill(op))) or printer.implied_text(op)
        if len(text) <= _LONGEST_SUMMARY and "\n" not in text:
            return text.strip()
        line = " ".join(part.strip() for part in text[:_LONGEST_SUMMARY].split("\n"))
        return line + "…" * (len(text) > _LONGEST_SUMMARY)

    def detail(self, op: Operation) -> str:
        return attributes.detail(op)

    def short_type(self, type: str) -> str:
        return types.short_type(type)

    def same_type(self, old: str, new: str) -> bool:
        return old == new or old.replace(" ", "") == new.replace(" ", "")

    def is_effect(self, value: Value) -> bool:
        return value.type is not None and _TOKEN_TYPE.match(value.type) is not None

    def link_role(self, op: Operation, link: int) -> Literal["callee", "mention"]:
        return "callee" if _CALL.search(op.name) else "mention"

    def allows_cycles(self, region: Region) -> bool:
        """Whether the region may be a graph region, as a module's body is, and any one block of an unknown op."""
        op = region.owner
        if op is None or op.name.endswith("module"):
            return True
        if len(region.blocks) != 1 or op.name.startswith(_ORDERED_DIALECTS):
            return False
        meaning = self.meaning(op)
        return meaning.function or not meaning.known  # any op may look like a function

    def inexact(self, op: Operation) -> str | None:
        return "the printer left its contents out" if attributes.is_elided(op) else None

    def stable_name(self, op: Operation) -> str | None:
        if not op.regions and op.text and "loc" not in op.text:
            return None
        if op.regions and self.meaning(op).function:
            return op.results[0].name
        is_inner = op.regions and op.text and op.block is not op.module.body and not op.results
        return (is_inner and symbol_of(op)) or location_of(op).name

    def location(self, op: Operation) -> list[SourceLine]:
        return list(location_of(op).lines)

    def scope(self, op: Operation) -> tuple[str, ...]:
        return location_of(op).scope

    def functions(self, module: Module) -> list[Operation]:
        """The functions with a body; then the root, if ops outside them compute something."""
        found, has_others = [], False
        pending = list(module.body)[::-1]
        while pending:
            op = pending.pop()
            if self.meaning(op).function:
                found += [op] if op.blocks else []
            else:
                has_others = has_others or bool(op.operands or op.results)
                pending += [inner for block in op.blocks for inner in block][::-1]
        return [*found, module.root] if has_others else found

    def entry(self, module: Module) -> Operation:
        """`@main`, or else the first function that nothing calls and that is not private."""

        def rank(op: Operation) -> tuple[bool, bool]:
            return self.attributes(op).get("sym_visibility") == '"private"', op.is_used

        functions = module.functions()
        candidates = [op for op in functions if op.label == "@main"] or functions
        return candidates[0] if len(candidates) == 1 else min(candidates, key=rank)

    def outline(self, rewriter: Rewriter, ops: Sequence[Operation]) -> Operation:
        return outline(rewriter, ops)

    def split_log(self, log: TextFile, text: str, first: TextFile | None) -> list[Series]:
        if not contains(text, *_LOG_SIGNS):
            return []
        from irstep.formats.mlir.logs import series_in_log

        return series_in_log(self, log, text, first)

    def excerpt_reader(self, module: Module) -> ExcerptReader:
        from irstep.formats.mlir.logs.changed_functions import ChangedFunctionReader

        return ChangedFunctionReader(module)

    def sort_dumps(self, files: Sequence[TextFile], first: TextFile | None) -> list[Series]:
        from irstep.formats.mlir.logs import series_in_folder

        return series_in_folder(self, files, first)
