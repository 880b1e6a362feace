"""What a real compiler said about an op, or about two: the patterns that it tried there, and why each failed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from irstep.errors import InputError
from irstep.ir import Operation, Value
from irstep.ir.lookup import NodeLookupError, UnknownNodeError, find_node
from irstep.trace import Cursor, PassRecord, Refusal, Trace
from irstep.trace.fired import UNSURE, RefusalInPass, what_fired


class CompilerAnswer(NamedTuple):
    """One reason that a compiler gave. `refusal` is the last time that it did."""

    record: PassRecord
    refusal: Refusal
    times: int

    def offset(self, trace: Trace) -> int:
        return RefusalInPass(self.record, self.refusal).offset(trace)

    @property
    def reason(self) -> str:
        return self.refusal.reason or "the compiler gave no reason"


class CompilerAnswers(NamedTuple):
    """All that a compiler reported about some ops."""

    refusals: list[CompilerAnswer]
    """The nearest miss first."""
    steps: list[int]
    """The numbers of the recorded steps that matched the ops."""
    silence: str
    """If there are no refusals, a sentence that says so; or one on the tries whose outcome is unknown."""


def is_compiler_run(trace: Trace) -> bool:
    """Whether the passes of a trace are a real compiler's, and not irstep's own."""
    return bool(trace.passes) and trace.passes[0].start.origin != "irstep"


def ask_compiler(cursor: Cursor, nodes: Sequence[Operation | Value]) -> CompilerAnswers:
    """What the compiler reported, anywhere in the run, of one op or of two together.

    A fusion answers for the ops inside it, after the tries at the ops themselves. Among equally near misses, those of
    the cursor's pass come first, and then the latest.
    """
    index = _reports_of(cursor.trace)
    members = [index.members(node) for node in nodes]
    alike: dict[tuple[object, ...], dict[int, tuple[PassRecord, Refusal]]] = defaultdict(dict)
    for record, refusal in (found for id in members[0] for found in index.refusals.get(id, ())):
        is_inside = len(refusal.nodes) > 1 and any(ids.issuperset(refusal.nodes) for ids in members)
        if not is_inside and (len(members) == 1 or _is_between(refusal, *members)):
            alike[record.name, refusal.rule, refusal.reason, *refusal.nodes][id(refusal)] = record, refusal
    answers = [
        CompilerAnswer(*max(same.values(), key=lambda found: (found[0].index, found[1].step)), len(same))
        for same in alike.values()
    ]

    ops = [(node.op or node) if isinstance(node, Value) else node for node in nodes]

    def nearness(answer: CompilerAnswer) -> tuple[int, ...]:
        refusal, is_here = answer.refusal, answer.record is cursor.current_pass
        is_own = all(node.id in refusal.nodes for node in ops)
        return is_own, refusal.closeness, bool(refusal.reason), is_here, answer.record.index, refusal.step

    steps = set.intersection(*({number for id in ids for number in index.steps.get(id, ())} for ids in members))
    silence = "" if answers else index.silence(len(nodes))
    return CompilerAnswers(sorted(answers, key=nearness, reverse=True), sorted(steps), silence)


def ask_about_pass(trace: Trace, record: PassRecord | None) -> CompilerAnswers:
    """What the compiler reported of one pass, or of the whole run: the nearest miss for each pattern and reason."""
    index = _reports_of(trace)
    key = record.index if record else None
    if key not in index.by_pass:
        counts = what_fired(trace, [record] if record else None)
        answers = [CompilerAnswer(*failure, times) for count in counts for failure, times in count.reasons()]
        index.by_pass[key] = sorted(answers, key=lambda one: (-one.refusal.closeness, -one.times))
    return CompilerAnswers(index.by_pass[key], [], "" if index.by_pass[key] else index.silence(0))


def ask_about_pattern(trace: Trace, name: str) -> CompilerAnswers:
    """What the compiler reported of one pattern: the nearest miss for each reason, and its steps."""
    counts = {count.rule: count for count in what_fired(trace)}
    unsure = counts[name].uncounted if name in counts else 0
    if not unsure and not any(count.failed for count in counts.values()):
        steps = counts[name].steps if name in counts else []
        return CompilerAnswers([], steps, "The compiler reported no failed tries in this series, of any pattern.")
    if name not in counts:
        alike = get_close_matches(name, counts, n=3)
        hint = f" Similar names: {', '.join(alike)}." * bool(alike)
        silence = f"The compiler reported no rewrite and no failed try of {name}. It may not be registered in a pass"
        return CompilerAnswers([], [], f"{silence} of this series, or no op may have the operator of its root.{hint}")
    answers = [CompilerAnswer(*failure, times) for failure, times in counts[name].reasons()]
    note = "" if answers else "The compiler reported no failed try of it."
    return CompilerAnswers(answers, counts[name].steps, f"Unsure tries: {unsure:,}. {UNSURE}" if unsure else note)


def _is_between(refusal: Refusal, first: set[int], second: set[int]) -> bool:
    """Whether a try would have joined two ops. Its second node is one side; any after that are fused with its root."""
    root, other = {*refusal.nodes[:1], *refusal.nodes[2:]}, set(refusal.nodes[1:2])
    return bool((root & first and other & second) or (root & second and other & first))


def labels_then(cursor: Cursor, answers: Sequence[CompilerAnswer]) -> list[list[str]]:
    """For each answer, the names that its ops had when the compiler gave it."""
    start, labels = cursor.offset, {}
    for offset, index in sorted((answer.offset(cursor.trace), index) for index, answer in enumerate(answers)):
        cursor.seek_offset(offset)
        labels[index] = [cursor.module.op(id).label for id in answers[index].refusal.nodes]
    cursor.seek_offset(start)
    return [labels[index] for index in range(len(answers))]


def seek_nodes(cursor: Cursor, spellings: Sequence[str]) -> list[Operation | Value]:
    """Find nodes by name at the cursor, or else move it on to the first dump or step that has them all.

    Where names last through a run, a later op of the same name is taken if only that one has an answer.
    """
    start, found = cursor.offset, None
    missing: InputError | None = None
    for _ in _places(cursor, spellings):
        try:
            nodes = [find_node(cursor.module, spelling) for spelling in spellings]
        except InputError as error:
            if found is None and not isinstance(error, UnknownNodeError):
                if cursor.offset == start:
                    raise
                return _nodes_at_step(cursor, spellings, error)
            missing = missing or error
            continue
        if not all(map(_has_stable_name, nodes, spellings)) and found is None:
            return nodes
        found = found or (cursor.offset, nodes)
        if ask_compiler(cursor, nodes).refusals:
            return nodes
    cursor.seek_offset(found[0] if found else start)
    if found is None:
        assert missing is not None
        raise missing
    return found[1]


class AtFusion(NamedTuple):
    """Some nodes as the compiler's fusion pass finds them."""

    record: PassRecord
    nodes: list[Operation | Value]
    changes: list[str]
    """A sentence for each node that an earlier pass has replaced, erased or put into a kernel."""


