"""Cuts a pass log into its dumps, leaving out whatever else the compiler printed."""

import re
from dataclasses import dataclass
from functools import cached_property

from irstep.errors import InputError
from irstep.formats.mlir.aliases import Aliases
from irstep.formats.mlir.lexing import ALIAS_START, SYMBOL, symbol_name
from irstep.formats.mlir.logs.splicing import identity_of
from irstep.formats.mlir.reader import MODULE
from irstep.ir import Format

_HEADER = re.compile(r"// (?:-----//|\*\*\*) IR Dump (Before|After) ([^\n]*)\n?")
_HEADER_END = re.compile(r" (?://----- //|\*\*\*).*")
_ANCHOR = re.compile(rf" \('([^']*)' operation(?:: ({SYMBOL}))?\)$")
_ARGUMENT = re.compile(r"(?: \(([\w.-]*)(?:\{.*\})?\)|: ([\w.-]+)(?:\{.*\})?)$")
_OP_LINE = re.compile(r'^(?:module\b|func |"[\w.]+"\(|[a-z_]\w*\.[\w.]+ (?:\w+ )*[@{"<]).*\n?', re.M)
_CLOSING_LINE = re.compile(r"\n\}(?!.*\{[ \t]*$).*\n?", re.M)
_ALIAS_LINE = re.compile(rf"^{ALIAS_START}.*\n", re.M)
_TRAILER = re.compile(rf"(?:{ALIAS_START}.*\n?)*(?:\s*\{{-#(?s:.*?)(?:#-\}}\n?|\Z))?")
_FOREIGN_LINE = re.compile(r"\n(?![\s^}]|\Z).*")
_DIAGNOSTIC = re.compile(
    r"^(?:.*?:\d+:\d+: |loc\(.*?\): |<unknown>:0: )?error: .*(?:\n(?:[ \t].*|.*?: note: .*))*", re.M
)
_CRASH = re.compile(r"^.*(?:Assertion .* failed|LLVM ERROR|Segmentation fault|PLEASE submit a bug report).*", re.M)
_LONGEST_DIAGNOSTIC = 4_000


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

    @cached_property
    def fault(self) -> InputError | None:
        try:
            self.format.read(self.text, self.file, self.line).require_whole()
        except InputError as error:
            return error
        return None

    @property
    def op_text(self) -> str:
        """The dumped op by itself, with its aliases written out."""
        text = self.text
        start, stop = _op_span(text, 0, len(text)) or (0, len(text))
        return Aliases(text[:start], text[stop:]).expand(text[start:stop])


def cut_log(format: Format, text: str, file: str, first_line: int = 1) -> list[Dump]:
    """Where the compiler's output follows a last `Before` dump in the same stream, it is that pass's result."""
    headers = list(_HEADER.finditer(text))
    dumps: list[Dump] = []
    gaps = [text[: headers[0].start()]] if headers else []
    texts: dict[str, str] = {}
    line, counted = first_line, 0
    for header, end in zip(headers, [*(header.start() for header in headers[1:]), len(text)], strict=False):
        start, stop, body = _body(text, header.end(), end)
        line, counted = line + text.count("\n", counted, start), start
        dump = _dump(format, header, file, line, texts.setdefault(body, body))
        dump.closes_file = text.startswith("\n\n", stop)
        if body and stop == len(text) and dump.fault is not None:
            dump.text = ""
        if not dump.text:
            dump.line += text.count("\n", counted, max(counted, end - 1))
        dumps.append(dump)
        gaps.append(text[stop:end])
    _attach_diagnostics(dumps, gaps)
    if dumps and dumps[-1].before and dumps[-1].text and not dumps[-1].diagnostic:
        start, _, output = _body(text, len(text) - len(gaps[-1]), len(text))
        last = dumps[-1]
        if output and identity_of(output)[0] == MODULE:
            line += text.count("\n", counted, start)
            dumps.append(Dump(format, True, "", False, "", last.file, line, output, *identity_of(output)))
    return dumps if any(dump.text for dump in dumps) or (dumps and "-----" in headers[0][0]) else []


def _dump(format: Format, header: re.Match[str], file: str, line: int, body: str) -> Dump:
    title, target = _HEADER_END.sub("", header[2]), ""
    operator, symbol = identity_of(body) if body else (MODULE, "")
    if anchor := _ANCHOR.search(title):
        title = title[: anchor.start()]
        spelled = symbol_name(anchor[2]) if anchor[2] else ""
        target = "" if (anchor[1], spelled) == (operator, symbol) else spelled
    failed = re.search(r" Failed\b", title) is not None
    title = re.sub(r" Failed\b", "", title, count=1)
    argument = _ARGUMENT.search(title)
    name = (argument[1] or argument[2] or title[: argument.start()]) if argument else title
    return Dump(
        format, header[1] == "Before", name.strip() or "pass", failed, target, file, line, body, operator, symbol
    )


def _op_span(text: str, start: int, end: int) -> tuple[int, int] | None:
    """The printer starts the dumped op, and the line that closes it, at the margin."""
    first = _OP_LINE.search(text, start, end)
    if first is None:
        return None
    if not first[0].rstrip().endswith("{"):
        return None if first[0].startswith(("module", '"builtin.module"')) else first.span()
    last = _CLOSING_LINE.search(text, first.end() - 1, end)
    return (first.start(), last.end()) if last else None


def _body(text: str, start: int, end: int) -> tuple[int, int, str]:
    """Where the IR starts and stops, and its text. Lines that others wrote into it are blanked."""
    span = _op_span(text, start, end)
    if span is None:
        return start, start, ""
    alias = _ALIAS_LINE.search(text, start, span[0])
    start = alias.start() if alias else span[0]
    aliases = [line if _ALIAS_LINE.match(f"{line}\n") else "" for line in text[start : span[0]].split("\n")]
    trailer = _TRAILER.match(text, span[1], end)
    assert trailer is not None
    return start, trailer.end(), "\n".join(aliases) + _FOREIGN_LINE.sub("\n", text[slice(*span)]) + trailer[0]


def _attach_diagnostics(dumps: list[Dump], gaps: list[str]) -> None:
    """A failed pass's message comes before its dump, or with threads somewhere after. Gap `n` precedes dump `n`."""
    messages = ["\n".join(_DIAGNOSTIC.findall(gap)) if "error: " in gap else "" for gap in gaps]
    for number, dump in enumerate(dumps):
        if dump.failed:
            found = next(filter(None, messages[number:]), "The pass failed, and the log does not say why.")
            dump.diagnostic = found[:_LONGEST_DIAGNOSTIC]
    if dumps and dumps[-1].before:
        crash = _CRASH.search(gaps[-1])
        dumps[-1].diagnostic = (messages[-1] or (crash[0] if crash else ""))[:_LONGEST_DIAGNOSTIC]
