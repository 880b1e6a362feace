"""Keeps the whole module as the dumps so far show it, and knows which parts of it are unknown."""

from bisect import bisect_left
from collections.abc import Callable, Hashable
from itertools import takewhile

from irstep.formats.mlir.logs.dumps import Dump
from irstep.formats.mlir.logs.placing import AnchorFinder, same_named_runs
from irstep.formats.mlir.logs.splicing import NO_ALIASES, Anchor, ModuleText, anchor_key, indented, normalized
from irstep.formats.mlir.text.aliases import Aliases
from irstep.formats.mlir.text.lexing import without_locations
from irstep.ir.dumps import TextFile


class ModuleTracker:
    """Keeps the text of the whole module up to date from dump to dump."""

    def __init__(
        self, dumps: list[Dump], nested: set[Dump], partners: dict[Dump, Dump], first: TextFile | None
    ) -> None:
        self._dumps, self._nested = dumps, nested
        self._spliced: dict[str, Dump] = {}
        self._unknown: set[Hashable] = set()
        """The ops whose text may not be what the next pass finds."""
        self._module_known = True
        self._ahead = ModuleText("")
        """The next whole module, where it tells how a nested pass ended."""
        self._anchors = AnchorFinder(dumps, nested, partners)
        self._whole_at = [number for number, dump in enumerate(dumps) if dump not in nested] + [len(dumps)]
        self.module = ModuleText("")
        self.starts_from_parts = False
        """Whether the first module was put together from dumps of its functions."""
        self.first = self._begin(first)

    def anchor(self, dump: Dump) -> Anchor | None:
        return self._anchors.of(dump, self.module)

    def text_of(self, dump: Dump) -> str:
        """The module's current text of the dumped op."""
        if dump not in self._nested:
            return self.module.reader()()
        anchor = self.anchor(dump)
        return self.module.get(anchor) if anchor else ""

    def is_known(self, dump: Dump) -> bool:
        if dump not in self._nested:
            return self._module_known
        anchor = self.anchor(dump)
        return anchor is None or not self._unknown or self._key(anchor) not in self._unknown

    def holds(self, dump: Dump) -> bool:
        """Whether the module already is as the dump shows it."""
        module = self.module
        if dump in self._nested:
            anchor, text = self.anchor(dump), dump.op_text
            return anchor is not None and (
                module.last_dumped(anchor) == text or _same(module.get(anchor), module.aliases, text, NO_ALIASES)
            )
        if not self._spliced and dump.text == module.base:
            return True
        ours, theirs = ModuleText(module.reader()()), ModuleText(dump.text)
        return bool(ours.root and theirs.root) and (
            ours.base.split() == theirs.base.split() or _normalized_whole(ours) == _normalized_whole(theirs)
        )

    def shows_change(self, dump: Dump) -> bool:
        """For a module known only from its functions: whether they are all there, and one of them changes."""
        if dump in self._nested or not self._spliced or not dump.text:
            return False
        ours, theirs = self.module, ModuleText(dump.text)
        if any(anchor.symbol not in self._spliced for anchor in theirs.anchors if anchor.depth == 1):
            return False
        return any(_differs(known, theirs) for known in self._spliced.values() if ours.find(known))

    def mark_known(self, dump: Dump) -> None:
        anchor = self.anchor(dump) if self._unknown and dump in self._nested else None
        if anchor is not None:
            self._unknown.difference_update(map(self._key, (anchor, *self.module.contents(anchor))))

    def take(self, dump: Dump) -> bool:
        """Bring the module up to the dump. False if the module lacked the dumped op."""
        if dump not in self._nested:
            if dump.text is not self.module.base or self._spliced:
                self.module = ModuleText(dump.text)
            self._spliced, self._unknown, self._module_known = {}, set(), True
            return True
        anchor = self.anchor(dump)
        self.mark_known(dump)
        if anchor:
            # Writing out the aliases costs two comparisons, and is only of use to a later pass that changes the op.
            self.module.put(anchor, dump.op_text, keep_aliases=self._anchors.is_never_changed(dump))
        else:
            self.module = self.module.add([dump.op_text])
        self._spliced[dump.symbol] = dump
        return anchor is not None

    def infer_result(self, number: int, dump: Dump) -> Dump | None:
        """Bring the module to the end of a pass with no `After` dump, if later `Before` dumps show that."""
        whole = self._next_whole(number + 1)
        if dump in self._nested:
            later = self._next_showing(number, dump) or whole
            if (
                later is not None
                and later.before
                and (later not in self._nested or anchor_key(later) != anchor_key(dump))
            ):
                return self._take_from(dump, later)
            if later is not None and later.before and (anchor := self.anchor(dump)):
                self.module.put(anchor, later.op_text)
                self._spliced[dump.symbol] = later
                return later
        elif nested_run := self._nested_run(number + 1):
            return self._take_functions(nested_run, whole)
        else:
            later = whole
        if later is None or not later.before:
            if dump in self._nested and (anchor := self.anchor(dump)):
                self._unknown.add(self._key(anchor))
            self._module_known = False
            return None
        self.take(later)
        return later

    def snapshot(self, dump: Dump | None, name: str) -> TextFile:
        if dump is not None and dump not in self._nested:
            return TextFile(dump.snapshot or name, dump.file, lambda: dump.text, dump.line)
        shown = dump or self._dumps[0]
        return TextFile((dump and dump.snapshot) or name, shown.file, _checked(self.module.reader(), shown))

    def _begin(self, first: TextFile | None) -> TextFile:
        opening = next(dump for dump in self._dumps if dump.text)
        if first is not None and not (opening.before and opening not in self._nested):
            self.module = ModuleText(first.read())
            return first
        self._module_known = False
        if opening not in self._nested:
            self.module, self._module_known = ModuleText(opening.text), opening.before
            return self.snapshot(opening, "input")
        nested_run, self.starts_from_parts = self._nested_run(0), True
        self.module = module_from_parts(nested_run, self._next_whole(0))
        lacking_before = (dump for dump in first_dumps(nested_run) if not dump.before)
        self._unknown = {self._key(anchor) for dump in lacking_before for anchor in self.module.named(dump)}
        self._spliced = {dump.symbol: dump for dump in reversed(nested_run)}
        return self.snapshot(None, "input")

    def _key(self, anchor: Anchor) -> Hashable:
        """The op's name if that is unique, since the anchors are made anew when the module gains an op."""
        return anchor_key(anchor) if len(self.module.named(anchor)) == 1 else anchor

    def _next_showing(self, number: int, dump: Dump) -> Dump | None:
        """The next nested dump that shows the op as this pass left it: its own, or that of a module around it."""
        following, anchor = self._dumps[number + 1 : number + 2], self.anchor(dump)
        if anchor is not None and following and following[0] in self._nested:
            if anchor.parent and anchor.parent.depth and anchor_key(anchor.parent) == anchor_key(following[0]):
                return following[0] if self.anchor(following[0]) is anchor.parent else None
            inside = [inner for inner in self.module.contents(anchor) if anchor_key(inner) == anchor_key(following[0])]
            if inside:
                self._anchors.assign(following[0], inside[0], self.module)
                return following[0]
        return self._anchors.next_on_same_op(dump, self.module)

    def _take_from(self, dump: Dump, other: Dump) -> Dump | None:
        """Take the dumped op's text from the dump of something around it, or a part of it from one inside."""
        anchor, around = self.anchor(dump), self.anchor(other) if other in self._nested else None
        if anchor is None:
            return None
        if around is not None and around is not anchor.parent:
            return other if not self.holds(other) and self.take(other) else None
        source = self._ahead = self._ahead if self._ahead.base is other.text else ModuleText(other.text)
        ours, theirs = self.module.find(dump), source.find(dump)
        ours = [each for each in ours if each.parent is around] if around else ours
        if len(ours) != len(theirs):
            return None
        text = source.get(theirs[ours.index(anchor)])
        if not _same(self.module.get(anchor), self.module.aliases, text, source.aliases):
            self.module.put(anchor, source.aliases.expand(text))
        self._spliced[dump.symbol] = dump
        return dump

    def _take_functions(self, nested_run: list[Dump], whole: Dump | None) -> Dump | None:
        """Take a module pass's result from the nested dumps after it. None if they show no change."""
        firsts = {dump.symbol: dump for dump in reversed(nested_run)}
        changed = [dump for dump in firsts.values() if dump.before and not self.holds(dump)]
        for dump in reversed(changed):
            self.take(dump)
        remaining = ModuleText(whole.text) if whole else self.module
        children = [anchor for anchor in self.module.anchors if anchor.depth == 1 and anchor.symbol not in firsts]
        gone = [anchor for anchor in children if not remaining.find(anchor)]
        for anchor in reversed(gone):
            self.module.put(anchor, "")
        return nested_run[0] if changed or gone else None

    def _nested_run(self, number: int) -> list[Dump]:
        """The nested dumps from this one up to the next whole module."""
        return self._dumps[number : self._nested_run_end(number)]

    def _next_whole(self, number: int) -> Dump | None:
        end = self._nested_run_end(number)
        return self._dumps[end] if end < len(self._dumps) and self._dumps[end].text else None

    def _nested_run_end(self, number: int) -> int:
        return self._whole_at[bisect_left(self._whole_at, number)]


