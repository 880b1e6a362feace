"""Writes FX text: the current names in the text that was read, and the text of new nodes."""

from collections.abc import Mapping, Sequence

from irstep.formats.fx.text import calls, syntax
from irstep.formats.fx.text.arguments import call_from
from irstep.formats.fx.text.calls import HOLE, Call
from irstep.formats.fx.text.headers import GraphHeader, header_of
from irstep.formats.fx.text.syntax import INHERITED, LISTED, Statement
from irstep.formats.scanning import Regex, Span
from irstep.ir import Block, Kind, Operation, Region, Value
from irstep.ir.printer import indentation
from irstep.ir.snippets import is_snippet
from irstep.textutil import splice

_SIGNATURE_OUTPUTS = Regex(r"# outputs\n((?:[ \t]++\w*+: [^\n]*+\n)++)")
_SIGNATURE_NAME = Regex(r"(?m)^[ \t]++(\w*+):")
_WRAPPING = Regex(rf"({calls.SKIPPED_STRING})|#[^\n]*+|\Apytree\.tree_unflatten\(|, self\._out_spec\)\Z")
_USERS = Regex(r"(?m)^([ \t]*+%(\w++) : [^\n=]*?users=)\d++")


def fill(node: Operation | Block | Region) -> str:
    if not isinstance(node, Operation):
        return _fill_signature(node) if isinstance(node, Region) and "# outputs" in node.text else node.text
    if node.regions:
        return _fill_header(node) if node.name == calls.GRAPH else node.text
    statement = syntax.parse(node.text)
    if statement is None:
        return node.text
    if statement.call is None:
        return _lead(node, statement) + _with_users(statement.text, node.block)
    return _lead(node, statement) + fill_statement(node, statement)


def _lead(op: Operation, statement: Statement) -> str:
    """The lines above the statement. An inherited comment is printed only if the op before has another one."""
    lead = statement.lead
    if not lead.lstrip(" \t").startswith(INHERITED):
        return lead
    inherited, _, rest = lead.partition("\n")
    if op.alive and op.previous and syntax.source_comment(op.previous.text) == syntax.source_comment(op.text):
        return rest
    return rest + "\n" * (op.previous is not None) + inherited.replace(INHERITED, "#", 1) + "\n"


def fill_statement(op: Operation, statement: Statement) -> str:
    """The op's statement with the current names, without the comments above it."""
    parts, names = statement.parts, tuple([value.name for value in op.operands])
    changes: list[tuple[Span, str]] = []
    if len(names) != len(statement.references):
        changes.append((parts["code"], _with_other_count(op, statement)))
    elif names != statement.references:
        changes.append((parts["code"], filled(statement.template, names)))
    if op.results:
        result = op.results[0]
        if result.name != statement.part("name"):
            changes.append((parts["name"], result.name))
        if "type" in parts and result.type and result.type != statement.part("type"):
            changes.append((parts["type"], result.type))
        if "again" in parts and names:
            changes.append((parts["again"], names[0]))
        if "users" in parts and op.alive and not is_snippet(op.module):
            changes.append((parts["users"], str(_count_users(result))))
    if "frees" in parts and op.alive:
        written = statement.part("frees")[1:].split()[:-1:2]
        dying = {value.name for value in [*op.operands, *op.results] if value.name in written and _dies_at(value, op)}
        if not dying.issuperset(written):
            kept = [name for name in written if name in dying]
            changes.append((parts["frees"], f";  {' = '.join(kept)} = None" if kept else ""))
    return splice(statement.text, changes) if changes else statement.text


def _with_other_count(op: Operation, statement: Statement) -> str:
    """The code of an op that has gained or lost operands, which no longer fit the places in its text."""
    names = [value.name for value in op.operands]
    if op.name == calls.OUTPUT:
        return calls.as_tuple(names)
    spare = names[len(statement.references) :]
    code = filled(statement.template, [*names, *["None"] * len(statement.references)])
    if not spare:
        return code.replace("%None", "None")
    call = Call(op.name, (HOLE,) * len(names), member=syntax.call_of(op).member)
    template = calls.listed_template(call).partition("]")[2] if statement.is_listed else calls.python_template(call)
    return filled(template, names)


def filled(template: str, names: Sequence[str]) -> str:
    """The template with a name in each hole."""
    first, *rest = template.split(HOLE)
    return first + "".join([name + piece for name, piece in zip(names, rest, strict=False)])


def _count_users(value: Value) -> int:
    return len({user for user, _ in value.use_set})


def _dies_at(value: Value, op: Operation) -> bool:
    position = op.position()
    return all(user.block is not op.block or user.position() <= position for user, _ in value.use_set)


def _with_users(text: str, body: Block | None) -> str:
    """The text with the current number of users on each line that lists a placeholder."""
    if body is None or body.parent is None or "users=" not in text or is_snippet(body.parent.module):
        return text
    users = {value.name: _count_users(value) for value in body.arguments}
    return _USERS.sub(lambda line: f"{line[1]}{users[line[2]]}" if line[2] in users else line[0], text)