def seek_fusion_pass(cursor: Cursor, nodes: Sequence[Operation | Value]) -> AtFusion | None:
    """Move the cursor on to the start of the compiler's fusion pass, if one is still to come, and follow the nodes."""
    trace, is_fusion = cursor.trace, cursor.module.format.semantics.is_fusion_pass
    later = (one for one in trace.passes if is_fusion(one.name) and trace.span_of(one)[0] >= cursor.offset)
    if (record := next(later, None)) is None:
        return None
    first, labels = cursor.number + 1, [node.label for node in nodes]
    cursor.seek_offset(trace.span_of(record)[0])
    found = AtFusion(record, [], [])
    for node, label in zip(nodes, labels, strict=True):
        now, change = _followed(cursor, node, first)
        found.nodes.append(now)
        if change or now.label != label:
            found.changes.append(f"{label} {change or f'is called {now.label} by then'}")
    return found


def _followed(cursor: Cursor, node: Operation | Value, first: int) -> tuple[Operation | Value, str]:
    """What the steps from `first` up to the cursor have made of a node, and a clause on that if it is another."""
    if (op := node.op if isinstance(node, Value) else node) is None:
        return node, ""
    module, created, clauses = cursor.module, set[int](), list[str]()
    successor: Operation | None = None
    for number in range(first, cursor.number + 1):
        created.update(cursor.trace.change(number).created)
        results = {result.id for result in op.results}
        makers = (module.value(new).op for old, new in cursor.trace.step(number).replaced if old in results)
        successor = next(filter(None, makers), successor)
        if op.id in cursor.trace.change(number).erased:
            if successor is None:
                return op, ", which ".join([*clauses[-1:], f"is erased at step {number}"])
            op, successor = successor, None
            clauses.append(f"has become {op.label} (step {number})")
    del clauses[:-1]
    body = op.function
    if body.id in created and module.format.semantics.is_kernel(body) and len(callers := list(body.users)) == 1:
        op = callers[0]
        clauses.append(f"is inside {op.label} by then")
    return (op if clauses else node), ", which ".join(clauses)


