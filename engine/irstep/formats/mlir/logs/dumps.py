"""Cuts a pass log into its dumps, leaving out whatever else the compiler printed."""

import re
from dataclasses import dataclass
from functools import cache, cached_property

from irstep.errors import InputError
from irstep.formats.mlir.logs.failures import Failure, diagnostics, find_failure
from irstep.formats.mlir.logs.splicing import identity_of
from irstep.formats.mlir.parsing.pretty_locations import with_standard_locations
from irstep.formats.mlir.reader import MODULE
from irstep.formats.mlir.reports.debug_log.syntax import end_of_entries
from irstep.formats.mlir.text.aliases import Aliases
from irstep.formats.mlir.text.lexing import ALIAS_START, SYMBOL, symbol_name
from irstep.ir import Format
from irstep.ir.reports import PassReports
from irstep.textutil import line_spans

_HEADER = re.compile(
    r"// (?:-----//|\*\*\*) IR Dump (Before|After) (?!Pattern Application |Successful Folding )([^\n]*)\n?"
)
_HEADER_END = re.compile(r" (?://----- //|\*\*\*).*")
_ANCHOR = re.compile(rf" \('([^']*)' operation(?:: ({SYMBOL}))?\)$")
_FAILED = re.compile(r" Failed\b")
_ARGUMENT = re.compile(r"(?: \(([\w.-]*)(?:\{.*\})?\)|: ([\w.-]+)(?:\{.*\})?)$")
_OP_LINE = re.compile(r'^(?:module\b|func |"[\w.]+"\(|[a-z_]\w*\.[\w.]+ (?:(?:\w+ )*[@{"<]|.*\{[ \t]*$)).*\n?', re.M)
_CLOSING_LINE = re.compile(r"\n\}(?!.*\{[ \t]*$).*\n?", re.M)
_ALIAS_LINE = re.compile(rf"^{ALIAS_START}.*\n", re.M)
_TRAILER = re.compile(rf"(?:{ALIAS_START}.*(?:\n at .*)*\n?)*(?:\s*\{{-#(?s:.*?)(?:#-\}}\n?|\Z))?")
_FOREIGN_LINE = re.compile(r"\n(?![\s^}]|\Z).*")
_COPIED_AT_ONCE = 1 << 22


@dataclass(eq=False)
class Dump:
    """The IR that the pass manager printed before or after one run of a pass."""

    format: Format
    before: bool
    name: str
    """The pass, as users give it to the compiler."""
    failed: bool
    target: str
    """The symbol that a nested pass ran on."""
    file: str
    line: int
    """Where `text` starts; for a dump that is cut off, where it ends."""
    text: str = ""
    """Empty if the dump is cut off."""
    operator: str = MODULE
    symbol: str = ""
    closes_file: bool = True
    """Whether it ends with the extra blank line that only a whole module gets."""
    diagnostic: str = ""
    snapshot: str = ""
    """Its name, where it has a file of its own."""
    options: str = ""
    """The pass's options, which MLIR prints in the header from version 23."""
    is_guessed: bool = False
    """Whether the log leaves in doubt which of several ops of one name this dump shows."""
    later_failure: Failure | None = None
    """For a log's last dump: a failure after it, in a pass that was not dumped."""
    span: tuple[int, int] = (0, 0)
    """Where it lies in its log, with its header."""
    reports: PassReports | None = None
    caveat: str = ""
    """A sentence on where the text comes from, if the pass manager did not print it."""

    @cached_property
    def fault(self) -> InputError | None:
        """Why the dump cannot be read, if it cannot."""
        try:
            self.format.read(self.text, self.file, self.line).require_whole()
        except InputError as error:
            return error
        return None

    @property
    def op_text(self) -> str:
        """The dumped op by itself, with its aliases written out."""
        text = self.text
        if text.endswith("\n}\n") and _OP_LINE.match(text):  # nothing is around it
            return text
        start, stop = _op_span(text, 0, len(text)) or (0, len(text))
        return Aliases(text[:start], text[stop:]).expand(text[start:stop])


