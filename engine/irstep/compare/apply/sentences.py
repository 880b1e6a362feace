"""Names and explains an observed step.

A sentence describes the whole step: what was erased and what was made, effects first. Half of a change reads as a bug.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TypeAlias

from irstep.compare.apply.op_phrases import count_operators, is_or_are, name_ops, name_value, operator_of, verb_for
from irstep.compare.delta import Update
from irstep.ir import Kind, Operation, Value
from irstep.textutil import counted
from irstep.trace.events import BECOME
from irstep.trace.templates import name_nodes

_MANY_OPERATORS = 3

Explanation: TypeAlias = tuple[str, str]
"""The name of a step's kind, and a sentence."""


@dataclass
class StepEffects:
    """What one step did, in nodes of the module that it changed."""

    created: list[Operation] = field(default_factory=list)
    erased: list[Operation] = field(default_factory=list)
    updated: dict[Operation, Update] = field(default_factory=dict)
    phrases: dict[Operation, str] = field(default_factory=dict)
    """How the first few updated ops changed."""
    moved_from: dict[Operation, Operation | None] = field(default_factory=dict)
    """The former parent of each op that moved to another block."""
    swaps: dict[tuple[Value, Value], list[Operation]] = field(default_factory=dict)
    """An old value and a new one, with the surviving ops that turned from the first to the second."""
    combined: dict[Operation, list[Operation]] = field(default_factory=dict)
    """Surviving ops, with the erased ops whose work they took over."""
    former_types: list[str | None] = field(default_factory=list)
    """The types that the values of the updated ops had."""


def describe_counts(effects: StepEffects) -> str:
    """A sentence with counts of ops, for a step that is too large to explain."""
    changed = list(dict.fromkeys([*effects.updated, *(user for users in effects.swaps.values() for user in users)]))
    sides = {"removed": effects.erased, "added": effects.created, "changed": changed}
    as_counted = {verb: ops[0].module.format.counted_among(ops) for verb, ops in sides.items() if ops}
    noun, sides = ("op", as_counted) if any(as_counted.values()) else ("node", sides)
    parts = [f"{counted(len(ops), noun)} {verb} ({count_operators(ops)})" for verb, ops in sides.items() if ops]
    counts, families = "; ".join(parts) + ".", _type_conversion(effects)
    return f"{families[0].capitalize()} become {families[1]}: {counts}" if families else counts


def _type_conversion(effects: StepEffects) -> tuple[str, str] | None:
    """Two families of types, if the step has many kinds of op, and most of them go from the first to the second."""
    ops = [*_worth_naming(effects.created), *effects.updated]
    if len({op.name for op in ops}) < _MANY_OPERATORS:
        return None
    family = cache(ops[0].module.format.labels.type_family)
    erased_types = (value.type for op in effects.erased for value in op.defined_values)
    before = Counter(filter(None, (family(type or "") for type in (*effects.former_types, *erased_types))))
    if not before:
        return None
    old = max(before, key=before.__getitem__)
    families = [{family(value.type or "") for value in (*op.operands, *op.defined_values)} - {""} for op in ops]
    families = [own for own in families if not own > {old}]  # casts between the two families have no say
    after = Counter(new for own in families if old not in own for new in own)
    new = max(after, key=after.__getitem__, default="")
    # Nor has an op on scalars, but a few ops among many of those do not name the step.
    is_most = 2 * after[new] > sum(map(bool, families)) and _MANY_OPERATORS * after[new] >= len(families)
    return (old, new) if is_most and after[new] >= _MANY_OPERATORS else None


def explain(effects: StepEffects) -> Explanation:
    """The kind of a step, and the sentence that describes it."""
    if families := _type_conversion(effects):
        return BECOME.join(families), describe_counts(effects)
    step = _Explainer(effects)
    rule, sentence = (
        step.outlining() or step.inlining() or step.combining() or step.update() or step.swaps() or step.exchange()
    )
    return rule, f"{sentence}."


