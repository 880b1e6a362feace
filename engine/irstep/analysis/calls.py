"""Which functions an op calls."""

from collections.abc import Container, Iterator

from irstep.ir import Kind, Operation


def callees(op: Operation) -> list[Operation]:
    """The functions of the module that the op calls directly."""
    role = op.module.format.link_role
    links = (link for number, link in enumerate(op.links) if link.kind is Kind.SYMBOL and role(op, number) == "callee")
    return [link.owner for link in links if isinstance(link.owner, Operation)]


def callees_first(op: Operation, known: Container[Operation]) -> Iterator[Operation]:
    """The functions that the op calls, directly or not, each after its own callees unless they call it back.

    It leaves out those in `known` and does not look into them, so a cache of all callees fills in linear time.
    """
    entered: set[Operation] = set()
    pending = [(callee, False) for callee in callees(op)]
    while pending:
        function, is_expanded = pending.pop()
        if is_expanded:
            yield function
        elif function not in known and function not in entered:
            entered.add(function)
            pending.append((function, True))
            pending += [(callee, False) for inner in function.walk() if inner.links for callee in callees(inner)]
