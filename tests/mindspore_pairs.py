"""Pairs of real MindSpore dumps, two ways to compare graphs, and running passes on a dump."""

import csv
import runpy
from functools import cache
from types import SimpleNamespace

from corpus import SHARED, corpus_text, fixture_root, require_corpus
from irstep.formats.mindspore import FORMAT
from irstep.ir import Kind
from irstep.passes import find_passes
from irstep.rewrite import Options, run_passes
from irstep.trace import Step


def table(path):
    return list(csv.DictReader(corpus_text(path).splitlines(), delimiter="\t"))


PAIRS = {row["name"]: row for row in table(fixture_root() / "mindspore/pairs.tsv")}


def pair_text(name, side="before"):
    return corpus_text(fixture_root() / f"mindspore/pairs/{name}/{side}.ir")


@cache
def oracle():
    """The corpus's own reader of MindSpore dumps, which shares no code with irstep."""
    require_corpus()
    return SimpleNamespace(**runpy.run_path(str(SHARED / "tools" / "canon.py")))


def digest(text):
    return oracle().digest(*oracle().parse(text))


def canonical_form(text):
    """What the entry graph's result needs, numbered depth first. Dumps of equal graphs have equal forms."""
    module = FORMAT.read(text)
    numbers, rows = {}, []

    def number(value):
        if value.kind is Kind.LITERAL and not value.candidates:
            return value.name
        if value not in numbers:
            numbers[value] = len(numbers)
            rows.append((numbers[value], *definition(value)))
        return numbers[value]

    def definition(value):
        if value.op:
            return call(value.op)
        if value.kind is Kind.SYMBOL:
            return "graph", *(graph(value.owner) if value.owner and value.owner.blocks else [value.name])
        if value.kind is Kind.ARGUMENT:
            return "parameter", value.index
        return "one of", [number(candidate) for candidate in value.candidates]

    def graph(function):
        body = function.blocks[0]
        return [number(parameter) for parameter in body.arguments], call(body.last) if body.last else None

    def call(op):
        return "call" if op.links else op.name, [number(value) for value in op.inputs]

    return graph(FORMAT.entry(module)), rows


def rewritten(text, *passes, **options):
    """The module after the passes, which are names or `Pass`es, and their steps."""
    module = FORMAT.read(text)
    found = [find_passes([entry])[0] if isinstance(entry, str) else entry for entry in passes]
    steps = [event for event in run_passes(module, found, Options(**options)) if isinstance(event, Step)]
    assert [step.note for step in steps if step.kind == "error"] == []
    return module, steps


def calls(module):
    """Each call on one line, with debug names for operands. A new call goes by its operator."""

    def name(value):
        if value.op is None:
            return value.name.partition("_")[2] if value.name.startswith("%para") else value.name
        return FORMAT.stable_name(value.op) if value.op.line else value.op.name

    return [
        f"{name(op.result)} = {op.name}({', '.join(map(name, op.operands))})".replace("UMonad[U]", "U")
        for op in module.ops()
        if op.results and not op.regions
    ]
