"""How values pass through MindSpore's tuples, for the matcher."""

import re

from irstep.ir import Operation, Value
from irstep.ir.matching import MatchingHints

_INDEX = re.compile(r"(\d{1,9})\)?$")


class MindSporeMatching(MatchingHints):
    def tuple_element(self, op: Operation, producer: Operation) -> Value | None:
        if (op.name, producer.name) != ("TupleGetItem", "MakeTuple") or op.operands[-1].owner is not None:
            return None
        index = _INDEX.search(op.operands[-1].name)
        return producer.operands[int(index[1])] if index and int(index[1]) < len(producer.operands) else None


HINTS = MindSporeMatching()
