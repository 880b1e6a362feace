"""The debug log's lines and pattern names, as in LLVM 17 and later. Nothing here needs the lines' prefixes."""

import re

_ADDRESS = r"\((?P<{}>(?:0x)?[0-9a-fA-F]+)\)"
PREFIX = re.compile(r"^\[[\w .:/-]{1,160}\](?: [\w./]+\.(?:cpp|h):\d+)? ?", re.M)
"""What LLVM 21 and later put before each line: the debug type, with its level or its source line."""

VISIT = re.compile(r"ing operation : (?:'[^'\n]*' ?)?\((?:0x)?[0-9a-fA-F]+\) \{")
ENTRY = re.compile(
    r"(?=[PL}*T])(?:"
    r"(?P<visit>(?P<driver>Process|Legaliz)ing operation : (?:'(?P<visited>[^'\n]*)' ?)?"
    + _ADDRESS.format("visited_at")
    + r" \{)"
    r"|(?P<close>\} -> (?P<result>success|failure|SUCCESS|FAILURE)\b(?: : (?P<why>.*))?)"
    r"|(?P<change>\*\* (?P<verb>Insert|Replace|Erase|Modified) *: '(?P<changed>[^'\n]*)' ?"
    + _ADDRESS.format("changed_at")
    + r"(?P<detached> \(was detached\))?)"
    r"|(?P<reason>\*\* (?:Match )?Failure : (?P<message>.*))"
    r"|(?P<pattern>\* Pattern (?P<named>.{0,4000}?) ?: '[^'\n]*' \{)"
    r"|(?P<fold>\* Fold \{)"
    r'|(?P<trying>Trying to match "(?P<tried>.*)")'
    r"|(?P<ir>\*\*\* IR Dump After (?:Pattern Application|Successful Folding) \*\*\*)"
    r")"
)
"""One entry. `lastgroup` says which kind."""

OWN_PRINT = re.compile(r"(?:Module after |internal IR Dump After: ).*\n(?=#\w+ = |module\b)")
"""The heading under which a pass prints the module between two of its stages, as Triton's do."""

GENERIC_OP = re.compile(r'(?:%(?P<number>\d+)(?::\d+)? = )?"(?P<name>[^"\n]+)"\((?P<operands>[^()\n]*)\)(?P<rest>.*)')
_LINES_OF_ONE_SOURCE = re.compile(r"(\[[^\]\n]*\.cpp:\d+[^\]\n]*\]).*+(?:\n\1.*+)*+")
_INNERMOST_ARGUMENTS = re.compile(r"<[^<>]*>")


def end_of_entries(text: str, start: int, stop: int) -> int:
    """Where the text that follows a debug log begins, such as the compiler's output. `start` if there is no log."""
    rule = text.rfind("//===---", start, stop)
    return start if rule < 0 or not VISIT.search(text, start, stop) else text.find("\n", rule, stop) + 1 or stop


def end_of_message(text: str, position: int, stop: int) -> int:
    """The end of the message at a position, if its lines name the source line that wrote them; else that position."""
    found = _LINES_OF_ONE_SOURCE.match(text, text.rfind("\n", 0, position) + 1, stop)
    return found.end() if found else position


def short_name(debug_name: str) -> str:
    """A pattern's C++ name without namespaces and template arguments, as Clang, GCC or MSVC spell those."""
    name, count = debug_name, 1
    while count:
        name, count = _INNERMOST_ARGUMENTS.subn("", name)
    return name.rpartition("::")[2].strip().removeprefix("struct ").removeprefix("class ")
