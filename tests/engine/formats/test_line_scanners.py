"""What holds for the readers of HLO, PIR and CINN alike."""

import os
import re

import pytest

from corpus import corpus_files, corpus_text, needs_corpus
from damage import damaged
from irstep.analysis import variables
from irstep.errors import InputError
from irstep.registry import find_format
from samples import BY_FORMAT, MLIR_LOG

CASES = int(os.environ.get("IRSTEP_FUZZ_CASES", "200"))
PATTERNS = {"hlo": "hlo/*.hlo", "pir": "paddle/*.pir", "cinn": "cinn/*.cinn"}

each_format = pytest.mark.parametrize("format", list(map(find_format, PATTERNS)), ids=list(PATTERNS))


def small_texts(format):
    return [corpus_text(path) for path in corpus_files(PATTERNS[format.name]) if path.stat().st_size < 10_000]


def structure(module):
    format = module.format
    return [(op.line, format.signature(op), [value.id for value in op.inputs]) for op in module.ops()]


@each_format
def test_no_other_text_is_claimed(format):
    others = [text for name, text in BY_FORMAT.items() if name != format.name]
    prose = ["", "{}", '{\n "a": 1\n}', "for (int i = 0;;) {}", "function of the day", "HloModule is a class, and so"]
    assert [text for text in [*others, MLIR_LOG, *prose] if format.recognizes(text)] == []


@needs_corpus
@each_format
@pytest.mark.parametrize(
    "vary",
    [
        lambda text: text.replace("\n", " \t\n"),
        lambda text: re.sub(r"(?m) +$", "", text),
        lambda text: re.sub(r"(?m)^ +", "\t", text),
        str.rstrip,
    ],
    ids=["trailing blanks", "trimmed lines", "tabs", "no final newline"],
)
def test_blanks_change_nothing(format, vary):
    for text in small_texts(format):
        varied = format.read(vary(text))
        assert format.recognizes(vary(text)) and varied.text() == vary(text)
        assert structure(varied) == structure(format.read(text))


@needs_corpus
@each_format
def test_damaged_text_gives_a_module_or_an_error_with_its_line(format):
    texts, refused = small_texts(format), 0
    for seed in range(CASES):
        whole = texts[seed % len(texts)]
        text = damaged(whole, seed)
        format.recognizes(text)
        try:
            module = format.read(text)
        except InputError as error:
            assert 1 <= error.line <= text.count("\n") + 1, seed
            refused += 1
            continue
        assert module.text() == text, seed
        if whole.startswith(text) and format.recognizes(text):
            assert structure(module) == structure(format.read(whole)), seed
        variables.scopes(module)
        for op in module.root.walk():
            for question in (
                "signature",
                "meaning",
                "detail",
                "summary",
                "location",
                "scope",
                "stable_name",
                "inexact",
            ):
                getattr(format, question)(op)
    assert refused > CASES / 3
