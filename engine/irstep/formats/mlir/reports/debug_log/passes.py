"""Gives each pass of a log its part of the debug log, and the IR that no dump has."""

from contextlib import suppress
from dataclasses import replace

from irstep.errors import InputError
from irstep.formats.mlir.logs.dumps import Dump, find_body
from irstep.formats.mlir.logs.failures import diagnostics
from irstep.formats.mlir.logs.splicing import ModuleText, identity_of
from irstep.formats.mlir.reader import MODULE
from irstep.formats.mlir.reports.debug_log.events import AppliedRewrite, Event, Visit
from irstep.formats.mlir.reports.debug_log.printed import PrintedIR, printed_ir
from irstep.formats.mlir.reports.debug_log.reports import DebugLogReports
from irstep.formats.mlir.reports.debug_log.syntax import VISIT, end_of_entries
from irstep.ir import Format
from irstep.ir.dumps import TextFile
from irstep.ir.reports import UnreadableReportsError

_NO_DUMP_AFTER = "The log has no dump after this pass, so it ends on the last IR that the debug log prints."
_NO_DUMP_BEFORE = "The log starts after its first rewrite, as it has no IR before that. --input supplies it."
_ADVICE = "run the tool with --mlir-print-ir-before-all and --mlir-print-ir-after-all"
_NO_IR = f"this debug log has no IR to step through: {_ADVICE}"
_ONLY_LAST_OPS = f"The log has no IR, so these are only the ops after its last rewrite. For steps, {_ADVICE}."


def with_debug_log(format: Format, dumps: list[Dump], log: TextFile, text: str, first: TextFile | None) -> list[Dump]:
    """The dumps of a log, with the reports that lie between them. A log without dumps becomes a single pass."""
    if not dumps:
        return _without_dumps(format, log, text, first)
    line, counted = log.first_line, 0
    for earlier, later in zip([None, *dumps], [*dumps, None], strict=True):
        start, stop = earlier.span[1] if earlier else 0, later.span[0] if later else len(text)
        line, counted = line + text.count("\n", counted, start), start
        ends_earlier = earlier and earlier.before and not (later and not later.before and later.name == earlier.name)
        dump = earlier if ends_earlier else later if later and not later.before else None
        if dump and VISIT.search(text, start, stop):
            dump.reports = DebugLogReports(replace(log, first_line=line), text, start, stop)
    last = dumps[-1]
    if last.before and last.text and isinstance(last.reports, DebugLogReports):
        return dumps + _last_printed(last, last.reports)
    return dumps


def _without_dumps(format: Format, log: TextFile, text: str, first: TextFile | None) -> list[Dump]:
    reports = DebugLogReports(log, text, 0, len(text))
    before = Dump(format, True, "", False, "", log.file, log.first_line, reports=reports)
    drivers = {"greedy-rewriter": "Processing operation : ", "dialect-conversion": "Legalizing operation : "}
    before.name = " and ".join(name for name, sign in drivers.items() if sign in text)
    before.diagnostic, entry = diagnostics(text), VISIT.search(text)
    start, _, output = find_body(text, end_of_entries(text, 0, len(text)), len(text))
    if first:
        before.text, before.file, before.line = first.read(), first.file, first.first_line
    elif entry and (found := find_body(text, 0, entry.start()))[2]:  # the input, pasted above the log
        before.text, before.line = found[2], before.line + text.count("\n", 0, found[0])
        before.operator, before.symbol = identity_of(before.text)
    elif not _start_on_first_ir(before, reports):
        if not output or "\n" not in output.rstrip():
            return _last_visited_ops(before, reports)
        line = log.first_line + text.count("\n", 0, start)  # the only IR follows the log, and opens by itself
        return [Dump(format, True, before.name, False, "", log.file, line, output, *identity_of(output))]
    if output and identity_of(output)[0] == MODULE and not before.diagnostic:
        return [before, _result(before, PrintedIR(output, *identity_of(output)), text.count("\n", 0, start))]
    return [before, *_last_printed(before, reports)]


def _start_on_first_ir(before: Dump, reports: DebugLogReports) -> bool:
    """Give the dump the first IR that the debug log prints. False if it prints none."""
    for number, event in enumerate(_readable_events(reports), 1):
        if isinstance(event, AppliedRewrite) and event.ir and (printed := printed_ir(reports.text, event.ir)):
            before.text, before.operator, before.symbol = printed.text, printed.operator, printed.symbol
            before.line += reports.text.count("\n", 0, event.ir[0]) + 1
            before.caveat, reports.skipped = _NO_DUMP_BEFORE, number
            return True
    return False


def _last_visited_ops(before: Dump, reports: DebugLogReports) -> list[Dump]:
    """A pass that changes nothing, on the ops that the log prints after its last rewrite. Their numbers agree."""
    events = _readable_events(reports)
    reports.skipped = max(
        (number for number, event in enumerate(events, 1) if isinstance(event, AppliedRewrite)), default=0
    )
    lines = {event.op: event.text for event in events[reports.skipped :] if isinstance(event, Visit) and event.text}
    names = [line.partition(" = ")[0] for line in lines.values() if line.startswith("%")]
    if not lines or len(set(names)) < len(names):  # with a name twice, the lines come from different states
        raise InputError(before.file, before.line, _NO_IR)
    before.text, before.caveat = "".join(f"{line}\n" for line in lines.values()), _ONLY_LAST_OPS
    return [before, replace(before, before=False)]


def _readable_events(reports: DebugLogReports) -> list[Event]:
    with suppress(UnreadableReportsError):
        return reports.events()
    return []


def _last_printed(before: Dump, reports: DebugLogReports) -> list[Dump]:
    """A dump after the pass, made of the last print of each function. None if the debug log prints no IR."""
    found = _printed_in(reports)
    if not found:
        return []
    latest: dict[str, PrintedIR] = {}
    for _, printed in found:
        if printed.operator == MODULE and not printed.symbol:
            latest.clear()
        latest.pop(printed.symbol, None)
        latest[printed.symbol] = printed
    module, identity = ModuleText(before.text), (before.operator, before.symbol)
    for printed in latest.values():
        if printed.symbol == identity[1] and (printed.symbol or printed.operator == identity[0]):
            module, identity = ModuleText(printed.text), (printed.operator, printed.symbol)
        else:
            printed.put_into(module)
    start, reports.stop = found[-1][0].ir or (reports.start, reports.stop)
    reports.has_result = False
    lines = reports.text.count("\n", reports.start, start) + 1
    result = _result(before, PrintedIR(module.reader()(), *identity), lines)
    result.caveat = f"{before.caveat} {_NO_DUMP_AFTER}".strip()
    return [result]


def _result(before: Dump, printed: PrintedIR, lines: int) -> Dump:
    """The dump after a pass, from IR that lies so many lines into its debug log."""
    assert isinstance(before.reports, DebugLogReports)
    log = before.reports.log
    text, operator, symbol = printed.text, printed.operator, printed.symbol
    line = log.first_line + lines
    return replace(before, before=False, file=log.file, line=line, text=text, operator=operator, symbol=symbol)


def _printed_in(reports: DebugLogReports) -> list[tuple[AppliedRewrite, PrintedIR]]:
    rewrites = (event for event in _readable_events(reports) if isinstance(event, AppliedRewrite))
    return [(one, printed) for one in rewrites if one.ir and (printed := printed_ir(reports.text, one.ir))]
