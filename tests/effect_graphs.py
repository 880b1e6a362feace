"""MindSpore dumps from a short notation, random graphs with effects, and a brute-force judge of their order."""

import random
import re

from irstep.analysis.checks import checked
from irstep.passes import find_passes
from irstep.registry import identify, read
from irstep.rewrite import Options, run_passes
from irstep.trace import Finding, Step

TENSOR, U, IO, FUNC = "<Tensor[Float32], (2)>", "<UMonad, NoShape>", "<IOMonad, NoShape>", "<Func, NoShape>"
VARIABLES = "abcd"
_CONSTANTS = {"U": ("UMonad[U]", U), "IO": ("IOMonad[IO]", IO), "Dead": ("DeadNode", FUNC), "0": ("I64(0)", TENSOR)}


def dump(main, **graphs):
    """Lines are `name = Op(operands)`, and the last is returned. A graph's first line lists its parameters.

    a to d are variables, x and y tensors. A graph's parameters are states if they start with u or io, else variables.
    """
    entry = {name: f"<Ref[Tensor[Float32]], (2), ref_key={name}>" for name in VARIABLES} | {"x": TENSOR, "y": TENSOR}
    numbers = iter(range(1, 1000))
    shared = {name: (f"%para{next(numbers)}_{name}", type) for name, type in entry.items()}
    text = "# IR entry: @main\n" + "".join(f"{name}: {type}\n" for name, type in shared.values())
    known = _CONSTANTS | {name: (f"@{name}", FUNC) for name in graphs}
    text += _graph("main", "", _lines(main), known | shared)
    free = {name: (f"$(@main:{spelling[1:]})", type) for name, (spelling, type) in shared.items()}
    for name, body in graphs.items():
        header, *lines = _lines(body)
        own = {each: (f"%para{next(numbers)}_{each}", _parameter_type(each)) for each in header.split(", ")}
        text += _graph(name, ", ".join(spelling for spelling, _ in own.values()), lines, known | free | own)
    return text


def _lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def _parameter_type(name):
    return U if name.startswith("u") else IO if name.startswith("io") else "<Ref[Tensor[Float32]], (2)>"


def _graph(name, parameters, lines, known):
    text = f"\nsubgraph attr:\nsubgraph @{name}({parameters}) {{\n"
    for number, line in enumerate(lines):
        result, callee, listed = re.fullmatch(r"(\w+) = (\w+)\((.*)\)", line).groups()
        operands = [known[operand] for operand in listed.split(", ") if operand]
        type = FUNC if callee in ("Partial", "Switch") else TENSOR
        type = operands[0][1] if callee in ("UpdateState", "Depend") else type
        if callee == "MakeTuple":
            type = f"<Tuple[Tensor[Float32]*{len(operands)}], NoShape>"
        callee = known[callee][0].replace("@", "call @") if callee in known else callee
        text += f"  %{number}({result}) = {callee}({', '.join(spelling for spelling, _ in operands)})\n"
        text += f"      : ({', '.join(type for _, type in operands)}) -> ({type})\n"
        known = known | {result: (f"%{number}", type)}
    return text + f"  Return(%{number})\n      : ({type})\n}}\n"


def random_dump(seed):
    return _Generator(seed).text()