def cut_log(format: Format, text: str, file: str, first_line: int = 1) -> list[Dump]:
    """The dumps in a log. If the compiler's output follows a last `Before` dump, it counts as that pass's result."""
    headers = [header for span in line_spans(text) for header in _HEADER.finditer(text, *span)]
    dumps: list[Dump] = []
    gaps = [text[: headers[0].start()]] if headers else []
    # Most dumps repeat an earlier one, and then share its text.
    standardized, identify = cache(with_standard_locations), cache(_identity)
    line, counted = first_line, 0
    for header, end in zip(headers, [*(header.start() for header in headers[1:]), len(text)], strict=False):
        start, stop, body = _find_written_body(text, header.end(), end)
        body = standardized(body)
        line, counted = line + text.count("\n", counted, start), start
        dump = _dump(format, header, file, line, body, identify(body))
        dump.span = header.start(), stop
        dump.closes_file = text.startswith("\n\n", stop)
        if body and stop == len(text) and dump.fault is not None:
            dump.text = ""
        if not dump.text:
            dump.line += text.count("\n", counted, max(counted, end - 1))
        dumps.append(dump)
        gaps.append(text[stop:end])
    _attach_diagnostics(dumps, gaps)
    if dumps and dumps[-1].before and dumps[-1].text and not dumps[-1].diagnostic:
        start, _, output = find_body(text, end_of_entries(text, dumps[-1].span[1], len(text)), len(text))
        last = dumps[-1]
        if output and identity_of(output)[0] == MODULE:
            line += text.count("\n", counted, start)
            dumps.append(Dump(format, True, "", False, "", last.file, line, output, *identity_of(output)))
            dumps[-1].span = start, len(text)
    return dumps if any(dump.text for dump in dumps) or (dumps and "-----" in headers[0][0]) else []


def _dump(format: Format, header: re.Match[str], file: str, line: int, body: str, identity: tuple[str, str]) -> Dump:
    title, target = _HEADER_END.sub("", header[2]), ""
    operator, symbol = identity
    if anchor := _ANCHOR.search(title):
        title = title[: anchor.start()]
        spelled = symbol_name(anchor[2]) if anchor[2] else ""
        target = "" if (anchor[1], spelled) == (operator, symbol) else spelled
    title, failures = _FAILED.subn("", title, count=1)
    argument = _ARGUMENT.search(title)
    name = (argument[1] or argument[2] or title[: argument.start()]) if argument else title
    dump = Dump(
        format, header[1] == "Before", name.strip() or "pass", failures > 0, target, file, line, body, operator, symbol
    )
    dump.options = argument[0].partition("{")[2].rpartition("}")[0].strip() if argument else ""
    return dump


def _identity(body: str) -> tuple[str, str]:
    first = _OP_LINE.search(body)
    return identity_of(body, first.start() if first else 0) if body else (MODULE, "")


def _op_span(text: str, start: int, end: int) -> tuple[int, int] | None:
    """Where the dumped op starts and ends. Its first line and its closing line are those that are not indented."""
    first = _OP_LINE.search(text, start, end)
    if first is None:
        return None
    if not first[0].rstrip().endswith("{"):
        return None if first[0].startswith(("module", '"builtin.module"')) else first.span()
    last = _CLOSING_LINE.search(text, first.end() - 1, end)
    return (first.start(), last.end()) if last else None


def find_body(text: str, start: int, end: int) -> tuple[int, int, str]:
    """Where the IR starts and stops, and its text. Lines that others wrote into it are blanked."""
    start, stop, body = _find_written_body(text, start, end)
    return start, stop, with_standard_locations(body)


def _find_written_body(text: str, start: int, end: int) -> tuple[int, int, str]:
    span = _op_span(text, start, end)
    if span is None:
        return start, start, ""
    alias = _ALIAS_LINE.search(text, start, span[0])
    start = alias.start() if alias else span[0]
    aliases = [
        line if line.startswith(" at ") or _ALIAS_LINE.match(f"{line}\n") else ""
        for line in text[start : span[0]].split("\n")
    ]
    trailer = _TRAILER.match(text, span[1], end)
    assert trailer is not None
    head, body, (first, last) = "\n".join(aliases), _copied(text, start, trailer.end()), (at - start for at in span)
    parts = ((max(lines[0] - 1, first), min(lines[1], last)) for lines in line_spans(body))
    if head != body[:first] or any(_FOREIGN_LINE.search(body, *part) for part in parts):
        body = head + _FOREIGN_LINE.sub("\n", body[first:last]) + trailer[0]
    return start, trailer.end(), body


def _copied(text: str, start: int, stop: int) -> str:
    """A part of the text, copied in pieces so that other threads can run. CPython appends in place."""
    copy = ""
    for at in range(start, stop, _COPIED_AT_ONCE):
        copy += text[at : min(at + _COPIED_AT_ONCE, stop)]
    return copy


def _attach_diagnostics(dumps: list[Dump], gaps: list[str]) -> None:
    """Give each failed pass its message, which comes before its dump or, with threads, somewhere after.

    `gaps[n]` is the text before dump `n`, and the last gap is the text after all dumps.
    """
    messages = list(map(diagnostics, gaps))
    for number, dump in enumerate(dumps):
        if dump.failed:
            dump.diagnostic = next(filter(None, messages[number:]), "The pass failed, and the log does not say why.")
    if not dumps:
        return
    last, failure = dumps[-1], find_failure(gaps[-1])
    if last.before or not last.text:
        last.diagnostic = last.diagnostic or messages[-1] or (failure.message if failure else "")
    elif not any(dump.failed for dump in dumps):
        last.later_failure = failure
