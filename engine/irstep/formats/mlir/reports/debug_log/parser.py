"""Parses the debug log of MLIR's greedy driver and of its dialect conversion driver."""

import re
from dataclasses import dataclass, field

from irstep.formats.mlir.reports.debug_log.events import Action, AppliedRewrite, Event, FailedPattern, LoggedOp, Visit
from irstep.formats.mlir.reports.debug_log.syntax import ENTRY, GENERIC_OP, end_of_message, short_name
from irstep.ir.reports import UnreadableReportsError

_NO_MATCH = "pattern failed to match"
_NO_PATTERN = "no matched legalization pattern"
_ADDRESS = re.compile(r" ?\((?:0x)?[0-9a-fA-F]{4,}\)")
_WRONG_OP = re.compile(r"castedOp\d+ is not|no operation that defines")
_DEEPEST = 500
_INTERLEAVED = (
    "The debug log is not understood at line {}, so these steps are observed; "
    "if threads wrote into each other's lines, --mlir-disable-threading prevents that."
)


def parse(text: str, start: int, stop: int, first_line: int = 1) -> list[Event]:
    """The events in a part of a log, whose first line has the given number. A rewrite that is cut off is left out."""
    return _Parser(text, start, stop, first_line).parse()


def _closeness(reason: str) -> int:
    """How far a match got. A pattern from TableGen checks its ops' kinds first, and its constraints last."""
    if "failed to satisfy constraint" in reason:
        return 2
    return 0 if _WRONG_OP.search(reason) else 1


@dataclass
class _OpenTry:
    """A pattern or fold whose result the log has not given yet."""

    rewrite: AppliedRewrite
    reasons: list[str] = field(default_factory=list)