def _fill_header(graph: Operation) -> str:
    header, text = header_of(graph.text), graph.text
    if header is None or not graph.blocks:
        return text
    body = graph.blocks[0]
    arguments = body.arguments
    if [(value.name, value.type) for value in arguments] == list(header.inputs):
        return _with_users(text, body)
    late = [found for op in body if op.name == calls.PLACEHOLDER and (found := syntax.parse(op.text))]
    renamed = {found.part("name"): "" if found.is_listed else found.references[0] for found in late}
    inputs = [(name, value.type) for value in arguments if (name := renamed.get(value.name, value.name))]
    if inputs != list(header.inputs):
        text = text[: header.signature] + signature(header, inputs)
    return _with_users(text, body)


def signature(header: GraphHeader, inputs: Sequence[tuple[str, str | None]]) -> str:
    """The line with `def` or `graph` for these inputs, with a listing's placeholders."""
    indent = header.indent
    if header.is_listed:
        name = "" if header.name == calls.GRAPH else f" {header.name}"
        lines = [f"{indent}    %{input} : [num_users=0] = placeholder[target={input}]\n" for input, _ in inputs]
        return f"{indent}graph{name}():\n{''.join(lines)}"
    parameters = ["self", *(f'{name}: "{type}"' if type else name for name, type in inputs)]
    return f"{indent}def {header.name if header.depth < 0 else 'forward'}({', '.join(parameters)}):\n"


def _fill_signature(region: Region) -> str:
    """An exported program's `Graph signature`, with the current names of its outputs."""
    text, entry = region.text, region.blocks[0].first
    output = entry.blocks[0].last if entry and entry.blocks else None
    listed = _SIGNATURE_OUTPUTS.search(text)
    if listed is None or output is None or output.name != calls.OUTPUT:
        return text
    items = calls.split_items("".join(syntax.call_of(output).args)[1:-1])
    names = list(_SIGNATURE_NAME.finditer(text, *listed.span(1)))
    spans = [name.span(1) for name, item in zip(names, items, strict=False) if item == HOLE]
    if len(names) != len(items) or len(spans) != len(output.operands):
        return text
    return splice(text, [(span, value.name) for span, value in zip(spans, output.operands, strict=True)])


def output_layout(call: Call) -> str:
    """What a `return` gives, without the brackets, comments and `pytree` call around the list of its outputs."""
    text = _WRAPPING.sub(lambda found: found[1] or "", "".join(call.args))
    return ",".join(calls.split_items(text[1:-1] if text[:1] + text[-1:] in ("()", "[]") else text))


def style_of(block: Block | None) -> tuple[bool, str]:
    """Whether the block's graph is a listing, and the indentation of its nodes."""
    graph = block.parent if block else None
    header = header_of(graph.text) if graph else None
    for op in block or ():
        if (found := syntax.parse(op.text)) and (header or "name" in found.parts):
            return header.is_listed if header else bool(LISTED.match(found.text)), indentation(found.text)
    return (header.is_listed, f"{header.indent}    ") if header else (False, "")


def compose(op: Operation, attributes: Mapping[str, str], like: Operation | None) -> str:
    if len(op.results) != (op.name != calls.OUTPUT):
        raise ValueError("an FX node has exactly one result; take the items of a tuple with operator.getitem")
    text = statement_text(op, call_from(op, attributes), like)
    # A constant is written into the call, as in the text that PyTorch prints.
    op.operands = [
        value for value in op.operands if value.kind is not Kind.LITERAL or not syntax.is_literal(value.name)
    ]
    found = syntax.parse(text)
    if found is None or found.call is None or len(found.references) != len(op.operands):
        raise ValueError(f"`{text.strip().splitlines()[-1].strip()}` is not a node of an FX graph")
    op.name = found.call.operator
    return text


def statement_text(op: Operation, call: Call, like: Operation | None) -> str:
    """The text of an op that makes this call, with the source comment of `like`."""
    is_listed, indent = style_of(op.block)
    names = [value.name for value in op.operands]
    if not op.results:
        return f"{indent}return {filled(call.args[0], names)}\n"
    result = op.results[0]
    if is_listed:
        marked = [HOLE * (value.kind is Kind.LITERAL) + value.name for value in op.operands]  # a literal has no `%`
        code = filled(calls.listed_template(call), marked).replace(f"%{HOLE}", "")
        return f"{indent}%{result.name} : [num_users=0] = {code}\n"
    code, target = filled(calls.python_template(call), names), result.name
    target += f': "{result.type}"' if result.type else ""
    comment = syntax.source_comment(like.text) if like and not like.regions else ""
    lead = f"{indent}{INHERITED}{comment}\n" if comment else ""
    if call.operator in calls.IN_PLACE_OPERATORS and names:
        return f"{lead}{indent}{code};  {target} = {names[0]}\n"
    return f"{lead}{indent}{target} = {code}\n"