def _checked(read: Callable[[], str], dump: Dump) -> Callable[[], str]:
    """A reader that first raises any error in the function's dump, so that it is reported at its line in the log."""

    def read_checked() -> str:
        if dump.text and dump.fault is not None:
            raise dump.fault
        return read()

    return read_checked


def _same(first: str, first_aliases: Aliases, second: str, second_aliases: Aliases) -> bool:
    return first.split() == second.split() or normalized(first, first_aliases) == normalized(second, second_aliases)


def _differs(dump: Dump, module: ModuleText) -> bool:
    anchors = module.find(dump)
    return not any(_same(dump.op_text, NO_ALIASES, module.get(anchor), module.aliases) for anchor in anchors)


def _normalized_whole(module: ModuleText) -> str:
    text = normalized(module.get(module.root) if module.root else module.base, module.aliases)
    return module.aliases.resources.with_digests(text)


def first_dumps(nested_run: list[Dump]) -> list[Dump]:
    """The first of each op, in order."""
    firsts = {anchor_key(dump): dump for dump in reversed(nested_run)}
    return [firsts[name] for name in dict.fromkeys(map(anchor_key, nested_run))]


def module_from_parts(nested_run: list[Dump], next_whole: Dump | None) -> ModuleText:
    """The module that a log starts from, if its first dumps show only parts: each dumped op as it was first seen.

    Where the log shows that several ops have one name, each gets an inner module of its own.
    """
    numbers = {dump: number for number, dump in enumerate(nested_run)}
    ops = {dump: ModuleText(dump.op_text) for dump in first_dumps(nested_run)}
    inner: set[tuple[str, bool]] = set()
    for dump, op in ops.items():
        if op.base.count("@") > 1:
            inner.update(anchor_key(anchor) for anchor in op.anchors if anchor.depth and anchor.symbol)
            _rewind(op, nested_run, numbers[dump])
    texts = {dump: [op.reader()()] for dump, op in ops.items() if anchor_key(dump) not in inner}
    whole = ModuleText(next_whole.text if next_whole else "")
    for rounds in same_named_runs(nested_run, set(nested_run)):
        if rounds[0] not in texts or len(whole.named(rounds[0])) == 1:
            continue
        if len(whole.named(rounds[0])) == len(rounds) or _starts_with_other_text(rounds, nested_run, numbers):
            texts[rounds[0]] = [f"module {{\n{indented(dump.op_text, '  ')}}}\n" for dump in rounds]
        if len(whole.named(rounds[0])) != len(rounds):
            for dump in rounds[1:]:
                dump.is_guessed = True
    return _empty_like(whole).add([text for each in texts.values() for text in each])


