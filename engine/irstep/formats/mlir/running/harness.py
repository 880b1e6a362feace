"""Writes a `main` in the LLVM dialect that calls a lowered function on the bytes of one file, and fills another.

The function has MLIR's default calling convention: a tensor or memref is passed as the fields of its descriptor.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from math import prod
from typing import NamedTuple

import numpy

from irstep.formats.mlir.editing.compose import type_of
from irstep.formats.mlir.editing.signatures import returns_of
from irstep.formats.mlir.text.lexing import spell_symbol, symbol_name
from irstep.ir import Module, Operation
from irstep.numerics.options import NotRunnableError
from irstep.numerics.runtime import Argument, Array, Arrays, ArrayType, parse_array_type

MAIN = "irstep_main"
MALLOC = "irstep_malloc"
INPUT_FILE, OUTPUT_FILE = "arguments.bin", "results.bin"
SEPARATOR = "irstep: end of one call"
"""Printed after each call, so that what the program prints can be told apart by call."""

_POINTER = "!llvm.ptr"
_C_FUNCTIONS = {
    "fopen": f"({_POINTER}, {_POINTER}) -> {_POINTER}",
    "fread": f"({_POINTER}, i64, i64, {_POINTER}) -> i64",
    "fwrite": f"({_POINTER}, i64, i64, {_POINTER}) -> i64",
    "fclose": f"({_POINTER}) -> i32",
    "puts": f"({_POINTER}) -> i32",
    "malloc": f"(i64) -> {_POINTER}",
    "aligned_alloc": f"(i64, i64) -> {_POINTER}",
}
_MALLOC = f"""llvm.mlir.global private @irstep_filler(0 : i8) : i8
llvm.func @{MALLOC}(%size: i64) -> {_POINTER} {{
%memory = llvm.call @malloc(%size) : (i64) -> {_POINTER}
%place = llvm.mlir.addressof @irstep_filler : {_POINTER}
%filler = llvm.load %place : {_POINTER} -> i8
"llvm.intr.memset"(%memory, %filler, %size) <{{isVolatile = false}}> : ({_POINTER}, i8, i64) -> ()
llvm.return %memory : {_POINTER}
}}"""
_ALIGNMENT = 256
_PADDING = 1 << 18
_STATIC_LAYOUT = re.compile(r"strided<[^>]*\d|affine_map|#map")


class Slot(NamedTuple):
    """An argument or a result of the function."""

    spelling: str
    type: ArrayType

    @classmethod
    def of(cls, spelling: str, type: ArrayType | None) -> Slot:
        is_supported = type and (type.element in numpy.sctypeDict or type.element == "bfloat16")
        if type is None or not is_supported or "complex" in type.element or _STATIC_LAYOUT.search(spelling):
            raise NotRunnableError(f"irstep cannot pass a value of type {spelling} to or from mlir-runner")
        if spelling.startswith("vector") and (len(type.shape) != 1 or type.element == "bool"):
            raise NotRunnableError(f"irstep cannot pass a value of type {spelling} to or from mlir-runner")
        return cls(spelling, type)

    @property
    def is_buffer(self) -> bool:
        return self.spelling.startswith(("tensor", "memref"))

    @property
    def shape(self) -> list[int]:
        """The sizes of a type that has no dynamic ones."""
        return [size or 0 for size in self.type.shape]

    @property
    def stored_as(self) -> numpy.dtype[numpy.generic]:
        return numpy.dtype("uint16") if self.type.element == "bfloat16" else self.type.dtype

    @property
    def llvm_type(self) -> str:
        if not self.is_buffer:
            return self.spelling.replace("index", "i64")
        arrays = f", array<{len(self.type.shape)} x i64>" * 2 * bool(self.type.shape)
        return f"!llvm.struct<(ptr, ptr, i64{arrays})>"

    def encoded(self, array: Array) -> bytes:
        return (
            ((array.view("uint32") >> 16) if self.type.element == "bfloat16" else array)
            .astype(self.stored_as)
            .tobytes()
        )

    def decoded(self, array: Array) -> Array:
        if self.type.element == "bfloat16":
            return numpy.asarray(array.astype("uint32") << 16).view("float32")
        return numpy.asarray((array.view("uint8") & 1).astype(bool) if self.type.element == "bool" else array)


@dataclass(frozen=True)
class Signature:
    """The arguments and outputs of the function to run."""

    name: str
    arguments: list[Slot]
    results: list[Slot]
    globals: list[tuple[str, Slot]]
    """The symbol of each public `memref.global` that is not constant. Its contents after the call are an output too."""
    watched: int = 0
    """How many of the last results were added to watch a value."""

    @classmethod
    def of(cls, function: Operation) -> Signature:
        ends = returns_of(function) or [op for op in function.walk() if op.name == "llvm.return"]
        arguments, results = (
            [Slot.of(type, array_type_of(function.module, type)) for type in map(type_of, values)]
            for values in (function.blocks[0].arguments, ends[0].operands if ends else ())
        )
        return cls(spell_symbol(function.label), arguments, results, list(_public_globals(function)))

    def with_results(self, types: Sequence[tuple[str, ArrayType | None]]) -> Signature:
        return replace(self, results=[*self.results, *(Slot.of(*type) for type in types)], watched=len(types))

    @property
    def written(self) -> list[int]:
        """The positions of the memref arguments, whose contents after the call are outputs too."""
        return [index for index, slot in enumerate(self.arguments) if slot.spelling.startswith("memref")]

    def other_outputs(self, arguments: Sequence[Argument]) -> list[str]:
        """The names of the outputs that follow the function's results."""
        buffers = (f"the buffer %{arguments[index].name}" for index in self.written)
        return [*buffers, *(f"the global {symbol}" for symbol, _ in self.globals), "the printed output"]

    def read_outputs(self, file: io.BufferedReader, arguments: Arrays, printed: Array) -> list[Array]:
        """One call's outputs: the results, the buffers and globals, the printed numbers, then the watched values."""

        def take(slot: Slot, elements: int) -> Array:
            return numpy.frombuffer(file.read(elements * slot.stored_as.itemsize), slot.stored_as, elements)

        results = []
        for slot in self.results:
            rank = len(slot.type.shape)
            if slot.is_buffer:
                *fields, span = numpy.frombuffer(file.read(8 * (2 * rank + 1)), "int64").tolist()
                strides = [stride * slot.stored_as.itemsize for stride in fields[rank:]]
                stored = numpy.ndarray(fields[:rank], slot.stored_as, take(slot, span), strides=strides).copy()
            else:
                stored = take(slot, prod(slot.shape)).reshape(slot.shape)
            results.append(slot.decoded(stored))
        buffers = [(self.arguments[index], arguments[index]) for index in self.written]
        contents = [slot.decoded(take(slot, array.size).reshape(array.shape)) for slot, array in buffers]
        contents += [slot.decoded(take(slot, prod(slot.shape)).reshape(slot.shape)) for _, slot in self.globals]
        own = len(results) - self.watched
        return [*results[:own], *contents, printed, *results[own:]]


