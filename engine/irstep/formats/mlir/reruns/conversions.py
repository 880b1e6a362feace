"""Gets the IR between the patterns of a conversion, by running it with the later roots hidden from it.

A conversion cannot be stopped, and the changes of patterns that move regions or retype blocks cannot be told apart in
its result. But it passes over ops that it does not know, so a root is hidden by giving it another name.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from irstep.formats.mlir.reruns.action_log import Try, visits_of
from irstep.formats.mlir.reruns.anchors import with_printed_anchor
from irstep.formats.mlir.reruns.printed import Printout, location_at_end
from irstep.formats.mlir.reruns.results import State
from irstep.formats.mlir.reruns.tool import Request, Tool

_HIDDEN = '"irstep_hidden.'
_UNVERIFIED = (
    "allow-unregistered-dialect",
    "mlir-very-unsafe-disable-verifier-on-parsing",
    "mlir-print-assume-verified",
)
_GENERIC = (*_UNVERIFIED, "mlir-print-op-generic")
_OP_START = re.compile(r' *(?:%[^"\n]*= )?(?=")')


class Conversion(NamedTuple):
    located: Request
    tries: Sequence[Try]
    roots: Sequence[Try]


def roots_to_separate(tries: Sequence[Try], printout: str) -> list[Try]:
    """The first try on each root, if the pass is a conversion in which some root has regions or successors."""
    roots = [visit[0] for visit in visits_of(tries) if not visit[0].depth]
    lines = {line.location: line for line in Printout(printout).ops}
    is_plain = len({one.location for one in roots}) == len(roots) > 1 and all(one.is_conversion for one in tries)
    if not (is_plain and all(one.location in lines for one in roots)):
        return []
    is_branch = re.compile(r"[ \[]\^").search
    return (
        roots
        if any(not lines[one.location].operator or is_branch(lines[one.location].outline) for one in roots)
        else []
    )


def conversion_states(tool: Tool, conversions: Sequence[Conversion]) -> list[list[State]]:
    """For each conversion, the IR after each root but the last.

    A state is left out if its run did not make the same tries as the pass.
    """
    stops, requests = [], []
    generics = tool.output([one.located._replace(passes=()) for one in conversions], _GENERIC)
    for number, ((located, tries, roots), generic) in enumerate(zip(conversions, generics, strict=True)):
        for done in range(1, len(roots)) if generic.after else ():
            text = _hide(generic.after[0], {one.location for one in roots[done:]})
            requests.append(located._replace(text=with_printed_anchor(located.text, text)))
            stops.append((number, tries.index(roots[done])))
    reached = {}
    for (number, count), answer in zip(stops, tool.output(requests, _GENERIC), strict=True):
        located, tries, _ = conversions[number]
        if answer.after and answer.patterns == [[one.pattern for one in tries[:count]]]:
            text = with_printed_anchor(located.text, answer.after[0].replace(_HIDDEN, '"'))
            reached[number, count] = Request(text, located.depth)
    states: list[list[State]] = [[] for _ in conversions]
    for (number, count), answer in zip(reached, tool.output(list(reached.values()), _UNVERIFIED), strict=True):
        states[number] += [State(text, tries=count) for text in answer.after]
    return states


def _hide(generic: str, locations: Collection[str]) -> str:
    """Renames the ops with these locations, in a printout in generic form."""
    lines, opened = generic.split("\n"), []
    for number, line in enumerate(lines):
        if start := _OP_START.match(line):
            opened.append((number, start.end()))
        if opened and (location := location_at_end(line)):
            first, column = opened.pop()
            if location in locations:
                lines[first] = lines[first][:column] + _HIDDEN + lines[first][column + 1 :]
    return "\n".join(lines)
