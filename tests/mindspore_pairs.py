"""The corpus's pairs of MindSpore dumps, the independent hash that judges them, and running passes on a dump."""

import csv
import runpy
from functools import cache
from types import SimpleNamespace

from corpus import CORPUS, SHARED, corpus_text
from irstep.formats.mindspore import FORMAT
from irstep.passes import find_passes
from irstep.rewrite import Options, run_passes
from irstep.trace import Step


def table(path):
    return list(csv.DictReader(corpus_text(path).splitlines(), delimiter="\t")) if CORPUS.is_dir() else []


PAIRS = {row["name"]: row for row in table("mindspore/pairs.tsv")}


def pair_text(name, side="before"):
    return corpus_text(f"mindspore/pairs/{name}/{side}.ir")


@cache
def oracle():
    return SimpleNamespace(**runpy.run_path(str(SHARED / "tools" / "canon.py")))


def digest(text):
    return oracle().digest(*oracle().parse(text))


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