def array_type_of(module: Module, spelling: str) -> ArrayType | None:
    """The element type and shape of a tensor, memref, vector or scalar type; None for any other."""
    return parse_array_type(module.format.short_type(spelling).rpartition(" ")[2])


def _public_globals(function: Operation) -> Iterator[tuple[str, Slot]]:
    for op in function.block or ():
        attributes = op.attributes if op.name == "memref.global" else {}
        if attributes and "constant" not in attributes and attributes.get("sym_visibility") != '"private"':
            type = array_type_of(op.module, attributes["type"])
            yield spell_symbol(symbol_name(attributes["sym_name"])), Slot.of(attributes["type"], type)


def harness(signature: Signature, shapes: Sequence[tuple[int, ...]], fillers: Sequence[int], lowered: str) -> str:
    """The functions to add to a lowered module.

    All calls have arguments of the same `shapes`. `fillers` has the byte that `MALLOC` fills memory with in each call.
    """
    texts = {"input": INPUT_FILE, "output": OUTPUT_FILE, "reading": "rb", "writing": "wb", "separator": SEPARATOR}
    lines = [f'llvm.mlir.global private constant @irstep_{name}("{text}\\00")' for name, text in texts.items()]
    lines += [f"llvm.func @{name}{type}" for name, type in _C_FUNCTIONS.items() if f"llvm.func @{name}(" not in lowered]
    once = _FunctionWriter()
    once.call_function(signature, shapes)
    lines += [f"llvm.func @irstep_call(%input: {_POINTER}, %output: {_POINTER}) {{", *once.lines, "llvm.return", "}"]
    main = _FunctionWriter()
    files = [
        main.call("fopen", main.address(name), main.address(mode))
        for name, mode in (("input", "reading"), ("output", "writing"))
    ]
    for filler in fillers:
        byte = main.emit(f"llvm.mlir.constant({filler} : i8) : i8")
        main.lines.append(f"llvm.store {byte}, {main.address('filler')} : i8, {_POINTER}")
        main.lines.append(f"llvm.call @irstep_call({', '.join(files)}) : ({_POINTER}, {_POINTER}) -> ()")
    main.call("fclose", files[1])
    return "\n".join([*lines, _MALLOC, f"llvm.func @{MAIN}() {{", *main.lines, "llvm.return", "}\n"])


