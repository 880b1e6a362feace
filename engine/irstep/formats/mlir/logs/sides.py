"""Pairs the dumps before and after each run of a pass."""

from irstep.formats.mlir.logs.dumps import Dump
from irstep.formats.mlir.logs.placing import likest
from irstep.formats.mlir.reader import MODULE


def pair_sides(dumps: list[Dump]) -> dict[Dump, Dump]:
    """Each `Before` dump with the `After` dump of the same run of its pass, and the other way round."""
    waiting: dict[tuple[str, str], list[Dump]] = {}
    partners: dict[Dump, Dump] = {}
    # Threads may run a pass on several ops of one name at once. But with `after-change`, a lone `Before` is over.
    has_all_sides = 2 * sum(dump.before for dump in dumps) == len(dumps)
    for dump in dumps:
        key = dump.name, dump.target or ((dump.symbol or dump.operator) if dump.operator != MODULE else "")
        if not dump.text and waiting:
            key = next((other for other in reversed(waiting) if other[0] == dump.name), key)
        befores = waiting.pop(key, [])
        if dump.before:
            befores = [*befores, dump] if has_all_sides else [dump]
        elif befores:
            before = likest(dump, befores) if len(befores) > 1 else befores[0]
            partners[before], partners[dump] = dump, before
            befores.remove(before)
        if befores:
            waiting[key] = befores
    return partners
