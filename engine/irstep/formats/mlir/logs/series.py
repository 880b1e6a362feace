"""Turns dumps into passes, each with the whole module after it."""

import re
from bisect import bisect_left
from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import chain

from irstep.errors import InputError
from irstep.formats.mlir import FORMAT
from irstep.formats.mlir.aliases import Aliases
from irstep.formats.mlir.logs.dumps import Dump
from irstep.formats.mlir.logs.inliner import INLINER, Inlining, find_inlinings, has_other_callees
from irstep.formats.mlir.logs.opening import first_dumps, made_up_module
from irstep.formats.mlir.logs.placing import Places
from irstep.formats.mlir.logs.sides import pair_sides
from irstep.formats.mlir.logs.splicing import NO_ALIASES, Assembly, Span, gist, name_of
from irstep.formats.mlir.reader import MODULE
from irstep.ir.dumps import DumpedPass, Excerpt, Series, TextFile

_BETWEEN = "changes between dumps"
_MODULE_LINE = re.compile(r'^"?(?:builtin\.)?module\b.*', re.M)
_INNER_MODULE = re.compile(r'\n[ \t]+"?(?:builtin\.)?module\b')


def assemble(dumps: list[Dump], name: str, first: TextFile | None) -> list[Series]:
    """A series for each module that the dumps name, the one with the most dumps first."""
    if not any(dump.text for dump in dumps):
        raise InputError(dumps[-1].file, dumps[-1].line, _cut_off(dumps[-1]))
    nested = _nested_dumps(dumps, first)
    runs: dict[str, list[Dump]] = {}
    module = next((dump.symbol for dump in dumps if dump.text and dump not in nested), "")
    awaited = ""
    for dump in dumps:
        if dump.text and dump not in nested:
            if dump.before or dump.name != awaited:  # a pass may rename its module
                module = dump.symbol
            elif dump.symbol != module:
                runs.setdefault(dump.symbol, runs[module])
            awaited = dump.name if dump.before else ""
        runs.setdefault(module, []).append(dump)
    distinct = {id(run): (symbol, run) for symbol, run in reversed(runs.items())}
    found = [
        _Run(run, nested, first if run[0] is dumps[0] else None).series(symbol[1:] if len(distinct) > 1 else name)
        for symbol, run in reversed(distinct.values())
    ]
    return sorted(found, key=lambda series: -len(series.passes))


def _cut_off(dump: Dump) -> str:
    return f"the dump {'before' if dump.before else 'after'} {dump.name} is cut off"


def _nested_dumps(dumps: list[Dump], first: TextFile | None) -> set[Dump]:
    """Those that hold less than the whole module. An inner module's dump lacks the whole one's last blank line."""
    modules = [dump for dump in dumps if dump.text and dump.operator == MODULE]
    openings = {_opening(dump) for dump in modules if dump.closes_file}

    def is_inner(dump: Dump) -> bool:
        is_unlike_the_whole = bool(openings) and dump is not dumps[-1] and _opening(dump) not in openings
        return is_unlike_the_whole or not _INNER_MODULE.search(dump.text)

    inner = [dump for dump in modules if not dump.closes_file and is_inner(dump)]
    known = chain((dump.text for dump in modules), [first.read()] if first and inner else [])
    if inner and not any(map(_INNER_MODULE.search, known)):
        inner = []
    return {*inner, *[dump for dump in dumps if dump.text and dump.operator != MODULE]}


def _opening(dump: Dump) -> str:
    line = _MODULE_LINE.search(dump.text)
    return line[0] if line else ""


