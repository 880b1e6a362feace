"""Random MLIR programs with loops, calls and effects; random changes to them; and a judge of whether two are equal."""

import copy
import random
from dataclasses import dataclass, field
from itertools import count

PURE = ("arith.addi", "arith.muli", "arith.subi")


@dataclass(eq=False)
class Op:
    name: str
    operands: list = field(default_factory=list)
    detail: object = None
    body: list | None = None
    index: object = None
    """A loop's counter, or a function's argument."""

    @property
    def has_result(self):
        return self.name not in ("store", "for", "func")

    @property
    def is_pure(self):
        return self.name in (*PURE, "constant")


def program(seed, size=20):
    rng = random.Random(seed)
    functions = []
    for number in range(rng.randint(1, 3)):
        argument = Op("argument")
        body = _body(rng, [argument], functions, rng.randint(1, size), 0)
        functions.append(Op("func", detail=f"f{number}", body=body, index=argument))
    return functions


def _body(rng, visible, functions, size, depth):
    visible, body = list(visible), []
    for _ in range(size):
        body.append(op := _op(rng, visible, functions, depth))
        visible += [op] * op.has_result
    return body


def _op(rng, visible, functions, depth):
    kind = rng.choice([*PURE, *PURE, "constant", "constant", "store", "load", "for", "call"])
    if kind == "for" and depth < 2:
        index = Op("argument")
        return Op(kind, [rng.choice(visible)], body=_body(rng, [*visible, index], functions, 3, depth + 1), index=index)
    if kind == "call" and functions:
        return Op(kind, [rng.choice(visible)], rng.choice(functions).detail)
    if kind in PURE or kind == "store":
        return Op(kind, [rng.choice(visible[-6:]) for _ in range(1 if kind == "store" else 2)])
    return Op("load") if kind == "load" else Op("constant", detail=rng.randrange(3))


def _places(functions):
    """Each op with its list and the values that it may use."""
    pending = [(function.body, [function.index]) for function in functions]
    for body, visible in pending:
        visible = list(visible)
        for op in body:
            yield op, body, list(visible)
            if op.body is not None:
                pending.append((op.body, [*visible, op.index]))
            visible += [op] * op.has_result


def _needs(op):
    return [*op.operands, *(value for inner in op.body or () for value in _needs(inner))]


def shuffled(functions, seed):
    """The same program, with its functions and pure ops in another order."""
    rng, functions = random.Random(seed), copy.deepcopy(functions)
    bodies = {id(body): body for _, body, _ in _places(functions)}
    for body in bodies.values():
        for _ in range(len(body) ** 2 * (len(body) > 1)):
            at = rng.randrange(len(body) - 1)
            first, second = body[at : at + 2]
            if (first.is_pure or second.is_pure) and first not in _needs(second):
                body[at : at + 2] = second, first
    rng.shuffle(functions)
    return functions


def changed(functions, seed, changes=3):
    rng, functions = random.Random(seed), copy.deepcopy(functions)
    for _ in range(changes):
        if not (places := list(_places(functions))):
            break
        op, body, visible = rng.choice(places)
        at, how = body.index(op), rng.randrange(6)
        if how == 0:
            body.insert(at, _op(rng, visible, functions, 1))
        elif how == 1 and op.operands:
            op.operands[rng.randrange(len(op.operands))] = rng.choice(visible)
        elif how == 2 and at + 1 < len(body) and op not in _needs(body[at + 1]):
            body[at : at + 2] = body[at + 1], op
        elif how == 3 and op.name == "for":
            _replace(places, op.index, op.operands[0])
            body[at : at + 1] = op.body
        elif how == 4 and op.has_result:
            body[at] = new = Op(rng.choice(PURE), [rng.choice(visible), rng.choice(visible)])
            _replace(places, op, new)
        else:
            _replace(places, op, rng.choice(visible))
            del body[at]
    return functions


def _replace(places, old, new):
    for user, _, _ in places:
        user.operands = [new if value is old else value for value in user.operands]


def text(functions):
    lines = ["module {"]
    for function in functions:
        names, numbers = {function.index: "%arg0"}, count()
        lines.append(f"  func.func @{function.detail}(%arg0: index, %m: memref<index>) {{")
        _print(function.body, names, numbers, "    ", lines)
        lines += ["    return", "  }"]
    return "\n".join([*lines, "}", ""])


def _print(body, names, numbers, indent, lines):
    for op in body:
        used = [names[value] for value in op.operands]
        if op.name == "for":
            names[op.index] = f"%arg{next(numbers) + 1}"
            lines.append(f"{indent}scf.for {names[op.index]} = {used[0]} to %arg0 step %arg0 {{")
            _print(op.body, names, numbers, indent + "  ", lines)
            lines.append(indent + "}")
        elif op.name == "store":
            lines.append(f"{indent}memref.store {used[0]}, %m[] : memref<index>")
        else:
            names[op] = f"%{next(numbers)}"
            spelled = {
                "constant": f"arith.constant {op.detail} : index",
                "load": "memref.load %m[] : memref<index>",
                "call": f'"test.call"({", ".join(used)}) {{callee = @{op.detail}}} : (index) -> index',
            }.get(op.name) or f"{op.name} {', '.join(used)} : index"
            lines.append(f"{indent}{names[op]} = {spelled}")


def meaning(functions):
    """Equal for equal programs: each op as an expression, with the writes before it if it touches memory."""
    found = []
    for function in functions:
        _expressions(function.body, {function.index: "argument"}, function.detail, found)
    return sorted(found)


def _expressions(body, known, place, found):
    writes = 0
    for op in body:
        inner = [inner.name for inner, _, _ in _places([op])] if op.body else [op.name]
        is_write = "store" in inner or "call" in inner
        known[op] = hash(
            (place, op.name, op.detail, *map(known.get, op.operands), writes * (is_write or "load" in inner))
        )
        writes += is_write
        found.append(known[op])
        if op.body is not None:
            _expressions(op.body, known | {op.index: hash((known[op], "index"))}, known[op], found)