def subject_of(effects: StepEffects, rule: str) -> Operation | None:
    """The op that a step of this kind is mainly about: an outer one, and a constant or terminator only if need be.

    Among many operators, it has the most frequent one.
    """
    erased, created, updated = _worth_naming(effects.erased), _worth_naming(effects.created), list(effects.updated)
    rewired = [user for users in effects.swaps.values() for user in users]
    if rule.startswith(("change", "move", "reorder", "wrap")):
        ops = updated
    else:
        ops = created if rule in ("add", "insert", "outline") else erased or created or updated or rewired
    counts, among = Counter(op.name for op in ops), {op for op in ops if op.regions and not op.meaning.function}

    def rank(op: Operation) -> tuple[bool, bool, bool, bool, int]:
        frequency = counts[op.name] if len(counts) >= _MANY_OPERATORS else 0
        is_inner = bool(among) and not among.isdisjoint(op.ancestors())
        return op.meaning.terminator, op.meaning.constant, op.meaning.function, is_inner, -frequency

    return min(ops, key=rank, default=None)


class _Explainer:
    """Each public method explains one kind of step, and returns None if the step is not of that kind."""

    def __init__(self, effects: StepEffects) -> None:
        self._effects = effects
        self._erased, self._created = _worth_naming(effects.erased[::-1]), _worth_naming(effects.created)
        if not all(any(op.meaning.terminator for op in ops) for ops in (self._erased, self._created)):
            self._erased, self._created = (
                [op for op in ops if op.successors or not op.meaning.terminator] or ops
                for ops in (self._erased, self._created)
            )
        self._emptied = {outer for op in set(effects.moved_from.values()) if op for outer in (op, *op.ancestors())}
        """The ops that the moved ops were in, at any depth."""
        self._not_unused = {outer for op in filter(_has_effects, effects.erased) for outer in (op, *op.ancestors())}
        self._not_unused |= self._emptied

    def outlining(self) -> Explanation | None:
        """Ops move into new functions, as in a fusion."""
        moved_from = self._effects.moved_from
        functions = {op for op in self._created if op.meaning.function}
        callers = {op: None for op in self._created if any(link.owner in functions for link in op.links)}
        moved = [op for op in moved_from if op.function in functions and op.parent not in moved_from]
        if not (callers and moved):
            return None
        ops, named = moved + self._erased, name_ops(list(callers))
        target = f"the new {named}" if len(callers) == 1 else f"new ops: {named}"
        told = {*callers, *(link.owner for op in callers for link in op.links), *(op.function for op in moved)}
        others = [op for op in self._created if op not in told]
        return "outline", f"{name_ops(ops)} {verb_for(ops, 'go', 'goes')} into {target}{self._also([], others)}"

    def inlining(self) -> Explanation | None:
        """A call goes, and the ops of its callee move to where it was."""
        moved_from, updated = self._effects.moved_from, self._effects.updated
        bodiless = [op for op in updated if op.meaning.function and not op.blocks and Update.BLOCKS in updated[op]]
        calls = [op for op in self._erased if any(link.owner in bodiless for link in op.links)]
        if calls and (self._created or moved_from):
            return (
                "inline",
                f"{name_ops(calls)} {is_or_are(calls)} inlined, which takes the body out of {name_ops(bodiless)}",
            )
        emptied = {parent for parent in moved_from.values() if parent and not parent.alive}
        calls = [op for op in self._erased if any(link.owner in emptied for link in op.links)]
        callers = {op.function for op in calls}
        if not any(op.function in callers for op, parent in moved_from.items() if parent in emptied):
            return None
        others = _without(self._erased, [*emptied, *calls])
        return "inline", f"{name_ops(calls)} {is_or_are(calls)} inlined{self._also(others, self._created)}"

    def combining(self) -> Explanation | None:
        """Several ops become one, which is new or is one of them, and apart from that only constants change."""
        effects = self._effects
        olds, news = ([op for op in ops if op.operands] for ops in (self._erased, self._created))
        if len(effects.combined) == 1:
            ((survivor, absorbed),) = effects.combined.items()
            olds = [op for op in olds if not (op.meaning.terminator and op.parent is survivor)]
            if set(olds) != set(absorbed) or any(survivor not in op.ancestors() for op in news):
                return None
            is_first = any(value.op is survivor for op in absorbed for value in op.operands)
            return "combine", f"{name_ops([survivor, *absorbed] if is_first else [*absorbed, survivor])} become one op"
        if len(news) == 1 < len(olds) and not effects.updated:
            used = {value.op for op in olds for value in op.operands}
            roots = [op for op in olds if op not in used]
            if len(roots) == 1 and {(old.op, new.op) for old, new in effects.swaps} == {(roots[0], news[0])}:
                return "combine", f"{name_ops(olds)} become one op, {name_ops(news)}"
        return None

    def update(self) -> Explanation | None:
        """Ops change in place. Where an op is replaced as well, that is described first."""
        effects, ops = self._effects, list(self._effects.updated)
        if not ops:
            return None
        also = self._also(self._erased, self._created)
        if all(update is Update.REORDERED for update in effects.updated.values()):
            return (
                "reorder",
                f"{name_ops(ops)} {verb_for(ops, 'move')} within {verb_for(ops, 'their', 'its')} block{also}",
            )
        if sentence := self._moves_with_parent() or self._unwrapping() or self._results_taken_over():
            return "replace", sentence
        if sentence := self._wrapping():
            return "wrap", sentence
        op = min(effects.phrases, key=lambda op: (op.meaning.terminator, op.meaning.constant, not op.regions))
        phrase, subject = effects.phrases[op], "The module" if op.block is None else name_ops([op])
        rule = "change_type" if phrase.startswith("changes type") else "change"
        rule = "move" if op in effects.moved_from else "change_attributes" if "attribute" in phrase else rule
        more = self._more_changes(1)
        routes = {(parent, moved.block) for moved, parent in effects.moved_from.items()}
        if rule == "move" and len(routes) == 1 < len(effects.moved_from):
            subject, phrase = name_ops(list(effects.moved_from)), phrase.replace("moves", "move", 1)
            more = self._more_changes(len(effects.moved_from))
        if any(old.op and not old.op.alive for old, _ in effects.swaps):
            rule, sentence = self.swaps() or self.exchange()
            return rule, f"{sentence}; {subject} {phrase}{more}"
        if (swaps := [swap for swap, users in effects.swaps.items() if op in users]) and op not in effects.moved_from:
            olds, news = (name_nodes(list(dict.fromkeys(values))) for values in zip(*swaps, strict=True))
            uses = f"now uses {news} in place of {olds}"
            phrase = uses if effects.updated[op] is Update.INPUTS else f"{uses}, and {phrase}"
        return rule, f"{subject} {phrase}{more}{also}"

    def swaps(self) -> Explanation | None:
        """Users turn to other values, and it is not simply that new ops replace old ones."""
        swaps, erased = self._effects.swaps, self._erased
        if not swaps or (erased and self._created):
            return None
        gone = [(old, new) for old, new in swaps if isinstance(old.owner, Operation) and not old.owner.alive]
        if not gone:
            return self._rewiring()
        place: dict[Operation | None, int] = {op: index for index, op in enumerate(erased)}
        values = list({new: None for _, new in sorted(gone, key=lambda swap: place.get(swap[0].op, 0))})
        if all(_are_equal(old, new) for old, new in gone):
            merged = list({old.op: None for old, _ in gone if old.op})
            target = f"the equal {name_value(values[0])}" if len({new.op for new in values}) == 1 else "equal ops"
            if len(merged) == 1 and merged[0].label == values[0].label:
                target = "an equal op, which takes its name"
            also = self._also(_without(erased, merged), [])
            return "merge_duplicates", f"{name_ops(merged)} {is_or_are(merged)} merged into {target}{also}"
        rule = "bypass" if len(gone) == 1 and _is_operand(values[0], of=gone[0][0]) else "replace"
        target = name_value(values[0]) if len(values) == 1 else name_nodes(values)
        return rule, f"{name_ops(erased)} {verb_for(erased, 'simplify', 'simplifies')} to {target}"

    def exchange(self) -> Explanation:
        """What went and what came, for a step of any kind."""
        rule = "add" if not self._erased else "remove" if not self._created else "replace"
        return rule, self._erased_and_created(self._erased, self._created)

    def _moves_with_parent(self) -> str:
        """The sentence for a step that replaces an op with regions and keeps the ops inside; else empty."""
        effects = self._effects
        parents = [op for op in self._erased if op in self._emptied]
        if not (parents and self._created):
            return ""
        moved = [op for op, parent in effects.moved_from.items() if parent and not parent.alive]
        created = [op for op in self._created if op.regions] or self._created
        also = self._also(_without(self._erased, parents), _without(self._created, created))
        kept = (
            f"{counted(len(moved), 'op')} from inside {'it' if len(parents) == 1 else 'them'} {is_or_are(moved)} kept"
        )
        return f"{self._erased_and_created(parents, created)}; {kept}{self._more_changes(len(moved))}{also}"

    def _unwrapping(self) -> str:
        """An op with regions goes, and its body takes its place. Empty if the step is not of that kind."""
        moved_from = self._effects.moved_from
        parents = [op for op in self._erased if op in moved_from.values() and not op.meaning.function]
        moved = [op for op, parent in moved_from.items() if parent in parents]
        if len(parents) != 1 or any(op.block is not parents[0].block for op in moved):
            return ""
        also = self._also(_without(self._erased, parents), [])
        return f"{name_ops(parents)} is replaced by its body, {name_ops(moved)}{self._more_changes(len(moved))}{also}"

    def _wrapping(self) -> str:
        """New ops with regions are put around ops that stay. Empty if the step is not of that kind."""
        created, moved_from = set(self._effects.created), self._effects.moved_from
        if not moved_from or self._erased or not all(op.parent in created for op in moved_from):
            return ""
        around = {outer: None for op in moved_from for outer in reversed(list(op.ancestors())) if outer in created}
        if any(outer.meaning.function for outer in around):
            return ""
        wrappers, moved = list(around), list(moved_from)
        new = f"the new {name_ops(wrappers)}"
        if len(wrappers) > 1 and len({op.name for op in wrappers}) == 1:
            new = f"{len(wrappers):,} new {operator_of(wrappers[0])} ops"
        also = self._also([], _without(self._created, wrappers))
        return f"{name_ops(moved)} {is_or_are(moved)} put inside {new}{self._more_changes(len(moved))}{also}"

    def _results_taken_over(self) -> str:
        """An op stays, and new ops compute results that it had. Empty if the step is not of that kind."""
        effects = self._effects
        lost = [(old.op, new.op) for old, new in effects.swaps if old.op and old.op.alive and old not in old.op.results]
        owners, heirs = {op for op, _ in lost}, [op for op in self._created if op in {heir for _, heir in lost}]
        if len(owners) != 1 or not heirs or not all(heir in heirs for _, heir in lost):
            return ""
        results = f"{counted(len(lost), 'result')} of {name_ops(list(owners))}"
        also = self._also(self._erased, _without(self._created, heirs))
        return f"The new {name_ops(heirs)} {verb_for(heirs, 'replace')} {results}, which stays{also}"

    def _more_changes(self, told: int) -> str:
        """The clause for the ops that change in place, beyond the number that a sentence has named."""
        others = len(self._effects.updated) - told
        return f", and {counted(others, 'more op')} {'changes' if others == 1 else 'change'}" * (others > 0)

    def _rewiring(self) -> Explanation:
        """The explanation of a step that moves uses to other values, and erases none of the old values."""
        swaps, is_new = self._effects.swaps, set(self._effects.created).__contains__
        if all(set(users) == set(swaps.get((new, old), ())) for (old, new), users in swaps.items()):
            users = list({user: None for users in swaps.values() for user in users})
            what = "commutative operands" if all(user.meaning.commutative for user in users) else "operands"
            return "rewire", f"{name_ops(users)} {verb_for(users, 'swap')} {verb_for(users, 'their', 'its')} {what}"
        old, new = next((swap for swap in reversed(swaps) if is_new(swap[1].maker)), next(iter(swaps)))
        users = list(dict.fromkeys(swaps[old, new]))
        now_use = f"{name_ops(users)} now {verb_for(users, 'use')}"
        if len(own := [swap for swap in swaps if users[0] in swaps[swap]]) > 1:
            olds, news = (name_nodes(values) for values in zip(*own, strict=True))
            sentence = f"{name_ops(users[:1])} now uses {news} in place of {olds}"
        elif is_new(new.op) and _is_operand(old, of=new):
            sentence = f"{name_value(new)} is inserted between {name_value(old)} and {name_ops(users)}"
        elif _is_operand(new, of=old):
            sentence = f"{now_use} {name_value(new)} directly, not through {name_value(old)}"
        else:
            article = "the new " if is_new(new.maker) else "the equal " if _are_equal(old, new) else ""
            sentence = f"{now_use} {article}{name_value(new)} in place of {name_value(old)}"
        told = users[:1] if len(own) > 1 else users
        if others := _without(list({user: None for users in swaps.values() for user in users}), told):
            sentence += f", and {counted(len(others), 'more op')} {is_or_are(others)} rewired"
        also = self._also(self._erased, _without(self._created, [new.maker] * (len(own) == 1)))
        return "insert" if self._created else "rewire", sentence + also

    def _also(self, erased: list[Operation], created: list[Operation]) -> str:
        """The clause for the ops that a sentence has not named."""
        return f"; {self._erased_and_created(erased, created)}" if erased or created else ""

    def _erased_and_created(self, erased: list[Operation], created: list[Operation]) -> str:
        before, after = name_ops(erased), name_ops(created)
        if not erased:
            return f"{after} {is_or_are(created)} added"
        if not created:
            return f"{before} {is_or_are(erased)} {'unused and ' * self._not_unused.isdisjoint(erased)}removed"
        return f"{before} {is_or_are(erased)} " + ("rebuilt" if before == after else f"replaced by {after}")