class _Run:
    def __init__(self, dumps: list[Dump], nested: set[Dump], first: TextFile | None) -> None:
        self._dumps, self._nested, self._partners = dumps, nested, pair_sides(dumps)
        self._passes: list[DumpedPass] = []
        self._listed = 0
        self._groups: list[Dump] = []
        """The passes that run others inside themselves."""
        self._spliced: dict[str, Dump] = {}
        self._doubted: set[Hashable] = set()
        """The ops whose text may not be what the next pass finds."""
        self._module_known = True
        self._lost = False
        self._ahead = Assembly("")
        """The next whole module, where it tells how a nested pass ended."""
        self._numbers = {dump: number for number, dump in enumerate(dumps)}
        self._places = Places(dumps, nested, self._partners)
        ends_well = dumps[-1].text and not any(dump.diagnostic for dump in dumps)
        self._dumped_on_change = {dump.name for dump in self._partners} if ends_well else set()
        """Passes that have both sides somewhere. Where one has no `After` dump, it changed nothing."""
        self._inlinings = find_inlinings(dumps, nested, self._partners)
        self._whole_at = [number for number, dump in enumerate(dumps) if dump not in nested] + [len(dumps)]
        self._first = self._begin(first)
        self._shown = self._first, self._module, self._module.version
        """The last snapshot, and the module that it shows."""

    def series(self, name: str) -> Series:
        dumps = self._dumps
        for number, dump in enumerate(dumps):
            inlining = self._inlinings.get(dump)
            if inlining and dump is not inlining.inliner:
                self._follow_inliner(number, dump, inlining)
            else:
                self._follow(number, dump)
        last = dumps[-1]
        is_lone_ir = len(dumps) == 1 and not last.diagnostic and (last.before or not self._passes[0].before_known)
        passes = [] if is_lone_ir else self._passes
        cut_off = None if last.text else (last.file, last.line, _cut_off(last))
        return Series(name or "module", FORMAT.name, self._first, passes, cut_off)

    def _begin(self, first: TextFile | None) -> TextFile:
        opening = next(dump for dump in self._dumps if dump.text)
        if first is not None and not (opening.before and opening not in self._nested):
            self._module = Assembly(first.read())
            return first
        self._module_known = False
        if opening not in self._nested:
            self._module, self._module_known = Assembly(opening.text), opening.before
            return self._snapshot(opening, "input")
        stretch = self._stretch(0)
        self._module = made_up_module(stretch, self._next_whole(0))
        lacking_before = (dump for dump in first_dumps(stretch) if not dump.before)
        self._doubted = {self._key(span) for dump in lacking_before for span in self._module.named(dump)}
        self._spliced = {dump.symbol: dump for dump in reversed(stretch)}
        return self._snapshot(None, "input")

    def _follow(self, number: int, dump: Dump) -> None:
        if not dump.before:
            self._after(dump)
        elif dump.text:
            self._before(number, dump)
        else:
            self._record(dump, None)

    def _follow_inliner(self, number: int, dump: Dump, inlining: Inlining) -> None:
        """With dumps on one side only, a function's change may hold the inlining of its calls."""
        inliner, earlier = inlining.inliner, dump.text if dump.before else self._text_of(dump)
        is_open = bool(self._groups) and self._groups[-1] is inliner
        if not is_open and dump in inlining.inner and (inlining.is_certain or has_other_callees(earlier, dump.text)):
            self._groups.append(inliner)
        self._follow(number, dump)
        if self._passes[-1].after is not None and has_other_callees(earlier, self._text_of(dump)):
            names = (dump.name, INLINER) if dump.before else (INLINER, dump.name)
            self._passes[-1] = replace(self._passes[-1], name=" and ".join(names))
        if inliner.before and dump is inlining.inner[-1]:
            self._groups.pop()
            self._record(inliner, self._infer_result(number, inliner))

    def _before(self, number: int, dump: Dump) -> None:
        """Whatever differs from the module so far happened between two passes."""
        if self._lost or not self._holds(dump):
            known = self._is_known(dump)
            self._take(dump)
            after = self._snapshot(dump, f"before_{self._snapshot_name(dump)}")
            name, target = (self._groups[-1].name, self._target(dump)) if self._groups else (_BETWEEN, "")
            self._append(dump, DumpedPass(name, after, self._group_names(), known, False, target))
        elif dump not in self._nested:
            self._take(dump)
        self._lost = False
        self._trust(dump)
        if dump in self._partners:
            if (dump not in self._nested and not dump.target) or self._runs_others(number, dump):
                self._groups.append(dump)
        elif dump.name in self._dumped_on_change and dump is not self._dumps[-1]:
            self._record(dump, dump)
        elif dump.name and not (dump.name == INLINER and dump in self._inlinings):
            self._record(dump, self._infer_result(number, dump))

    def _after(self, dump: Dump) -> None:
        before = self._partners.get(dump)
        known = before is not None or self._is_known(dump) or self._shows_change(dump)
        if self._groups and self._groups[-1] in (before, dump):
            self._groups.pop()
        if not dump.text or (dump.failed and known and self._holds(dump)):  # a failed pass has no result
            self._record(dump, None)
            return
        known = self._take(dump) and known and not (dump.failed and len(self._dumps) == 1)
        self._record(dump, dump, known)

    def _runs_others(self, number: int, dump: Dump) -> bool:
        """Whether all up to a nested pass's `After` dump comes from inside it, and none from another thread."""
        end = self._numbers[self._partners[dump]]
        between = self._dumps[number + 1 : end]
        if not between or any(not number < self._numbers[self._partners.get(each, each)] < end for each in between):
            return False
        if dump not in self._nested:  # `module-scope` allows no threads
            return True
        span, inner = self._place(dump), self._place(between[0]) if between[0] in self._nested else None
        return span is not None and inner in (span, *self._module.contents(span))

    def _text_of(self, dump: Dump) -> str:
        """What the module now has for the dumped op."""
        if dump not in self._nested:
            return self._module.reader()()
        span = self._place(dump)
        return self._module.get(span) if span else ""

    def _target(self, dump: Dump) -> str:
        return dump.target or (dump.symbol if dump in self._nested else "")

    def _record(self, dump: Dump, result: Dump | None, known: bool = True) -> None:
        """`result` is the dump that the module has just taken."""
        after = self._snapshot(result, self._snapshot_name(dump)) if result else None
        self._listed += not self._groups
        groups, target = self._group_names(), self._target(dump)
        dumped = DumpedPass(dump.name, after, groups, known, not groups, target, dump.diagnostic)
        self._append(dump, dumped)
        self._lost = result is None

    def _snapshot_name(self, dump: Dump) -> str:
        name = f"{self._listed + 1}_{dump.name}"
        return f"{name}_{len(self._passes)}" if self._groups else name

    def _append(self, dump: Dump, dumped: DumpedPass) -> None:
        if dumped.after is not None:
            excerpt, self._shown = self._excerpt(dump), (dumped.after, self._module, self._module.version)
            dumped = replace(dumped, excerpt=excerpt)
        self._passes.append(dumped)

    def _excerpt(self, dump: Dump) -> Excerpt | None:
        earlier, module, version = self._shown
        if dump in self._nested and module is self._module:
            spans = [span for span in module.find(dump) if span.operator == dump.operator]
            span = self._place(dump)
            if span is not None and span in spans and (texts := module.only_change(span, version)):
                return Excerpt(earlier, dump.operator, dump.symbol, spans.index(span), *texts)
        return None

    def _group_names(self) -> tuple[str, ...]:
        return tuple(dump.name for dump in self._groups)

    def _is_known(self, dump: Dump) -> bool:
        if dump not in self._nested:
            return self._module_known
        span = self._place(dump)
        return span is None or self._key(span) not in self._doubted

    def _trust(self, dump: Dump) -> None:
        span = self._place(dump) if self._doubted and dump in self._nested else None
        if span is not None:
            self._doubted.difference_update(map(self._key, (span, *self._module.contents(span))))

    def _key(self, span: Span) -> Hashable:
        """A name outlives the spans, which are made anew when the module gains an op."""
        return name_of(span) if len(self._module.named(span)) == 1 else span

    def _take(self, dump: Dump) -> bool:
        """Bring the module up to the dump. False if the module lacked the dumped op."""
        if dump not in self._nested:
            if dump.text is not self._module.base or self._spliced:
                self._module = Assembly(dump.text)
            self._spliced, self._doubted, self._module_known = {}, set(), True
            return True
        span = self._place(dump)
        self._trust(dump)
        if span:
            self._module.put(span, dump.op_text)
        else:
            self._module = self._module.add([dump.op_text])
        self._spliced[dump.symbol] = dump
        return span is not None

    def _place(self, dump: Dump) -> Span | None:
        return self._places.of(dump, self._module)

    def _holds(self, dump: Dump) -> bool:
        """Whether the module already is as the dump shows it."""
        module = self._module
        if dump in self._nested:
            span = self._place(dump)
            return span is not None and _same(module.get(span), module.aliases, dump.op_text, NO_ALIASES)
        if not self._spliced and dump.text == module.base:
            return True
        ours, theirs = Assembly(module.reader()()), Assembly(dump.text)
        return bool(ours.root and theirs.root) and _same(
            _root_text(ours), ours.aliases, _root_text(theirs), theirs.aliases
        )

    def _shows_change(self, dump: Dump) -> bool:
        """For a module known only from its functions: whether they are all there, and one of them changes."""
        if dump in self._nested or not self._spliced or not dump.text:
            return False
        ours, theirs = self._module, Assembly(dump.text)
        if any(span.symbol not in self._spliced for span in theirs.spans if span.depth == 1):
            return False
        return any(_differs(known, theirs) for known in self._spliced.values() if ours.find(known))

    def _infer_result(self, number: int, dump: Dump) -> Dump | None:
        """Bring the module to the end of a pass with no `After` dump, if later `Before` dumps show that."""
        whole = self._next_whole(number + 1)
        if dump in self._nested:
            later = self._next_showing(number, dump) or whole
            if later is not None and later.before and (later not in self._nested or name_of(later) != name_of(dump)):
                return self._take_from(dump, later)
            if later is not None and later.before and (span := self._place(dump)):
                self._module.put(span, later.op_text)
                self._spliced[dump.symbol] = later
                return later
        elif stretch := self._stretch(number + 1):
            return self._take_functions(stretch, whole)
        else:
            later = whole
        if later is None or not later.before:
            if dump in self._nested and (span := self._place(dump)):
                self._doubted.add(self._key(span))
            self._module_known = False
            return None
        self._take(later)
        return later

    def _next_showing(self, number: int, dump: Dump) -> Dump | None:
        """The next nested dump that shows the op as this pass left it: its own, or that of a module around it."""
        following, span = self._dumps[number + 1 : number + 2], self._place(dump)
        if span is not None and following and following[0] in self._nested:
            if span.parent and span.parent.depth and name_of(span.parent) == name_of(following[0]):
                return following[0] if self._place(following[0]) is span.parent else None
            inside = [inner for inner in self._module.contents(span) if name_of(inner) == name_of(following[0])]
            if inside:
                self._places.settle(following[0], inside[0])
                return following[0]
        return self._places.next_on_same_op(dump, self._module)

    def _take_from(self, dump: Dump, other: Dump) -> Dump | None:
        """Take the dumped op's text from the dump of something around it, or a part of it from one inside."""
        span, around = self._place(dump), self._place(other) if other in self._nested else None
        if span is None:
            return None
        if around is not None and around is not span.parent:
            return other if not self._holds(other) and self._take(other) else None
        source = self._ahead = self._ahead if self._ahead.base is other.text else Assembly(other.text)
        ours, theirs = self._module.find(dump), source.find(dump)
        ours = [each for each in ours if each.parent is around] if around else ours
        if len(ours) != len(theirs):
            return None
        text = source.get(theirs[ours.index(span)])
        if not _same(self._module.get(span), self._module.aliases, text, source.aliases):
            self._module.put(span, source.aliases.expand(text))
        self._spliced[dump.symbol] = dump
        return dump

    def _take_functions(self, stretch: list[Dump], whole: Dump | None) -> Dump | None:
        """Nested dumps follow a module's pass. They show only functions, so no change there proves nothing."""
        firsts = {dump.symbol: dump for dump in reversed(stretch)}
        changed = [dump for dump in firsts.values() if dump.before and not self._holds(dump)]
        for dump in reversed(changed):
            self._take(dump)
        remaining = Assembly(whole.text) if whole else self._module
        children = [span for span in self._module.spans if span.depth == 1 and span.symbol not in firsts]
        gone = [span for span in children if not remaining.find(span)]
        for span in reversed(gone):
            self._module.put(span, "")
        return stretch[0] if changed or gone else None

    def _stretch(self, number: int) -> list[Dump]:
        """The nested dumps from this one up to the next whole module."""
        return self._dumps[number : self._stretch_end(number)]

    def _next_whole(self, number: int) -> Dump | None:
        end = self._stretch_end(number)
        return self._dumps[end] if end < len(self._dumps) and self._dumps[end].text else None

    def _stretch_end(self, number: int) -> int:
        return self._whole_at[bisect_left(self._whole_at, number)]

    def _snapshot(self, dump: Dump | None, name: str) -> TextFile:
        if dump is not None and dump not in self._nested:
            return TextFile(dump.snapshot or name, dump.file, lambda: dump.text, dump.line)
        shown = dump or self._dumps[0]
        return TextFile((dump and dump.snapshot) or name, shown.file, _checked(self._module.reader(), shown))


def _checked(read: Callable[[], str], dump: Dump) -> Callable[[], str]:
    """A fault in a function's dump is reported at its line in the log."""

    def read_checked() -> str:
        if dump.text and dump.fault is not None:
            raise dump.fault
        return read()

    return read_checked


def _same(first: str, first_aliases: Aliases, second: str, second_aliases: Aliases) -> bool:
    return first.split() == second.split() or gist(first, first_aliases) == gist(second, second_aliases)


def _differs(dump: Dump, module: Assembly) -> bool:
    spans = module.find(dump)
    return not any(_same(dump.op_text, NO_ALIASES, module.get(span), module.aliases) for span in spans)


def _root_text(module: Assembly) -> str:
    return module.get(module.root) if module.root else module.base