def _starts_with_other_text(rounds: list[Dump], nested_run: list[Dump], numbers: dict[Dump, int]) -> bool:
    """Whether a round begins with another text than the last one ended with, so that it must be another op's."""
    for dump in rounds[1:]:
        earlier = (nested_run[at] for at in reversed(range(numbers[dump])))
        last = next(other for other in earlier if anchor_key(other) == anchor_key(dump))
        if dump.before and not last.before and not _same(last.op_text, NO_ALIASES, dump.op_text, NO_ALIASES):
            return True
    return False


def _rewind(op: ModuleText, nested_run: list[Dump], number: int) -> None:
    """Put back into an inner module the earlier states of its functions, from the dumps just before its first."""
    names = {anchor_key(anchor) for anchor in op.anchors if anchor.depth}
    earlier = (nested_run[at] for at in reversed(range(number)))
    for dump in takewhile(lambda dump: anchor_key(dump) in names, earlier):
        if len(anchors := [anchor for anchor in op.named(dump) if anchor.depth]) == 1:
            op.put(anchors[0], dump.op_text)


def _empty_like(module: ModuleText) -> ModuleText:
    """The module without its ops, but with its resources."""
    if module.root is None:
        return ModuleText("module {\n}\n")
    lines = module.get(module.root).rstrip("\n").split("\n")
    _, opener, resources = module.base[module.root.first.stop :].partition("\n{-#")
    shell = indented(module.aliases.expand(without_locations(f"{lines[0]}\n{lines[-1]}")), "")
    return ModuleText(shell + opener + resources)