class _Generator:
    """Straight-line programs as the compiler threads them, with the tuples, forks and Depends that inlining leaves."""

    def __init__(self, seed):
        self.chance, self.lines = random.Random(seed), []
        self.u, self.io, self.values, self.loose = "U", "IO", ["x", "y"], []

    def text(self):
        moves = [self.load, self.assign, self.assign, self.assigns, self.loads, self.fork, self.depend, self.print]
        moves += [self.pure, self.call, self.switch, self.wrapped, self.environ]
        themes = [[self.assign, self.assigns, self.fork], [self.load, self.loads, self.assign, self.depend]]
        theme = self.chance.choice([*themes, self.chance.sample(moves, 4), self.chance.sample(moves, 3)])
        for move in self.chance.choices(theme, k=self.chance.randint(3, 7)):
            move()
        kept = [value for value in self.values[2:] if self.chance.random() < 0.7]
        result = self.add("MakeTuple", "x", *kept, *self.loose)
        self.add("Depend", self.add("Depend", result, self.u), self.io)
        writer = "u\nw = Assign(a, x, u)\nu1 = UpdateState(u, w)\nr = Depend(x, u1)"
        return dump("\n".join(self.lines), **({"g": writer} if re.search(r"\bg\b", "\n".join(self.lines)) else {}))

    def add(self, operator, *operands):
        self.lines.append(f"n{len(self.lines)} = {operator}({', '.join(operands)})")
        return f"n{len(self.lines) - 1}"

    def attach(self, node):
        self.u = self.add("UpdateState", self.u, node)

    def variable(self):
        return self.chance.choice(VARIABLES)

    def write(self):
        return self.add("Assign", self.variable(), self.chance.choice([*self.values * 2, self.variable()]), self.u)

    def read(self):
        self.values.append(self.add("Load", self.variable(), self.u))
        return self.values[-1]

    def load(self):
        self.attach(self.read())

    def assign(self):
        self.attach(self.write())

    def assigns(self):
        pair = self.add("MakeTuple", self.write(), self.write())
        self.u = self.chance.choice([self.u, "U"])  # a detached branch has a state of its own
        self.attach(pair)
        self.share(pair)

    def loads(self):
        loads = self.add("MakeTuple", self.read(), self.read())
        self.attach(loads)
        self.share(loads)

    def share(self, node):
        if self.chance.random() < 0.3:
            self.loose.append(self.add("Assign", self.variable(), "x", self.add("UpdateState", "U", node)))

    def fork(self):
        written = re.findall(r"Assign\((\w)", "".join(self.lines)) or VARIABLES
        self.loose.append(self.add("Load", written[-1], self.u))

    def depend(self):
        waits_for = self.chance.choice([self.u, self.u, self.io, self.values[-1]])
        extra = ["y"] * (self.chance.random() < 0.3)
        self.values.append(self.add("Depend", self.chance.choice(self.values), *extra, waits_for))
        self.attach(self.values[-1])
        if self.chance.random() < 0.2:
            self.attach(self.values[-1])

    def print(self):
        self.io = self.add("UpdateState", self.io, self.add("Print", self.chance.choice(self.values), self.io))

    def pure(self):
        self.values.append(self.add("Neg", self.chance.choice(["x", "y"])))
        self.attach(self.chance.choice([self.values[-1], "x"]))

    def call(self):
        self.attach(self.add("g", self.u))

    def switch(self):
        if self.chance.random() < 0.5:
            self.attach(self.add(self.add("Switch", "x", "g", "g"), self.u))
        else:
            self.attach(self.add(self.add("Switch", "x", *(self.add("Partial", "g", self.u) for _ in "12"))))

    def wrapped(self):
        kind = self.chance.choice(["Dead", "graph", "Partial", "item"])
        if kind == "Partial":
            partial = self.add("Partial", "g", self.u)
            self.attach(partial)
            self.loose += [self.add(partial)] * (self.chance.random() < 0.5)
        elif kind == "item":
            self.attach(self.add("TupleGetItem", self.write(), "0"))
        else:
            self.attach(self.add("MakeTuple", self.write(), "Dead" if kind == "Dead" else "g"))

    def environ(self):
        inner = self.add("EnvironSet", self.add("EnvironCreate"), "0", self.chance.choice(["x", self.write()]))
        outer = self.add("EnvironSet", inner, "0", self.write())
        self.attach(self.add("MakeTuple", outer, self.write()))
        self.loose += [self.add("EnvironGet", self.add("EnvironCreate"), "0", "x")] * (self.chance.random() < 0.3)


def events_of(text, passes, **options):
    """The module, and the checked events that move it."""
    module = read(identify(text))
    passes = [find_passes([each])[0] if isinstance(each, str) else each for each in passes]
    return module, checked(module, run_passes(module, passes, Options(**options)))


def findings_of(text, *passes, **options):
    return [event for event in events_of(text, passes, **options)[1] if isinstance(event, Finding)]


def judged(text, passes, **options):
    """The steps that the checks blame for effects, and those that brute force does."""
    module, events = events_of(text, passes, **options)
    blamed, guilty, number, before = set(), set(), 0, orderings(module)
    for event in events:
        if isinstance(event, Step):
            number, after = number + 1, orderings(module)
            if harmed(before, after, {module.value(old).op: module.value(new).op for old, new in event.replaced}):
                guilty.add(number)
            before = after
        elif isinstance(event, Finding) and event.kind in ("effect order", "lost effect"):
            blamed.add(event.step)
    return blamed, guilty


def orderings(module):
    """Each effect of the entry graph, with what it reads and writes and all the ops that lead to it."""
    ancestors, effects = {}, {}
    for op in module.format.entry(module).blocks[0]:
        sources = [value.op for value in op.inputs if value.op]
        ancestors[op] = set(sources).union(*(ancestors.get(source, ()) for source in sources))
        if touched := _touched(op):
            effects[op] = (*touched, ancestors[op])
    return effects


def harmed(before, after, replaced):
    heirs = {old: new for old, new in replaced.items() if old in before and old not in after and new not in before}
    heir = {op: heirs.get(op, op) for op in before}
    rewritten = {name for op in after.keys() - before.keys() for name in after[op][1]}
    for op, (reads, writes, ancestors) in before.items():
        if heir[op] not in after:
            if writes - rewritten:
                return True
            continue
        for other in ancestors & before.keys():
            conflict = writes & (before[other][0] | before[other][1]) or reads & before[other][1]
            if conflict and heir[other] in after and heir[other] not in after[heir[op]][2]:
                return True
    return False


def _touched(op):
    if op.name.startswith("call"):
        return set(), {"a"}  # what the one generated graph does
    if op.name not in ("Load", "Assign", "Print") or not op.module.format.is_effect(op.operands[-1]):
        return None
    names = [_variable(value) for value in op.operands[:-1]]
    written = {"Load": set(), "Assign": {names[0]}, "Print": {"output"}}[op.name]
    return (set() if op.name == "Print" else set(names) - {None}), written


def _variable(value):
    key = re.search(r"ref_key=(\w+)", value.type or "")
    return key and key[1]