class _Parser:
    def __init__(self, text: str, start: int, stop: int, first_line: int) -> None:
        self._text, self._start, self._stop, self._first_line = text, start, stop, first_line
        self._events: list[Event] = []
        self._ops: dict[str, LoggedOp] = {}
        self._open: list[Visit | _OpenTry] = []
        self._unfinished: AppliedRewrite | None = None
        """A rewrite whose changes are logged outside any braces."""
        self._inside: AppliedRewrite | None = None
        """The changes that are logged in the open visit, outside any pattern."""
        self._latest: AppliedRewrite | None = None
        """The rewrite that the next IR belongs to."""
        self._folded: Visit | None = None
        """The visit that has just ended in a fold. It goes on if the fold's constant cannot be made."""

    def parse(self) -> list[Event]:
        printed: tuple[AppliedRewrite, int] | None = None
        position = self._start
        while entry := ENTRY.search(self._text, position, self._stop):
            position = entry.end()
            if printed:
                printed[0].ir, printed = (printed[1], entry.start()), None
            if entry.lastgroup == "ir":
                printed = (self._latest, entry.end()) if self._latest else None
                self._latest = self._unfinished = None
                position = end_of_message(self._text, position, self._stop)  # the IR may be most of the log
            else:
                getattr(self, f"_{entry.lastgroup}")(entry)
        if printed:
            printed[0].ir = printed[1], self._stop
        return self._events

    def _visit(self, entry: re.Match[str]) -> None:
        self._unfinished = self._latest = self._folded = None
        top, address = self._top(), entry["visited_at"]
        if isinstance(top, Visit) or len(self._open) > _DEEPEST:
            raise self._not_understood(entry)
        if top and top.rewrite.action is Action.FOLD and self._ops.get(address) is top.rewrite.root:
            self._open.pop()  # a fold in place is never closed: the op is legalized again instead
            top.rewrite.modified.append(top.rewrite.root)
            self._succeed(top.rewrite)
        converts, following = entry["driver"] == "Legaliz", self._next_lines(entry.end())
        if converts and "marked 'ignored'" in following.partition("} ->")[2].partition("\n")[0]:
            self._open.append(Visit(LoggedOp("", False), "", True))
            return
        printed = GENERIC_OP.search(following)
        text = printed[0] if printed and printed["name"] == entry["visited"] else ""
        visit = Visit(self._op(address, entry["visited"] or ""), text, converts)
        if not self._open:
            self._events.append(visit)
        if converts and not visit.op.text:
            visit.op.text = text
        self._open.append(visit)

    def _next_lines(self, position: int) -> str:
        """The two lines after the one at `position`."""
        end = position
        for _ in range(3):
            end = self._text.find("\n", end, self._stop) + 1 or self._stop
        return self._text[position:end]

    def _pattern(self, entry: re.Match[str]) -> None:
        if self._folded and not self._open:
            self._events.pop()
            self._open.append(self._folded)
        self._begin(entry, Action.PATTERN, short_name(entry["named"]))

    def _fold(self, entry: re.Match[str]) -> None:
        self._begin(entry, Action.FOLD, "fold")

    def _begin(self, entry: re.Match[str], action: Action, rule: str) -> None:
        visit, self._unfinished, self._latest, self._folded = self._top(), None, None, None
        if isinstance(visit, _OpenTry):
            raise self._not_understood(entry)
        if visit:  # a pasted log may start in the middle of a visit
            self._open.append(
                _OpenTry(AppliedRewrite(action, rule or f"pattern for {visit.op.name}", visit.op, visit.converts))
            )

    def _trying(self, entry: re.Match[str]) -> None:
        top = self._top()
        if not isinstance(top, _OpenTry):
            self._latest = None  # another driver's pattern, whose IR may follow
        elif top.rewrite.converts and top.rewrite.rule.startswith("pattern for "):
            top.rewrite.rule = short_name(entry["tried"]) or top.rewrite.rule

    def _reason(self, entry: re.Match[str]) -> None:
        if isinstance(top := self._top(), _OpenTry):
            top.reasons.append(entry["message"].strip())

    def _change(self, entry: re.Match[str]) -> None:
        verb, address, name = entry["verb"], entry["changed_at"], entry["changed"]
        known = self._ops.get(address)
        if verb == "Insert" and (entry["detached"] or not known or known.is_gone or known.name != name):
            op = self._ops[address] = LoggedOp(name, True)
        elif known and known.is_gone and known.name == name and self._open and self._in_conversion():
            op = known  # this driver logs both `Erase` and `Replace` for one op
        else:
            op = self._op(address, name)
        rewrite = self._rewrite_for(verb, op)
        if rewrite is None:
            return
        if verb == "Erase" or (verb == "Replace" and rewrite.converts):
            rewrite.erased += [] if op.is_gone else [op]
            op.is_gone = True
        elif verb != "Replace":
            (rewrite.inserted if verb == "Insert" and op is not known else rewrite.modified).append(op)
        is_last = op is rewrite.root and verb in ("Erase", "Modified")
        if rewrite is self._unfinished and is_last and rewrite.action is not Action.SIMPLIFY_REGIONS:
            self._unfinished = None

    def _in_conversion(self) -> bool:
        top = self._open[-1]
        return top.converts if isinstance(top, Visit) else top.rewrite.converts

    def _rewrite_for(self, verb: str, op: LoggedOp) -> AppliedRewrite | None:
        """The rewrite that a change belongs to."""
        top, current = self._top(), self._unfinished
        if isinstance(top, _OpenTry):
            return top.rewrite
        if top:  # the visit's last line says whether this is a fold or an erasure
            self._inside = self._inside or AppliedRewrite(Action.FOLD, "fold", top.op, top.converts)
            return self._inside
        if current and not (verb == "Replace" and current.action is Action.SIMPLIFY_REGIONS):
            return current
        if verb not in ("Replace", "Erase"):
            return None
        action = Action.MERGE_CONSTANT if verb == "Replace" else Action.SIMPLIFY_REGIONS
        self._unfinished = AppliedRewrite(action, "fold" if verb == "Replace" else "simplify regions", op)
        self._events.append(self._unfinished)
        self._latest = self._folded = None
        return self._unfinished

    def _close(self, entry: re.Match[str]) -> None:
        top, why, succeeded = self._top(), (entry["why"] or "").strip(), entry["result"].lower() == "success"
        if isinstance(top, _OpenTry):
            self._open.pop()
            if succeeded:
                self._succeed(top.rewrite)
            else:
                self._fail(top, why)
        elif top and not (top.converts and not succeeded and why != _NO_PATTERN):  # a rollback closes its pattern twice
            self._open.pop()
            self._end_visit(top, why)

    def _end_visit(self, visit: Visit, why: str) -> None:
        logged, self._inside, self._unfinished = self._inside, None, None
        if why == _NO_PATTERN:
            self._refuse("legalize", "The op is not legal for the target, and no pattern converted it.", visit.op)
        elif not visit.converts and why in ("operation was folded", "operation is trivially dead"):
            rewrite = logged or AppliedRewrite(Action.FOLD, "fold", visit.op)
            if why.endswith("dead"):
                rewrite.action, rewrite.rule, visit.op.is_gone = Action.ERASE_UNUSED, "erase unused", True
            elif not logged:  # LLVM 18 and later make the changes after this line
                self._unfinished, self._folded = rewrite, None if self._open else visit
            self._succeed(rewrite)

    def _succeed(self, rewrite: AppliedRewrite) -> None:
        outer = next((each.rewrite for each in reversed(self._open) if isinstance(each, _OpenTry)), None)
        self._latest = None if outer else rewrite
        if outer is None:
            self._events.append(rewrite)
            return
        outer.nested.append(rewrite)
        if rewrite.root in outer.inserted:  # new ops go just before the op that they replace
            place = outer.inserted.index(rewrite.root)
            outer.inserted[place:place] = rewrite.inserted
        else:
            outer.inserted += rewrite.inserted
        outer.erased += rewrite.erased
        outer.modified += rewrite.modified

    def _fail(self, attempt: _OpenTry, why: str) -> None:
        rewrite = attempt.rewrite
        if rewrite.converts:  # the driver undoes all that the pattern did
            for op in rewrite.erased:
                op.is_gone = False
            for op in rewrite.inserted:
                op.is_gone = True
        if why == "unable to fold":
            return
        closeness = max(map(_closeness, attempt.reasons), default=-1)
        if why == _NO_MATCH:
            reason = "; ".join(dict.fromkeys(attempt.reasons)) or "It did not match, and gave no reason."
        elif rewrite.inserted or rewrite.erased or rewrite.modified or why.startswith("failed to"):
            reason, closeness = f"It matched, and was rolled back: {_ADDRESS.sub('', why)}.", 3
        else:
            reason = why
        self._refuse(rewrite.rule, reason, rewrite.root, closeness)

    def _refuse(self, rule: str, reason: str, op: LoggedOp, closeness: int = -1) -> None:
        """Record a failed pattern.

        An op that a pattern under way has made is in no IR, so its failures go to that pattern's root.
        """
        outer = next((each.rewrite for each in self._open if isinstance(each, _OpenTry)), None)
        if outer and outer.root is not op:
            reason, op = f"On the {op.name} that {outer.rule} made: {reason}", outer.root
        self._events.append(FailedPattern(rule, reason, op, closeness))

    def _op(self, address: str, name: str) -> LoggedOp:
        op = self._ops.get(address)
        if op is None or op.is_gone or op.name != name:
            op = self._ops[address] = LoggedOp(name, False)
        return op

    def _top(self) -> Visit | _OpenTry | None:
        return self._open[-1] if self._open else None

    def _not_understood(self, entry: re.Match[str]) -> UnreadableReportsError:
        line = self._first_line + self._text.count("\n", self._start, entry.start())
        return UnreadableReportsError(_INTERLEAVED.format(f"{line:,}"))
