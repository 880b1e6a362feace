"""Finds the ops in which two printouts differ, and cuts a printout down to some ops, without parsing either."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, chain, compress, count
from operator import and_, eq, ne
from typing import NamedTuple

from irstep.compare.order import longest_increasing
from irstep.formats.mlir.reports.reruns.printed import CACHED_LINES, Printout, location_at_end
from irstep.ir import Operation


class _Line(NamedTuple):
    """What a line says about the nesting, and about its names."""

    is_whole: bool
    """Whether it ends an op, and does not close a region."""
    continues: bool
    """Whether it belongs to the op around it: it closes a region or starts a block."""
    awaits_op: bool
    """Whether an op may start on the next line."""
    results: int
    uses: tuple[bool, ...]
    """For each name, whether it is certainly not defined here."""


class Layout:
    """The lines of each op in a printout, and where each name is defined. Ops are known by their indexes."""

    def __init__(self, printout: Printout) -> None:
        self.printout = printout
        kinds = list(map(_kind_of, printout.nameless_lines))
        uses = [kind.uses for kind in kinds]
        self._starts = [0, *accumulate(map(len, uses))]
        """For each line, how many names come before it."""
        self._sources: list[int] = []
        """For each name, the number of the first equal one in its scope."""
        self._own_lines: dict[int, list[int]] = {}
        """For each line of an op that has several, all of them. They do not include the lines of the ops inside."""
        self._around: list[list[int] | None] = []
        """For each line, the lines of the op around the op that it belongs to."""
        is_nested_well = self._scan(kinds)
        uses_later_value = any(map(and_, chain.from_iterable(uses), map(eq, self._sources, count())))
        self.is_known = is_nested_well and not uses_later_value
        """If not, all ops count as changed, and an excerpt is the whole text."""

    def changes_to(self, later: "Layout") -> tuple[set[int], set[int]]:
        """The ops of both printouts, apart from those that keep their text, their place and their operands."""
        if not (self.is_known and later.is_known):
            return set(range(len(self.printout.ops))), set(range(len(later.printout.ops)))
        moved = self._equal_lines(later)
        olds, news = self._ops_outside(moved), later._ops_outside(moved.values())
        olds.update(map(self._op_at, self._rewired_lines(later, moved)))
        olds.update(was for was, now in self.printout.indexes_in(later.printout).items() if now in news)
        return olds, news

    def with_ops_inside(self, index: int) -> range:
        return range(self.printout.ops_before(self._lines_of(index)[0]), index + 1)

    def with_context(self, indexes: Iterable[int]) -> set[int]:
        """The ops, with those that make their operands and those beside them."""
        found = set(indexes)
        for index in list(found) if self.is_known else ():
            lines = self._lines_of(index)
            sources = (
                source for line in lines for source in self._sources[self._starts[line] : self._starts[line + 1]]
            )
            found.update(self._op_at(self._line_of(source)) for source in sources)
            found.update(self._op_at(line) for line in (lines[0] - 1, lines[-1] + 1) if 0 <= line < len(self._around))
        return found

    def completed(self, indexes: Iterable[int]) -> list[int]:
        """The ops in order, with the others that a valid text needs: those around them, and each block's last."""
        printout = self.printout
        if not self.is_known:
            return list(range(len(printout.ops)))
        found, waiting = set[int](), [*indexes, len(printout.ops) - 1]
        while waiting:
            if (index := waiting.pop()) not in found:
                found.add(index)
                first, *others = self._lines_of(index)
                waiting += [self._op_at(line - 1) for line in others]
                waiting += [self._op_at(around[0])] if (around := self._around[first]) else []
        return sorted(found)

    def excerpt(self, indexes: Sequence[int]) -> str:
        """The text of some ops, which are `completed`."""
        if len(indexes) == len(self.printout.ops):
            return self.printout.text
        return "\n".join(
            map(self.printout.lines.__getitem__, sorted(chain.from_iterable(map(self._lines_of, indexes))))
        )

    def _scan(self, kinds: Sequence[_Line]) -> bool:
        """Fill the tables. Returns whether each op that starts also ends."""
        names, starts, sources, ends = self.printout.names, self._starts, self._sources, self.printout.op_of_line
        in_scope: dict[str, int] = {}

        def resolve_up_to(stop: int) -> None:
            sources.extend(map(in_scope.setdefault, names[len(sources) : stop], count(len(sources))))

        under_way: list[tuple[list[int], int]] = []
        """The lines so far of each op around this line, and how many names are in scope outside its regions."""
        around, awaits_op = None, True
        for line, kind in enumerate(kinds):
            if awaits_op and kind.is_whole:
                self._around.append(around)
                continue
            if awaits_op and not kind.continues:
                resolve_up_to(starts[line] + kind.results)
                under_way.append(([], len(in_scope)))
            elif not under_way:
                return False
            own, outer_names = under_way[-1]
            if own and (ends[line] or self.printout.lines[line].lstrip().startswith("}")):
                resolve_up_to(starts[line])
                while len(in_scope) > outer_names:
                    in_scope.popitem()
            own.append(line)
            self._own_lines[line], awaits_op = own, kind.awaits_op
            self._around.append(under_way[-2][0] if under_way[1:] else None)
            if ends[line]:
                under_way.pop()
            around = under_way[-1][0] if under_way else None
        resolve_up_to(len(names))
        return not under_way

    def _lines_of(self, index: int) -> list[int]:
        last = self.printout.last_lines[index]
        return self._own_lines.get(last) or [last]

    def _op_at(self, line: int) -> int:
        return self.printout.ops_before(self._own_lines.get(line, [line])[-1])

    def _line_of(self, name: int) -> int:
        return bisect_right(self._starts, name) - 1

    def _equal_lines(self, later: "Layout") -> dict[int, int]:
        """For each line that is the same apart from names, and has not moved past others, its number afterwards."""
        old, new, moved = self.printout, later.printout, dict[int, int]()
        old_texts, new_texts = old.nameless_lines, new.nameless_lines
        old_last, new_last = old.last_lines, new.last_lines
        for was, now in old.indexes_in(new).items():
            if now is None:
                continue
            if (line := old_last[was]) in self._own_lines or new_last[now] in later._own_lines:
                olds, news = self._lines_of(was), later._lines_of(now)
                if [old_texts[one] for one in olds] == [new_texts[one] for one in news]:
                    moved.update(zip(olds, news, strict=True))
            elif old_texts[line] == new_texts[new_last[now]]:
                moved[line] = new_last[now]
        for line in moved.keys() - longest_increasing(sorted(moved), moved):
            del moved[line]
        return moved

    def _ops_outside(self, lines: Iterable[int]) -> set[int]:
        """The ops that have a line which is none of these, and all ops inside them."""
        ops = set(map(self._op_at, set(range(len(self._around))).difference(lines)))
        return set(chain.from_iterable(map(self.with_ops_inside, ops)))

    def _rewired_lines(self, later: "Layout", moved: dict[int, int]) -> Iterator[int]:
        """The equal lines in which a name has another definition afterwards."""
        old_starts, new_starts, places = self._starts, later._starts, [-1] * len(self._sources)
        for old, new in moved.items():
            places[old_starts[old] : old_starts[old + 1]] = range(new_starts[new], new_starts[new + 1])
        expected, found = map(places.__getitem__, self._sources), map(later._sources.__getitem__, places)
        return map(self._line_of, compress(count(), map(ne, expected, found))) if later._sources else iter(())


class Change:
    """The way from the printout that the module equals to a later one."""

    def __init__(self, ops: Sequence[Operation], old: Layout, new: Layout) -> None:
        """`ops` are the module's ops in the old printout."""
        self.ops, self.old, self.new = ops, old, new
        self.now, self.later = old.printout, new.printout
        self.olds, self.news = old.changes_to(new)
        """The ops of each printout that may have changed. `news` need not have the partners of `olds`."""

    @cached_property
    def index_of(self) -> dict[Operation, int]:
        return dict(zip(self.ops, count()))

    def include(self, op: Operation) -> None:
        """Count an op and those inside it as changed."""
        self.olds.update(self.old.with_ops_inside(self.index_of[op]))


@lru_cache(maxsize=CACHED_LINES)
def _kind_of(nameless_line: str) -> _Line:
    code, ends_op = nameless_line.strip(), bool(location_at_end(nameless_line))
    results = code.partition(" = ")[0].count("%") if code.startswith("%") else 0
    uses = (False,) * results + (ends_op,) * (code.count("%") - results)
    continues = code.startswith(("}", "^"))
    return _Line(
        ends_op and not continues, continues, ends_op or code.endswith("{") or code.startswith("^"), results, uses
    )