class _FunctionWriter:
    """Writes the body of a function in the LLVM dialect, line by line."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._numbers = count()

    def emit(self, op: str) -> str:
        name = f"%v{next(self._numbers)}"
        self.lines.append(f"{name} = {op}")
        return name

    def constant(self, number: int) -> str:
        return self.emit(f"llvm.mlir.constant({number} : i64) : i64")

    def address(self, name: str) -> str:
        return self.emit(f"llvm.mlir.addressof @irstep_{name} : {_POINTER}")

    def call(self, function: str, *operands: str) -> str:
        type = _C_FUNCTIONS[function.removeprefix("irstep_")]
        return self.emit(f"llvm.call @{function}({', '.join(operands)}) : {type}")

    def allocate(self, size: int) -> str:
        padded = (size // _ALIGNMENT + 1) * _ALIGNMENT
        return self.call("aligned_alloc", self.constant(_ALIGNMENT), self.constant(padded))

    def write(self, pointer: str, size: int, elements: str) -> None:
        self.call("fwrite", pointer, self.constant(size), elements, "%output")

    def write_value(self, value: str, type: str, size: int) -> None:
        pointer = self.allocate(size)
        self.lines.append(f"llvm.store {value}, {pointer} : {type}, {_POINTER}")
        self.write(pointer, size, self.constant(1))

    def call_function(self, signature: Signature, shapes: Sequence[tuple[int, ...]]) -> None:
        operands: list[tuple[str, str]] = []
        buffers = []
        for slot, shape in zip(signature.arguments, shapes, strict=True):
            size = slot.stored_as.itemsize * prod(shape)
            # A made-up size may be too small. What the program then reads past the end must not look like a result.
            pointer = self.call(MALLOC, self.constant(size + _PADDING)) if slot.is_buffer else self.allocate(size)
            buffers.append((pointer, size))
            self.call("fread", pointer, self.constant(1), self.constant(size), "%input")
            if slot.is_buffer:
                strides = [prod(shape[axis + 1 :]) for axis in range(len(shape))]
                operands += [(pointer, _POINTER)] * 2 + [(self.constant(n), "i64") for n in (0, *shape, *strides)]
            else:
                operands.append((self.emit(f"llvm.load {pointer} : {_POINTER} -> {slot.llvm_type}"), slot.llvm_type))
        types = [slot.llvm_type for slot in signature.results]
        returned = f"!llvm.struct<({', '.join(types)})>" if len(types) > 1 else "".join(types) or "()"
        names, taken = ", ".join(name for name, _ in operands), ", ".join(type for _, type in operands)
        self.lines.append(
            "%returned = " * bool(types) + f"llvm.call {signature.name}({names}) : ({taken}) -> {returned}"
        )
        for index, slot in enumerate(signature.results):
            value = self.emit(f"llvm.extractvalue %returned[{index}] : {returned}") if len(types) > 1 else "%returned"
            if slot.is_buffer:
                self._write_buffer(value, slot)
            else:
                self.write_value(value, slot.llvm_type, slot.stored_as.itemsize * prod(filter(None, slot.type.shape)))
        for index in signature.written:
            self.write(*buffers[index], self.constant(1))
        for symbol, slot in signature.globals:
            address = self.emit(f"llvm.mlir.addressof {symbol} : {_POINTER}")
            self.write(address, slot.stored_as.itemsize, self.constant(prod(slot.shape)))
        self.call("puts", self.address("separator"))

    def _write_buffer(self, descriptor: str, slot: Slot) -> None:
        """Write the sizes, the strides, and the stretch of memory from the first element to the last."""

        def field(position: str) -> str:
            return self.emit(f"llvm.extractvalue {descriptor}[{position}] : {slot.llvm_type}")

        axes, one = range(len(slot.type.shape)), self.constant(1)
        sizes, strides, span = [field(f"3, {axis}") for axis in axes], [field(f"4, {axis}") for axis in axes], one
        for size, stride in zip(sizes, strides, strict=True):
            reach = self.emit(f"llvm.mul {self.emit(f'llvm.sub {size}, {one} : i64')}, {stride} : i64")
            span = self.emit(f"llvm.add {span}, {reach} : i64")
        span = self.emit(f"llvm.intr.smax({span}, {self.constant(0)}) : (i64, i64) -> i64")
        for number in (*sizes, *strides, span):
            self.write_value(number, "i64", 8)
        width = slot.stored_as.itemsize
        first = f"llvm.getelementptr {field('1')}[{field('2')}] : ({_POINTER}, i64) -> {_POINTER}, i{8 * width}"
        self.write(self.emit(first), width, span)
