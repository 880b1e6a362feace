"""Says how a surviving op differs between two dumps."""

import re
from collections.abc import Mapping
from itertools import takewhile

from irstep.compare.delta import Update
from irstep.ir import Operation
from irstep.textutil import counted, shortened

_NAME = re.compile(r"%[\w.#$-]+(?:\(\w+\))?")
_LONGEST_VALUE = 40
_LONGEST_LIST = 80


def describe_update(old: Operation, new: Operation, update: Update, briefly: bool = False) -> str:
    """The rest of a sentence whose subject is the op. `briefly` leaves out the old and new values."""
    if Update.MOVED in update:
        return _describe_move(old, new)
    if (dropped := len(old.results) - len(new.results)) > 0:
        return f"drops {counted(dropped, 'result')} that nothing needs any more"
    if bool(old.blocks) != bool(new.blocks):
        return "gains a body" if new.blocks else "is left without a body"
    if len(old.blocks) != len(new.blocks):
        return f"now has {counted(len(new.blocks), 'block')} instead of {len(old.blocks)}"
    if Update.SIGNATURE in update:
        return _describe_signature(old, new, briefly)
    if Update.BLOCKS in update:
        before, after = (sum(len(block.arguments) for block in op.blocks) for op in (old, new))
        resized = [
            pair
            for pair in zip(old.blocks, new.blocks, strict=True)
            if len(pair[0].arguments) != len(pair[1].arguments)
        ]
        if len(resized) == 1 and (block := resized[0][1]).region and block is not block.region.blocks[0]:
            arguments = counted(len(block.arguments), "argument")
            return f"now has {arguments} in the block {block.name} instead of {len(resized[0][0].arguments)}"
        if before != after:
            return f"now has {counted(after, 'block argument')} instead of {before}"
        return _describe_arguments(old, new, briefly) or "changes its blocks or their arguments"
    if len(old.operands) != len(new.operands):
        return f"now has {counted(len(new.operands), 'operand')} instead of {len(old.operands)}"
    if Update.REORDERED in update:
        return "moves within its block"
    if gained := _count_control_edges(new) - _count_control_edges(old):
        return f"{'gains' if gained > 0 else 'loses'} {counted(abs(gained), 'control edge')}"
    if _count_control_edges(new):
        return "changes its operands or control edges"
    return "changes its branch targets or operands" if new.successors else "changes its operands"


def without_names(op: Operation) -> str:
    """The op on one line, with `%_` for each value."""
    return _NAME.sub("%_", op.module.format.summary(op)).rstrip(" {").removeprefix("%_ = ")


def _count_control_edges(op: Operation) -> int:
    return sum(op.module.format.link_role(op, link) == "control" for link in range(len(op.links)))


def _describe_move(old: Operation, new: Operation) -> str:
    function = new.function
    if function.label != old.function.label:
        return f"moves to {function.label}"
    if function.name != old.function.name:
        return f"moves to the new {function.name} {function.label}"
    before, after = (
        [outer.name for outer in takewhile(lambda outer: not outer.meaning.function, op.ancestors())]
        for op in (old, new)
    )
    if len(after) < len(before):
        return f"moves out of {before[0]}"
    return f"moves into {after[0]}" if len(after) > len(before) or after[:1] != before[:1] else "moves to another block"


def _describe_arguments(old: Operation, new: Operation, briefly: bool) -> str:
    """The first block argument that keeps its name and changes its type; empty if there is none."""
    short_type = new.module.format.short_type
    olds, news = ((value for block in op.blocks for value in block.arguments) for op in (old, new))
    for was, now in zip(olds, news, strict=False):
        if was.name == now.name and was.type and now.type and short_type(was.type) != short_type(now.type):
            return f"changes the type of {now.label}" + (not briefly) * _from_to(*map(short_type, (was.type, now.type)))
    return ""


def _describe_signature(old: Operation, new: Operation, briefly: bool) -> str:
    format = new.module.format
    types = [(was.type, now.type) for was, now in zip(old.results, new.results, strict=False) if was.type != now.type]
    for pair in types:
        was, now = (format.short_type(type) if type else "unknown" for type in pair)
        if was != now:
            return "changes type" + (not briefly) * _from_to(was, now)
    dropped = len(old.operands) - len(new.operands)
    if 0 < dropped == _count_constant_operands(old) - _count_constant_operands(new):
        return f"folds {counted(dropped, 'constant operand')} into its attributes"
    if phrase := _describe_attributes(old.attributes, new.attributes, briefly):
        return phrase
    if types:
        return "changes type" + (not briefly) * _from_to(types[0][0] or "unknown", types[0][1] or "unknown")
    if len(old.results) != len(new.results):
        return f"now has {counted(len(new.results), 'result')} instead of {len(old.results)}"
    if len(old.operands) != len(new.operands):
        return f"now has {counted(len(new.operands), 'operand')} instead of {len(old.operands)}"
    was, now = without_names(old), without_names(new)
    return "changes its text" + (not briefly and was != now) * _from_to(was, now)


def _describe_attributes(before: Mapping[str, str], after: Mapping[str, str], briefly: bool) -> str:
    phrases = []
    if changed := [name for name in after if name in before and before[name] != after[name]]:
        name = changed[0]
        values = _from_to(before[name], after[name]) * (not briefly and len(changed) == 1)
        phrases.append(f"changes {shortened(', '.join(changed), _LONGEST_LIST)}{values}")
    for verb, names, others in (("gains", after, before), ("loses", before, after)):
        if only := [name for name in names if name not in others]:
            phrases.append(f"{verb} the attribute{'s' * (len(only) > 1)} {shortened(', '.join(only), _LONGEST_LIST)}")
    return " and ".join(phrases)


def _count_constant_operands(op: Operation) -> int:
    return sum(value.op is not None and value.op.meaning.constant for value in op.operands)


def _from_to(old: str, new: str) -> str:
    """` from OLD to NEW`. Long texts are cut around their first difference, so that the two never look the same."""
    same = next((at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), None)
    same = min(len(old), len(new)) if same is None else same
    is_long = max(len(old), len(new)) > _LONGEST_VALUE and same > _LONGEST_VALUE // 2
    start = same - _LONGEST_VALUE // 3 if is_long else 0
    was, now = (
        "…" * bool(start) + shortened(" ".join(text[start : start + 4 * _LONGEST_VALUE].split()), _LONGEST_VALUE)
        for text in (old, new)
    )
    return f" from {was or 'nothing'} to {now or 'nothing'}"