def _worth_naming(ops: Sequence[Operation]) -> list[Operation]:
    """The outermost of the ops, and the writes and prints inside them, unless a whole function comes or goes."""
    among = set(ops)

    def is_listed(op: Operation) -> bool:
        return op.parent not in among or ((op.meaning.writes or op.meaning.io) and op.function not in among)

    return _without_markers(list(filter(is_listed, ops)))


def _without_markers(ops: list[Operation]) -> list[Operation]:
    """The ops that the text has, unless there are only those that irstep made up."""
    return [op for op in ops if not op.module.format.is_marker(op)] or ops


def _without(ops: Sequence[Operation], others: Iterable[Operation | None]) -> list[Operation]:
    left_out = set(others)
    return [op for op in ops if op not in left_out]


def _is_operand(value: Value, of: Value) -> bool:
    return of.op is not None and value in of.op.operands


def _are_equal(old: Value, new: Value) -> bool:
    first, second = old.op, new.op
    if first is None or second is None or first.regions or old.index != new.index:
        return False
    signature = first.module.format.signature
    operands = [[value.name if value.kind is Kind.LITERAL else value for value in op.inputs] for op in (first, second)]
    return first.name == second.name and operands[0] == operands[1] and signature(first) == signature(second)


def _has_effects(op: Operation) -> bool:
    """Whether the op itself may matter even if nothing uses its results."""
    meaning = op.meaning
    if op.module.format.unused_ops_die or (op.function.block and not op.function.alive):
        return False
    return meaning.writes or meaning.io or bool(op.successors) or not (meaning.known or op.results)
