"""Turns a fused group into a private function and a call."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from irstep.formats.mlir.editing.compose import indent_in, location_suffix, type_of
from irstep.formats.mlir.parsing.name_slots import split_at_names
from irstep.formats.mlir.printer import generic_text, result_list
from irstep.formats.mlir.semantics import MODULES
from irstep.formats.mlir.text.lexing import indent_of
from irstep.formats.mlir.text.types import function_type
from irstep.formats.scanning import Regex
from irstep.ir import Analysis, Block, Kind, Module, Node, NodeIndex, Notice, Operation, Rewriter, Value
from irstep.ir.printer import reindent

_NUMBERED = Regex(r"fused_(\d{1,18})")


class _Setting(NamedTuple):
    """Where the function for a group goes, and in which form it is written."""

    home: Block
    """The body of the nearest module."""
    generic: bool | None
    """The form of the nearest function; None outside any."""


class _Settings(Analysis):
    """The setting inside each op that has been asked about, so that deep nesting is climbed only once."""

    depends_on = ("removed", "name", "text", "structure")

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.inside: dict[Operation, _Setting] = {}

    def update(self, notice: Notice, node: Node) -> None:
        if node in self.inside:
            self.inside.clear()


class _FusedNumbers(NodeIndex):
    """The highest N among the names `fused_N` that the module has ever had."""

    depends_on = ("text", "discarded")
    highest = 0

    def add(self, nodes: list[Node]) -> None:
        texts = (getattr(node, "text", "") for node in nodes)
        taken = [int(number) for text in texts if "fused_" in text for number in _NUMBERED.findall(text)]
        self.highest = max([self.highest, *taken])

    def update(self, notice: Notice, node: Node) -> None:
        if notice == "text":
            self.add([node])
        else:
            super().update(notice, node)


def outline(rewriter: Rewriter, ops: Sequence[Operation]) -> Operation:
    module, last = rewriter.module, ops[-1]
    inside = dict.fromkeys(inner for op in ops for inner in op.walk())
    defined = {value for op in inside for value in op.defined_values}
    inputs = list(dict.fromkeys(value for op in inside for value in op.operands if value not in defined))
    outputs = [value for op in ops for value in op.results if any(user not in inside for user, _ in value.use_set)]
    input_types, output_types = list(map(type_of, inputs)), list(map(type_of, outputs))
    home, generic = _setting_of(last, _Settings.of(module).inside)
    generic, location = split_at_names(last.text)[1].generic if generic is None else generic, location_suffix(last)
    indent, call_indent = indent_in(home), indent_of(last.text)

    taken = {value.name for value in defined}
    names = (name for number in count() if (name := f"%arg{number}") not in taken)
    body = Block(module)
    arguments = [body.add_argument(Value(module, next(names), type, Kind.ARGUMENT)) for type in input_types]
    symbol = Value(module, f"@fused_{_FusedNumbers.of(module).highest + 1}", None, Kind.SYMBOL)
    function = Operation(module, "func.func", [], (symbol,), "")
    function.add_region().add_block(body)
    _write_function(function, output_types, _line_break(home) + indent, generic, location)

    names_of_results = module.format.name_results("func.call", rewriter.fresh_number(), len(outputs))
    results = [Value(module, name, type) for name, type in zip(names_of_results, output_types, strict=True)]
    call = Operation(module, "func.call", inputs.copy(), results, "")
    call.links = [symbol]
    call.text = f"{call_indent}{_call_text(call, input_types, generic)}{location}\n"
    exit = Operation(module, "func.return", outputs.copy(), (), "")
    exit.text = f"{indent}  {_return_text(exit, output_types, generic)}{location}\n"

    rewriter.insert(function, home)
    rewriter.insert(call, ops[0])
    for old, new in zip(outputs, results, strict=True):
        for user, index in old.uses:
            if user not in inside:
                rewriter.set_operand(user, index, new)
    argument_for = dict(zip(inputs, arguments, strict=True))
    for op in inside:
        for index, value in enumerate(op.operands):
            if value in argument_for:
                rewriter.set_operand(op, index, argument_for[value])
    for op in ops:
        rewriter.move(op, body)
    rewriter.insert(exit, body)
    if call_indent != indent + "  ":
        reindent(rewriter, ops, call_indent, indent + "  ")
    return call


def _setting_of(op: Operation, inside: dict[Operation, _Setting]) -> _Setting:
    """Where the function for this op's group goes.

    Each op around a group is looked at once in a run: a header may be long, and the nesting deep.
    """
    unseen = []
    setting = _Setting(op.module.body, None)
    for outer in op.ancestors():
        if outer in inside:
            setting = inside[outer]
            break
        unseen.append(outer)
    for outer in reversed(unseen):
        if outer.name in MODULES:
            setting = setting._replace(home=outer.blocks[0])
        if outer.meaning.function:
            setting = setting._replace(generic=split_at_names(outer.text)[1].generic)
        inside[outer] = setting
    return setting


def _line_break(block: Block) -> str:
    """What ends the block's last line, where the file does not."""
    last = block.last
    text = last and ((last.regions and last.regions[-1].text) or last.text)
    return "\n" if text and not text.endswith("\n") else ""


def _write_function(function: Operation, outputs: list[str], start: str, generic: bool, location: str) -> None:
    region, name, indent = function.regions[0], function.result.name, start.lstrip("\n")
    body = region.blocks[0]
    arguments = ", ".join(f"{argument.name}: {argument.type}" for argument in body.arguments)
    if generic:
        type = function_type([argument.type for argument in body.arguments], outputs)
        properties = f'function_type = {type}, sym_name = "{name[1:]}", sym_visibility = "private"'
        function.text = f'{start}"func.func"() <{{{properties}}}> ({{\n'
        if arguments:
            body.name, body.text = "^bb0", f"{indent}^bb0({arguments}):\n"
        region.text = f"{indent}}}) : () -> (){location}\n"
    else:
        returned = function_type([], outputs).removeprefix("()") if outputs else ""
        function.text = f"{start}func.func private {name}({arguments}){returned} {{\n"
        region.text = f"{indent}}}{location}\n"


def _call_text(call: Operation, inputs: list[str], generic: bool) -> str:
    callee = call.links[0].name
    if generic:
        return generic_text(call, f" <{{callee = {callee}}}>", inputs)
    head = f"{result_list(call.results)} = " if call.results else ""
    type = function_type(inputs, [result.type for result in call.results])
    return f"{head}func.call {callee}({', '.join(value.name for value in call.operands)}) : {type}"


def _return_text(exit: Operation, types: list[str], generic: bool) -> str:
    if generic:
        return generic_text(exit, "", types)
    return f"return {', '.join(value.name for value in exit.operands)} : {', '.join(types)}" if types else "return"
