"""Puts a `FailedMatch` into a short sentence. Its own text quotes the whole pattern, and is slow to make."""

from __future__ import annotations

import re
import sys
from functools import lru_cache
from typing import Any, NamedTuple

from .printing import function_name

_LONGEST_VALUE = 60
_MOST_TARGETS = 3
_COMMUTING = re.compile(r"\w+\.(?:add|mul)\b")


class MatchFailure(NamedTuple):
    """Why a pattern did not match, and how far it got."""

    reason: str
    """Ends with the matcher's own word for the failure, such as `(multiple_users)`."""
    matched: int
    """How many nodes had matched by then."""
    nodes: list[Any]
    """The root, and the node at which the match failed if that is worth a look."""


def explain(failure: Any, root: Any) -> MatchFailure:
    while failure.format_string.startswith("list[") and hasattr(failure.args[-1], "format_string"):
        failure = failure.args[-1]
    kind = failure.format_string.partition(":")[0].partition(" {")[0]
    if not hasattr(failure, "_irstep_place"):
        return MatchFailure(kind, 0, [root])
    context, (pattern, node) = failure._irstep_place
    node_type = sys.modules["torch.fx"].Node
    # A pattern enters this table when its match ends, so it has the failed one and those on the way to it too.
    matched = sum(hasattr(tried, "fns") for tried in context.pattern_to_node) - hasattr(pattern, "fns")
    if kind == "no anchor found":
        reason = f"{node.name} fits the pattern's first output, but no node near it fits a further one ({kind})"
        return MatchFailure(reason, matched, [root])
    if not isinstance(node, node_type):
        wanted = f"the pattern needs {_targets(tuple(pattern.fns))}" if hasattr(pattern, "fns") else "it does not fit"
        return MatchFailure(f"an operand is {_short(node)}, and {wanted} ({kind})", matched, [root])
    is_other_op = kind == "function_mismatch" and not (node.op == pattern.op and node.target in pattern.fns_set)
    swapped = _swapped_operands(failure, pattern, node) if is_other_op else ""
    reason = f"{node.name} {_predicate(kind, is_other_op, failure, pattern, node)}{swapped} ({kind})"
    is_informative = node is not root and node.op != "placeholder" and (matched > 2 or not is_other_op)
    matched += not is_other_op or bool(swapped)
    return MatchFailure(reason, matched, [root, node] if is_informative else [root])


def _swapped_operands(failure: Any, pattern: Any, node: Any) -> str:
    """A clause for a sum or product whose other operand has the operator. The matcher never swaps operands."""
    user = failure._irstep_user[1][1] if hasattr(failure, "_irstep_user") else node
    if len(user.args) != 2 or node not in user.args or not _COMMUTING.match(_targets((user.target,))):
        return ""
    other = user.args[user.args[0] is node]
    if getattr(other, "op", None) != pattern.op or other.target not in pattern.fns_set:
        return ""
    return f"; the other operand of {user.name} is one, so try the pattern with the two swapped"


def _predicate(kind: str, is_other_op: bool, failure: Any, pattern: Any, node: Any) -> str:
    if is_other_op:
        found = "an input" if node.op == "placeholder" else _targets((node.target,))
        return f"is {found}, and the pattern needs {_targets(tuple(pattern.fns))}"
    if kind in ("function_mismatch", "args_structure"):
        return "has other arguments than the pattern"
    if kind == "multiple_users":
        users = ", ".join(user.name for user in list(node.users)[:_MOST_TARGETS])
        count, more = len(node.users), ", ..." * (len(node.users) > _MOST_TARGETS)
        return f"has {count} user{'s' * (count != 1)}, and the pattern needs {pattern.users}: {users}{more}"
    if kind == "constant_args":
        wanted = failure.kwargs["pattern"] if "pattern" in failure.kwargs else failure.args[-1]
        return f"has the argument {_short(failure.args[1])}, and the pattern needs {_short(wanted)}"
    if kind == "repeated pattern differs":
        return "is not the node that the pattern has matched for this operand elsewhere"
    return "does not fit the pattern"


@lru_cache(maxsize=1024)
def _targets(targets: tuple[Any, ...]) -> str:
    names = [target if isinstance(target, str) else function_name(target) for target in targets]
    names = [name for name in names if name.rpartition(".")[0] not in names]  # an operator covers its overloads
    listed = " or ".join(name.replace("torch.ops.", "") for name in names[:_MOST_TARGETS])
    return listed + " or the like" * (len(names) > _MOST_TARGETS)


def _short(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
