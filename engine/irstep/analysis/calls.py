"""What an op calls."""

from irstep.ir import Operation


def callees(op: Operation) -> list[Operation]:
    role = op.module.format.link_role
    owners = (link.owner for number, link in enumerate(op.links) if role(op, number) == "callee")
    return [owner for owner in owners if isinstance(owner, Operation)]


def called_ops(op: Operation) -> list[Operation]:
    """The callees that have no identity of their own, as HLO's computations, with their ops; and so on from those."""
    found, seen = [op], set()
    for caller in found:
        for callee in callees(caller) if caller.links else ():
            if callee not in seen and callee.meaning.pure:
                seen.add(callee)
                found += callee.walk()
    return found[1:]
