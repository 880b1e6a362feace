"""The part of a format that leads from a compiler's error message to the op that it is about."""

import re
from collections.abc import Sequence

from irstep.ir.lookup import comes_from
from irstep.ir.nodes import Operation

_PLACE = re.compile(r"""([^\s"'(:]+)"?:(\d{1,9})\b""")


class Diagnostics:
    """Reads a compiler's error messages. The default knows only `FILE:LINE`."""

    locations_switch = ""
    """The compiler's switch that puts source locations in its dumps, if they have none by default."""

    def ops_named_in(self, message: str, ops: Sequence[Operation]) -> list[Operation]:
        """Those of the ops that fit all that the message says of the op at fault; none if it names no op."""
        place = _PLACE.search(message.partition("\n")[0])
        return [op for op in ops if comes_from(op, place[1], int(place[2]))] if place else []


BY_LOCATION = Diagnostics()
