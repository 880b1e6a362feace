"""One node as different printings show it: a listing has no types and no quotes, and a `.pt2` file has no tuples."""

import re

from irstep.formats.fx.text.syntax import statement_of
from irstep.formats.fx.text.tensor_types import same_type
from irstep.ir import Operation
from irstep.ir.forms import FormPairing, PrintedForms

_PLAIN = str.maketrans("()", "[]", "'\" ")
_DEVICE = re.compile(r"(?:torch\.)?device\(type='(\w+)'(?:, index=(\d+))?\)")


def _arguments(op: Operation, is_listed: bool) -> str | None:
    statement = statement_of(op)
    if statement is None or statement.call is None:
        return None
    call = statement.call
    text = ",".join([call.member, *call.args, *map("=".join, call.kwargs)])
    if is_listed:  # a listing spells a device `cuda:0`
        text = _DEVICE.sub(lambda found: ":".join(filter(None, found.groups())), text)
    return text.translate(_PLAIN).replace(",]", "]") if is_listed or "higher_order" in op.name else text


class _FxForms(PrintedForms):
    def align(self, old: Operation, new: Operation) -> FormPairing | None:
        statements = [found for found in map(statement_of, (old, new)) if found]
        if old.name != new.name or len(statements) < 2 or not (old.results and new.results):
            return None
        is_listed = statements[0].is_listed != statements[1].is_listed
        was, now = old.result.type, new.result.type
        if _arguments(old, is_listed) != _arguments(new, is_listed) or (was and now and not same_type(was, now)):
            return None
        return FormPairing(old.operands, new.operands, True, (), "")


FORMS = _FxForms()
