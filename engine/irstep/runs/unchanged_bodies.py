"""Compares a module with its next dump, without reading or matching the bodies of the functions that are unchanged."""

from collections import Counter
from collections.abc import Callable, Sequence

from irstep.compare.delta import Delta, Update
from irstep.compare.forms import find_delta_across_forms
from irstep.compare.indexed_ir import IndexedIR
from irstep.errors import InputError
from irstep.ir import Operation
from irstep.ir.matching import FunctionText
from irstep.runs.last_dump import is_mostly_weights
from irstep.textutil import splice

_FEW_LINES = 256
_LARGEST_SHARE_READ = 0.25
"""If more lines than both of these are left to read, the whole dump is, since `LastDump` can then save more."""


def delta_without_unchanged_bodies(
    now: IndexedIR, old_text: str, new_text: str, parse: Callable[[str], IndexedIR]
) -> Delta | None:
    """The delta from a whole module, whose text is `old_text`, to a dump. None if all of the dump must be read."""
    if is_mostly_weights(new_text, now):
        return None
    hints = now.module.format.matching
    same = {function.header: function for function in hints.unchanged_functions(old_text, new_text)}
    if not same:
        return None
    olds = _functions_by_header(now, same)
    bodies = {old: body for old in olds.values() if _is_self_contained(body := list(old.walk())[1:])}
    left_out = [same[header] for header, old in olds.items() if old in bodies]
    lines = new_text.count("\n")
    lines_left_out = sum(new_text.count("\n", function.start, function.stop) for function in left_out)
    if not bodies or lines - lines_left_out > max(_FEW_LINES, _LARGEST_SHARE_READ * lines):
        return None
    try:
        dump = parse(_with_blank_bodies(new_text, left_out))
    except InputError:
        return None
    news = _functions_by_header(dump, same)
    if dump.module.problems or dump.module.incomplete_blocks or any(each.header not in news for each in left_out):
        return None
    rest = now.without(bodies)
    dump.leave_out({news[header]: bodies[old] for header, old in olds.items() if old in bodies})
    delta = find_delta_across_forms(rest, dump)
    return delta if _stay_in_place(delta) and not _may_call_new_function(delta, new_text, left_out) else None


def _functions_by_header(side: IndexedIR, wanted: dict[str, FunctionText]) -> dict[str, Operation]:
    """The functions that have one of the headers to themselves."""
    functions = [op for op in side.ops if op.regions and op.meaning.function]
    headers = list(map(side.module.format.fill, functions))
    counts = Counter(headers)
    return {
        header: op for header, op in zip(headers, functions, strict=True) if counts[header] == 1 and header in wanted
    }


def _is_self_contained(body: Sequence[Operation]) -> bool:
    """Whether nothing that a pass does elsewhere can affect the ops of a function."""
    if any(op.links or (op.regions and op.meaning.function) for op in body):
        return False
    return all(value.owner for op in body for value in op.operands)


def _with_blank_bodies(text: str, functions: Sequence[FunctionText]) -> str:
    """The text with empty lines for the bodies, so that all other lines keep their numbers."""
    return splice(text, [((start, stop), "\n" * text.count("\n", start, stop)) for _, start, stop in functions])


def _stay_in_place(delta: Delta) -> bool:
    """Whether the functions, and the ops around them, survive where they are. Moving one renames what is in it."""
    pairing = delta.pairing
    for old, new in zip(pairing.old.left_out, pairing.new.left_out, strict=True):
        if new not in pairing.unchanged or new in delta.updated:
            return False
        old_blocks, new_blocks = ([op.block for op in (function, *function.ancestors())] for function in (old, new))
        if list(map(pairing.old_of.get, new_blocks)) != old_blocks:
            return False
    return True


def _may_call_new_function(delta: Delta, text: str, left_out: Sequence[FunctionText]) -> bool:
    """Whether a body names a function that the pass has made, moved or renamed, and so may have gained a link."""
    moved = [op for op, update in delta.updated.items() if update & (Update.MOVED | Update.SIGNATURE)]
    names = {op.label for op in (*delta.created, *moved) if op.regions and op.meaning.function}
    return any(text.find(name, start, stop) >= 0 for name in names for _, start, stop in left_out)
