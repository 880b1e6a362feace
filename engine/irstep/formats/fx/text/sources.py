"""Where a node came from: its source line, and its place among the model's modules."""

from functools import lru_cache

from irstep.formats.fx.text.syntax import call_of, source_comment
from irstep.formats.scanning import Regex
from irstep.ir import Operation, SourceLine

_FILE = Regex(r"\A(?>.*?File: )([^\n]*?):(\d{1,9})(?: in ([^,\n]*+))?, code: ?([^\n]*+)")
_MODULE = Regex(r"""['"](?::|,) \((?:'([^']*+)'|"([^"]*+)"), """)
_ROOT = Regex(r"""(?:getattr\()*+[LG]\[['"]\w++['"]\]""")
_PART = Regex(r"\w++")


def location(op: Operation) -> list[SourceLine]:
    found = None if op.regions else _FILE.match(source_comment(op.text))
    return [SourceLine(found[1], int(found[2]), found[4].strip())] if found else []


def scope(op: Operation) -> tuple[str, ...]:
    """The modules in the node's `nn_module_stack`; without one, those in the name of the member that it uses."""
    if op.regions:
        return ()
    if "nn_module_stack" in op.text:
        return _scope_in(source_comment(op.text))
    call = call_of(op)
    return () if op.links else module_path(call.member.rpartition(".")[0] if op.name == "get_attr" else call.member)


@lru_cache(maxsize=1024)
def _scope_in(comment: str) -> tuple[str, ...]:
    modules = _MODULE.findall(comment.partition("File: ")[0])
    path = _ROOT.sub("", "".join(modules[-1])) if modules else ""
    return () if path.startswith("_empty_nn_module_stack") else module_path(path)  # export's mark for no module


def module_path(path: str) -> tuple[str, ...]:
    """The modules in a dotted path: `encoder.layer.0.output` gives `encoder`, `layer.0` and `output`."""
    names: list[str] = []
    for part in _PART.findall(path):
        if part.isdecimal() and names and not names[-1].rpartition(".")[2].isdecimal():
            names[-1] += f".{part}"
        elif part != "_modules":
            names.append(part)
    return tuple(names)


def source_function(op: Operation) -> str:
    """The function of the node's source line."""
    found = None if op.regions else _FILE.match(source_comment(op.text))
    return (found[3] or "") if found else ""
