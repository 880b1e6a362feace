"""Writes HLO: the current names in the text that was read, and the text of new instructions."""

from collections.abc import Iterator, Mapping, Sequence

from irstep.formats.hlo import syntax
from irstep.formats.hlo.syntax import bare
from irstep.formats.scanning import Span
from irstep.ir import Kind, Operation, Value
from irstep.textutil import splice

LITERAL_KEYS = {"constant": "value", "parameter": "number"}
"""For these opcodes, the name of the attribute that holds the text in parentheses."""

_CALLEE_KEYS = {
    "fusion": ("calls",),
    "async-start": ("calls",),
    "while": ("condition", "body"),
    "select-and-scatter": ("select", "scatter"),
}
_CALLEE_LIST_KEYS = {"conditional": "branch_computations", "custom-call": "called_computations"}


def fill(op: Operation) -> str:
    text = op.text
    if not op.results:
        return "" if op.name == syntax.ROOT else text
    result = op.results[0]
    if op.name == syntax.COMPUTATION:
        if not text:  # loose instructions have no header
            return text
        opening = syntax.OPENING.parts(text)
        return text if bare(opening[2]) == bare(result.name) else splice(text, [(opening.span(2), result.name)])
    found = syntax.INSTRUCTION.parts(text)
    root, name, shape, opcode, inside, attributes = found.groups()
    changes = []
    if op.alive and bool(root) != _needs_root_mark(op):
        changes.append((found.span(1), "" if root else "ROOT "))
    if name != result.name and bare(name) != bare(result.name):
        changes.append((found.span(2), result.name))
    if shape and result.type and shape != result.type:
        changes.append((found.span(3), result.type))
    if opcode != op.name:
        changes.append((found.span(4), op.name))
    if not syntax.holds_literal(opcode) and inside != ", ".join([value.name for value in op.operands]):
        changes.append((found.span(5), _fill_operands(inside, op.operands)))
    if op.links or syntax.CONTROL in attributes:
        changes.append((found.span(6), splice(attributes, _link_changes(attributes, op.links))))
    return splice(text, changes) if changes else text


def _needs_root_mark(op: Operation) -> bool:
    for user, _ in op.results[0].use_set:
        if user.name == syntax.ROOT:
            return bool(user.text) or op.next is not user  # without a mark, the last instruction is the root
    return False


def _fill_operands(inside: str, operands: Sequence[Value]) -> str:
    slots = syntax.operand_slots(inside) or []
    if len(slots) != len(operands):
        return ", ".join(value.name for value in operands)
    changes = []
    for (shape, name), value in zip(slots, operands, strict=True):
        if bare(inside[slice(*name)]) != bare(value.name):
            changes.append((name, value.name))
            if shape[0] >= 0 and value.type:
                changes.append((shape, value.type))
    return splice(inside, changes)


def _link_changes(text: str, links: Sequence[Value]) -> Iterator[tuple[Span, str]]:
    """The spans to respell for the op's links.

    The links are the callees in the order of the text, then the control predecessors.
    """
    taken = 0
    control = syntax.Attribute(syntax.CONTROL, "", (len(text), len(text)))
    for attribute in syntax.split_attributes(text):
        if attribute.key in syntax.CALLEE_KEYS:
            count = len(syntax.names_in(attribute))
            yield from _relink(attribute, links[taken : taken + count])
            taken += count
        elif attribute.key == syntax.CONTROL:
            control = attribute
    yield from _relink(control, links[taken:])


def _relink(attribute: syntax.Attribute, links: Sequence[Value]) -> Iterator[tuple[Span, str]]:
    if list(map(bare, syntax.names_in(attribute))) != [bare(link.name) for link in links]:
        names = _list_of(links) if attribute.value[:1] in "{" else "".join(link.name for link in links)
        yield attribute.span, f", {attribute.key}={names}" if links else ""


def _list_of(links: Sequence[Value]) -> str:
    return "{" + ", ".join(link.name for link in links) + "}"


def attributes_of(op: Operation) -> tuple[syntax.Attribute, ...]:
    """The op's attributes as the text has them, so the names of callees may be out of date."""
    if not op.results or op.name == syntax.COMPUTATION:
        return ()
    return syntax.split_attributes(syntax.INSTRUCTION.parts(op.text)[6])


def is_callee(op: Operation, link: int) -> bool:
    """Whether a link names a computation, and not a control predecessor."""
    kind = op.links[link].kind
    if kind is Kind.EXTERNAL:
        return link < syntax.count_callees(syntax.INSTRUCTION.parts(op.text)[6])
    return kind is Kind.SYMBOL


def sigil(op: Operation) -> str:
    """`%` if the text around the op writes names with it."""
    parent = op.parent
    around = parent.results if parent and parent.results else op.results
    return "%" if around and around[0].name.startswith("%") else ""


def compose(op: Operation, attributes: Mapping[str, str], like: Operation | None) -> str:
    if len(op.results) != 1:
        raise ValueError("an HLO instruction has exactly one result; give it a tuple shape for several")
    result, written = op.results[0], dict(attributes)
    result.name = sigil(op) + bare(result.name)
    if op.name in LITERAL_KEYS:
        if LITERAL_KEYS[op.name] not in written:
            raise ValueError(f"an HLO {op.name} needs the attribute {LITERAL_KEYS[op.name]!r}")
        inside = written.pop(LITERAL_KEYS[op.name])
    else:
        inside = ", ".join(value.name for value in op.operands)
    if op.links:
        callees = [link for link in op.links if link.kind is Kind.SYMBOL]
        op.links = [*callees, *(link for link in op.links if link.kind is not Kind.SYMBOL)]
        if callees and syntax.CALLEE_KEYS.isdisjoint(written):
            written |= _name_callees(op.name, callees)
    else:
        op.links = _links_named_in(written, op)
    if like is not None and op.name != "parameter":
        written |= {key: value for key, value, _ in attributes_of(like) if key == "metadata" and key not in written}
    shape = f"{result.type} " if result.type else ""
    tail = "".join(f", {key}={value}" for key, value in written.items())
    return syntax.INSTRUCTION.parts(f"  {result.name} = {shape}{op.name}({inside}){tail}\n").string


def _name_callees(opcode: str, callees: Sequence[Value]) -> dict[str, str]:
    if opcode in _CALLEE_LIST_KEYS:
        return {_CALLEE_LIST_KEYS[opcode]: _list_of(callees)}
    return {key: callee.name for key, callee in zip(_CALLEE_KEYS.get(opcode, ("to_apply",)), callees, strict=True)}


def _links_named_in(attributes: Mapping[str, str], op: Operation) -> list[Value]:
    wanted = [(value, op.module.body) for key, value in attributes.items() if key in syntax.CALLEE_KEYS]
    if syntax.CONTROL in attributes and op.block:
        wanted.append((attributes[syntax.CONTROL], op.block))
    links = []
    for names, block in wanted:
        known = {bare(result.name): result for other in block for result in other.results}
        for name in syntax.NAME.findall(names):
            if bare(name) not in known:
                raise ValueError(f"nothing is called {name}")
            links.append(known[bare(name)])
    return links
