"""Reads the logs of `--log-actions-to` and `--profile-actions-to`. They list a pattern's tries, not its successes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from msgspec import Struct

from irstep.formats.mlir.reports.debug_log.syntax import short_name
from irstep.formats.mlir.reports.reruns.printed import location_at_end, operator_in, without_locations

_ENTRY = re.compile(r"^\[thread [^\]\n]*\] (begins|completed) (?:\([^\n]*?\) Action )?`?", re.M)
_ITERATION = re.compile(r"GreedyPatternRewriteIteration\((\d+)\)")
_PATTERN = "apply-pattern pattern: "
_PROFILED_TRY = re.compile(f'{_PATTERN}([^"]*)')
_PASS = "pass-execution` running `"
_ADAPTOR = "mlir::detail::OpToOpPassAdaptor"
_WITHOUT_OPERANDS = re.compile(r"%[^=\n]* = [^%\n]*")
_VALUE = re.compile(r"%[\w$.-]+")
_NAME_TOKEN = re.compile(r" \((?!anonymous namespace\))|[<>]")


class Try(Struct, array_like=True):
    """One try of one pattern on one op."""

    pattern: str
    operator: str
    location: str
    visit: int
    """Equal for the tries that the driver made on one op in a row."""
    driver: int
    """Equal for the tries of one call of a driver, which has one set of patterns."""
    iteration: int
    """Counts from 1 in the greedy driver, and is 0 in the others."""
    is_conversion: bool
    depth: int
    """How many tries are under way around this one. A conversion legalizes a pattern's new ops inside its try."""
    text: str = ""
    """For such a new op, if it has results and no operands or regions: its text, without names and location."""
    values: int = 0
    """How many values the root's text names, as results or operands."""

    @property
    def name(self) -> str:
        return short_name(self.pattern) or "unnamed pattern"


class LoggedPass(Struct):
    """One run of a pass in the log, with the patterns that it tried."""

    location: str
    """That of the op which the pass ran on."""
    place: int = 0
    """How many passes had started before it in its nested pipeline, on this op or on others."""
    earlier_tries: int = 0
    """How many tries those had made."""
    tries: list[Try] = []
    iterations: int = 0


def read_action_log(log: str) -> list[LoggedPass]:
    """The passes in a log, in the order in which they started."""
    passes: list[LoggedPass] = []
    under_way: list[str] = []
    visits: dict[int, tuple[str, str, int]] = {}
    """For each depth: the root, the first pattern and the number of the latest visit."""
    driver = iteration = first_nested = 0
    parts = _ENTRY.split(log)
    for number, (event, entry) in enumerate(zip(parts[1::2], parts[2::2], strict=True)):
        if event == "completed":
            del under_way[-1:]
            continue
        subject = entry.rpartition(")`")[0]
        if entry.startswith(_PATTERN) and passes:
            pattern, root = _name_and_root(subject.removeprefix(_PATTERN))
            depth = under_way.count("try")
            last_root, first_pattern, visit = visits.get(depth, ("", "", 0))
            # A pattern may be in the set twice. Only a root's regions can change while its text stays the same.
            is_repeat = bool(passes[-1].tries) and passes[-1].tries[-1].pattern == pattern and "{...}" not in root
            if root != last_root or (pattern == first_pattern and not is_repeat):
                visit = number
                visits[depth] = root, pattern, visit
            is_conversion = next((kind for kind in reversed(under_way) if kind != "try"), "") == "conversion"
            place = operator_in(root), location_at_end(root)
            is_whole = depth and _WITHOUT_OPERANDS.fullmatch(root) and not any(mark in root for mark in ("{...}", "<<"))
            text = _VALUE.sub("%v", without_locations(root)) if is_whole else ""
            values = len(_VALUE.findall(root))
            passes[-1].tries.append(Try(pattern, *place, visit, driver, iteration, is_conversion, depth, text, values))
            under_way.append("try")
            continue
        if "try" not in under_way:
            found = _ITERATION.match(entry)
            iteration = int(found[1]) if found else 0
            driver += iteration <= 1
            visits.clear()
            first_nested = first_nested if under_way else len(passes)
            if entry.startswith(_PASS) and not entry.startswith(_PASS + _ADAPTOR):
                earlier = passes[first_nested:]
                passes.append(
                    LoggedPass(location_at_end(subject), len(earlier), sum(len(one.tries) for one in earlier))
                )
            elif passes:
                passes[-1].iterations = max(passes[-1].iterations, iteration)
        under_way.append("conversion" if entry.startswith("apply-conversion") else "other")
    return passes


def read_profile(profile: str) -> list[list[str]]:
    """The patterns that each pass tried, in order."""
    return [_PROFILED_TRY.findall(part) for part in profile.split(_PASS)[1:] if not part.startswith(_ADAPTOR)]


def visits_of(tries: Sequence[Try]) -> list[list[Try]]:
    """The tries, grouped by visit, in the order in which the visits started."""
    visits: dict[int, list[Try]] = defaultdict(list)
    for one in tries:
        visits[one.visit].append(one)
    return list(visits.values())


def cut_short(visits: Sequence[Sequence[Try]]) -> Iterator[bool]:
    """For each visit, whether the driver skipped patterns that it tried on another such op.

    It does so only after a success.
    """
    longest: dict[tuple[int, str], list[str]] = {}
    tried = [[pattern for pattern, _ in groupby(one.pattern for one in visit)] for visit in visits]
    for visit, patterns in zip(visits, tried, strict=True):
        key = visit[0].driver, visit[0].operator
        longest[key] = max(longest.get(key, []), patterns, key=len)
    for visit, patterns in zip(visits, tried, strict=True):
        most = longest[visit[0].driver, visit[0].operator]
        yield len(patterns) < len(most) and patterns == most[: len(patterns)]


def gave_root_operands(visits: Sequence[Sequence[Try]]) -> Iterator[int]:
    """The greedy visits after which the driver at once saw the same op with more operands, which no fold can add.

    Only an op's first change counts, since the ops that a pattern makes share its root's location.
    """
    first: dict[str, tuple[str, int] | None] = {}
    for (one, *_), (following, *_) in pairwise(visits):
        if first.setdefault(one.location, (one.operator, one.values)) != (one.operator, one.values):
            first[one.location] = None
        elif one.iteration and following.values > one.values:
            here, there = ((each.location, each.operator, each.driver, each.iteration) for each in (one, following))
            if here == there:
                yield one.visit


def _name_and_root(text: str) -> tuple[str, str]:
    """Splits `NAME (ROOT`. A name may have brackets of its own, inside its template arguments."""
    depth = 0
    for token in _NAME_TOKEN.finditer(text):
        depth += (token[0] == "<") - (token[0] == ">")
        if token[0] == " (" and depth <= 0:
            return text[: token.start()], text[token.end() :]
    return text, ""
