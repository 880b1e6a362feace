"""Splits XLA's log into compilations and passes, without yet parsing what the passes report."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from irstep.errors import InputError
from irstep.ir.dumps import TextFile

# Abseil's prefix has a thread id; TensorFlow's older one has none. Launchers may put their own text in front.
_LINE = re.compile(
    r"^[^\n]{0,80}?(?:I\d{4} [\d:.]++ ++(\d++) |\d: I )\S*?"
    r"(?:hlo_(?:pass_pipeline|computation|instruction|cse|dce|constant_folding)"
    r"|algebraic_simplifier|instruction_fusion|dump)"
    r"\.cc:\d++\] ++(?!Visiting )(.*+(?:\n(?:\t|  old ).*+)*+)",
    re.MULTILINE,
)
_PIPELINE = re.compile(r"Running HLO pass pipeline on module (.*?): (.*)")
_DUMP = re.compile(r"Dumping (?:[^/ ]*\.)?(module_\d+)\..*?\.(\d{4,9})\.[^./]+\.after[_ ].*\.txt to ")
_LOG_NAME = re.compile(r"(?!.*module_\d+\.)(?:[^.]*|.*\.(?:log|txt|err|out|stderr))")
_REPORTS = (
    *("transformed %", "Removing ", "Replaced ", "Constant folded", "Unreachable roots:%"),
    *("Considering fusion of", "not fusing operand", "Not fusing %", "Operand (%", "Fusing %", "created new fusion"),
    *("Multi-output fusing %", "Sinking broadcast", "old user: ", "new user: ", "new broadcast: "),
)
_SOURCES = ("hlo_pass_pipeline.cc", "hlo_computation.cc", "instruction_fusion.cc")
END = "pipeline-end"


@dataclass
class PassLog:
    """What XLA logged during one pass, or during one stage of a pass that dumps several times."""

    name: str
    """As file names spell it."""
    pipeline: bool = False
    """Whether this marks the start of a pipeline instead."""
    lines: list[str] = field(default_factory=list)
    dump: int | None = None
    """The counter of the dump that follows, if the log names its dumps."""

    @property
    def has_only_refusals(self) -> bool:
        """Whether this is a fusion pass that considered fusions and made none."""
        return any(line.startswith("Considering") for line in self.lines) and not any(
            line.startswith(("Fusing", "Multi-output", "transformed", "Removing")) for line in self.lines
        )


@dataclass(eq=False)
class CompilationLog:
    """The passes that one thread ran on one module."""

    title: str
    folder: str
    """The folder of the log's file. The log covers the dumps in it and below it."""
    passes: list[PassLog] = field(default_factory=list)
    module: str = ""
    """Such as `module_0003`, if the log names its dumps."""


def in_file_name(name: str) -> str:
    return re.sub(r"[/\\\[\] ]", "_", name)


def find_compilations(files: Sequence[TextFile]) -> list[CompilationLog] | None:
    """The compilations in the logs of a dump directory, in the order in which they started. None if it has no log."""
    logs = list(_logs(files))
    if not logs:
        return None
    return [compilation for name, text in logs for compilation in _split(text, name[: name.rfind("/") + 1])]


def _logs(files: Sequence[TextFile]) -> Iterator[tuple[str, str]]:
    for file in files:
        if _LOG_NAME.fullmatch(file.name.rpartition("/")[2]):
            try:
                text = file.read()
            except InputError:  # a binary file that lies beside the dumps
                continue
            if any(source in text for source in _SOURCES):
                yield file.name, text


def _split(text: str, folder: str) -> list[CompilationLog]:
    found: list[CompilationLog] = []
    running: dict[str, CompilationLog] = {}
    for thread, line in _LINE.findall(text):
        current, message = running.get(thread), line.rstrip()
        if message.startswith(_REPORTS):
            if current:
                current.passes[-1].lines.append(message)
        elif message.startswith("Replacing "):
            if current and current.passes[-1].name == "algsimp":  # elsewhere these are details of a larger change
                current.passes[-1].lines.append(message)
        elif pipeline := _PIPELINE.match(message):
            title, name = map(in_file_name, pipeline.groups())
            if current is None or title != current.title or name == current.passes[0].name:
                current = running[thread] = CompilationLog(title, folder)
                found.append(current)
            current.passes.append(PassLog(name, pipeline=True))
        elif current and message.startswith("HLO pass "):
            current.passes.append(PassLog(in_file_name(message.removeprefix("HLO pass "))))
        elif current and (dump := _DUMP.match(message)):
            current.module, current.passes[-1].dump = dump[1], int(dump[2])
            current.passes.append(PassLog(""))
    return found