def _nodes_at_step(cursor: Cursor, spellings: Sequence[str], error: InputError) -> list[Operation | Value]:
    """Look up names that are ambiguous in a later dump at a step, so that the error's choices can be given."""
    cursor.seek(cursor.number)
    try:
        return [find_node(cursor.module, spelling) for spelling in spellings]
    except UnknownNodeError:
        raise error from None
    except NodeLookupError as at_step:
        raise NodeLookupError(at_step.file, at_step.line, f"with --step {cursor.number}, {at_step.cause}") from None


def _places(cursor: Cursor, spellings: Sequence[str]) -> Iterator[None]:
    """Move the cursor to each later dump that differs, and then to each step that makes a node of such a name."""
    start, number, trace = cursor.offset, cursor.number, cursor.trace
    yield
    for record in trace.passes:
        if record.end_offset > start and (record.steps or (record.end and record.end.settle)):
            cursor.seek_end(record)
            yield
    names = {spelling.rpartition(":")[2].lstrip("%@") for spelling in spellings}
    for later in range(number + 1, len(trace.steps) + 1):
        cursor.seek(later)
        change = trace.step(later).change
        if any(cursor.module.op(id).label.lstrip("%@") in names for id in (*change.created, *change.changed)):
            yield


def _has_stable_name(node: Operation | Value, spelling: str) -> bool:
    name = node.module.format.stable_name(node) if isinstance(node, Operation) else None
    return name is not None and name.lstrip("%") == spelling.rpartition(":")[2].lstrip("%") and not name.isdecimal()


def _reports_of(trace: Trace) -> "_Reports":
    index: _Reports = trace.indexes.get(_Reports) or trace.indexes.setdefault(_Reports, _Reports(trace))
    index.catch_up()
    return index


class _Reports:
    """The refusals and the recorded steps of a trace's finished passes, by the ids of their ops."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._indexed = 0
        self._has_refusals = False
        self._replaced: dict[int, list[int]] = defaultdict(list)
        self.refusals: dict[int, list[tuple[PassRecord, Refusal]]] = defaultdict(list)
        self.steps: dict[int, list[int]] = defaultdict(list)
        self.by_pass: dict[int | None, list[CompilerAnswer]] = {}
        """The answers that have been worked out for a pass's index, or with None for the whole run."""

    def catch_up(self) -> None:
        for record in self._trace.passes[self._indexed :]:
            if record.end is None:
                return
            self._indexed += 1
            self.by_pass.clear()
            self._has_refusals |= bool(record.end.refusals)
            for refusal in record.end.refusals:
                for id in refusal.nodes:
                    self.refusals[id].append((record, refusal))
            for number in record.steps:
                step = self._trace.step(number)
                for old, new in step.replaced:
                    self._replaced[new].append(old)
                for ids in step.matched.values() if step.origin == "recorded" else ():
                    for id in ids:
                        self.steps[id].append(number)

    def members(self, node: Operation | Value) -> set[int]:
        """The ids by which reports may know a node: for a fusion, also those of the ops that went into it."""
        op = node.op if isinstance(node, Value) else node
        if op is None:
            return {node.id}
        module, ids = op.module, {op.id}
        if op.group is not None and op.block is not None:
            ids.update(other.id for other in op.block if other.group == op.group)
        callees = (link.maker for link in op.links if link.maker and link.maker.meaning.function)
        if bodies := [body for body in (op, *callees) if body.regions and module.format.semantics.is_kernel(body)]:
            ids.update(inner.id for body in bodies for inner in body.walk())
            olds = (old for result in op.results for old in self._replaced.get(result.id, ()) if old < result.id)
            ids.update(maker.id for old in olds if (maker := module.value(old).op))
        return ids

    def silence(self, count: int) -> str:
        if self._has_refusals:
            return f"The compiler reported no failed try {('in this pass', 'at this op', 'with these two ops')[count]}."
        if self.steps:
            return "The compiler said nothing: in this run it reported its rewrites, and no failed tries."
        return "The compiler said nothing: this run has its dumps alone, without reports of what it tried."
