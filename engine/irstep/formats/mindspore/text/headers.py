"""The lines around the calls: the file's preamble, and the header of each graph."""

import re
from functools import lru_cache

from irstep.formats.scanning import Regex

ENTRY = Regex(r"^# ?IR entry *: @(\S[^\n]*?)(?=[ \t]*+$)", re.MULTILINE)
GRAPH = Regex(
    r"^subgraph (?=[^\n]*\) \{[ \t]*+$)(?P<name>@[^\n]+?)(?> parent: \[subgraph @[^\n]+?\](?=\()|(?=\((?:%para|\))))"
    r"\((?P<parameters>[^\n]*)\) \{[ \t]*+(?:\n|\Z)",
    re.MULTILINE,
)
TOP_PARAMETER = Regex(
    r"^(%para[^\s:]*+\S*?)(?: = [^\n]*?)? ?: (<[^\n>]*+[^\n]*?>)(?: +:[^\n]*+|[ \t]*+)\n", re.MULTILINE
)
PARAMETER_TYPES = Regex(r"^# Parameters: \d+, (\([^\n]*\))", re.MULTILINE)
TOTAL = Regex(r"^((?:# ?)?Total (?:number of )?(subgraph|param|cnode|node)s? *: )(\d{1,18})", re.MULTILINE)

_PARAMETER = Regex(r"%?para(\d*)(?:_|$)(.*)", re.DOTALL)


def totals(preamble: str) -> dict[str, int]:
    """How many of each thing the preamble counts."""
    lines = (preamble.rfind("\n", 0, word.start()) + 1 for word in re.finditer("Total", preamble))
    return {total[2]: int(total[3]) for line in lines if (total := TOTAL.match(preamble, line))}


def header_parameters(listed: str) -> list[str]:
    return [name.partition(": <")[0].strip() for name in re.split(r", (?=%para)", listed) if name]


@lru_cache(maxsize=16_384)
def split_parameter(spelling: str) -> tuple[str, str] | None:
    """The number and bare name in `%para3_weight`. Parameters that were never numbered have no number, or 0."""
    parts = _PARAMETER.fullmatch(spelling)
    return (parts[1].lstrip("0"), parts[2]) if parts else None


def bare_name(parameter: str) -> str:
    """The spelling of the parameter when it is called."""
    parts = split_parameter(parameter)
    return parts[1] if parts else parameter
