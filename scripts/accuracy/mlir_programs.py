"""Seeded random MLIR functions with much for the canonicalizer and the lowerings to do."""

import random
from itertools import count

_BINARY = ("addi", "addi", "subi", "muli", "xori", "ori", "andi", "maxsi")
_BUFFER, _MATRIX = "memref<64xi32>", "tensor<8x8xf32>"
_CONSTANTS = [f"%c{number}" for number in range(5)]
_INDICES = [f"%i{number}" for number in range(5)]


class _ScalarProgram:
    """Integer arithmetic with loads, stores, calls, branches and loops."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.lines: list[str] = []
        self._numbers = count()

    def name(self) -> str:
        return f"%v{next(self._numbers)}"

    def emit(self, text: str) -> str:
        name = self.name()
        self.lines.append(f"{name} = {text}")
        return name

    def block(self, values: list[str], indices: list[str], size: int, depth: int) -> str:
        """Emit `size` statements, and return one of the last values."""
        values = list(values)
        for _ in range(size):
            if result := self.statement(values, indices, depth):
                values.append(result)
        return self.random.choice(values[-2:])

    def statement(self, values: list[str], indices: list[str], depth: int) -> str | None:
        choose, emit = self.random.choice, self.emit
        x, y, constant = choose(values[-3:]), choose(values[-8:]), choose(_CONSTANTS)
        place = f"{choose(['%m', '%m', '%k'])}[{choose(indices)}] : {_BUFFER}"
        match self.random.randrange(15 if depth < 2 else 12):
            case 0 | 1 | 2:
                return emit(f"arith.{choose(_BINARY)} {x}, {y} : i32")
            case 3 | 4:
                return emit(f"arith.{choose(_BINARY)} {', '.join(self.random.sample([x, constant], 2))} : i32")
            case 5:
                return emit(f"arith.subi {emit(f'arith.addi {x}, {y} : i32')}, {y} : i32")
            case 6:
                return emit(f"arith.trunci {emit(f'arith.extsi {x} : i32 to i64')} : i64 to i32")
            case 7:
                test = emit(f"arith.cmpi {choose(['slt', 'eq'])}, {x}, {y} : i32")
                return emit(f"arith.select {emit(f'arith.xori {test}, %true : i1')}, {x}, {choose(values)} : i32")
            case 8:
                return emit(f"memref.load {place}")
            case 9 | 10:
                self.lines.append(f"memref.store {x}, {place}")
            case 11:
                return emit(f"func.call @outside({x}) : (i32) -> i32")
            case 12:
                result = emit(f"scf.if {choose(['%p', '%p', '%true'])} -> i32 {{")
                for end in ("} else {", "}"):
                    last = self.block(values, indices, self.random.randrange(4), depth + 1)
                    self.lines += [f"scf.yield {last} : i32", end]
                return result
            case loop:
                index, carried = self.name(), self.name()
                dialect, bounds = ("scf", f"%i0 to {choose(['%n', '%n', '%i1'])} step %i1")
                if loop == 14:
                    dialect, bounds = "affine", f"0 to {choose([4, 16])}"
                result = emit(f"{dialect}.for {index} = {bounds} iter_args({carried} = {x}) -> i32 {{")
                last = self.block([*values, carried], [*indices[-2:], index], self.random.randint(1, 5), depth + 1)
                self.lines += [f"{dialect}.yield {last} : i32", "}"]
                return result
        return None


def scalar_program(seed: int, size: int = 50) -> str:
    program = _ScalarProgram(seed)
    last = program.block(["%a", "%b"], _INDICES, size, 0)
    return "\n".join(
        [
            "func.func private @outside(i32) -> i32",
            f"func.func @f(%a: i32, %b: i32, %n: index, %p: i1, %m: {_BUFFER}, %k: {_BUFFER}) -> i32 {{",
            *(f"{name} = arith.constant {name[2:]} : i32" for name in _CONSTANTS),
            *(f"{name} = arith.constant {name[2:]} : index" for name in _INDICES),
            "%true = arith.constant true",
            *program.lines,
            f"return {last} : i32",
            "}",
        ]
    )


def tensor_program(seed: int, size: int = 20) -> str:
    """Linalg on tensors, for bufferization and fusion."""
    choose = random.Random(seed).choice
    values = ["%a", "%b"]
    lines = [f"func.func @f(%a: {_MATRIX}, %b: {_MATRIX}, %s: f32) -> {_MATRIX} {{"]
    for number in range(size):
        operator = choose(["matmul", "matmul", "add", "mul", "exp", "fill"])
        inputs = f"{values[-1]}, {choose(values[-5:])} : {_MATRIX}, {_MATRIX}"
        inputs = {"exp": f"{values[-1]} : {_MATRIX}", "fill": "%s : f32"}.get(operator, inputs)
        output = choose([f"%e{number}", f"%e{number}", choose(values[-3:])])
        if output not in values:
            lines.append(f"{output} = tensor.empty() : {_MATRIX}")
        lines.append(f"%v{number} = linalg.{operator} ins({inputs}) outs({output} : {_MATRIX}) -> {_MATRIX}")
        values.append(f"%v{number}")
    return "\n".join([*lines, f"return {values[-1]} : {_MATRIX}", "}"])
