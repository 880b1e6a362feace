"""Finds the functions that two dumps of a module print alike."""

import re
from collections.abc import Iterator

from irstep.formats.mlir.logs.splicing import FUNCTION_BODY
from irstep.formats.mlir.text.aliases import Aliases
from irstep.ir.matching import FunctionText

_ALIAS_LINE = re.compile(r"\n[ \t]*+[#!]")


def unchanged_functions(old: str, new: str) -> Iterator[FunctionText]:
    """The functions of `new` that have the same text in `old`, with the same values for the aliases in it.

    Those with resources are left out. So are all in a text with locations, or with aliases after its first function.
    """
    if " loc(" in new:
        return
    olds, news = (list(FUNCTION_BODY.finditer(text)) for text in (old, new))
    if not (olds and news) or any(_ALIAS_LINE.search(first.string, first.start()) for first in (olds[0], news[0])):
        return
    old_head, new_head = (first.string[: first.start()] for first in (olds[0], news[0]))
    old_aliases, new_aliases = Aliases(old_head), Aliases(new_head)
    has_same_aliases = old_aliases.values() == new_aliases.values()
    before = {found[0] for found in olds}
    for found in news:
        if (text := found[0]) not in before or "dense_resource" in text:
            continue
        if has_same_aliases or old_aliases.expand(text) == new_aliases.expand(text):
            yield FunctionText(found["header"], *found.span("body"))
