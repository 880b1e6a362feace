"""What must hold of every picture, and inputs to draw."""

from collections import Counter
from itertools import combinations, pairwise
from textwrap import indent

from irstep.jobs import Job, plan
from irstep_viewer.picture.metrics import chip_box
from irstep_viewer.picture.scene import Box


def traced(text, *passes, step=0):
    cursor = plan(Job(path="<text>", text=text, passes=passes)).finish()
    cursor.seek(step)
    return cursor


def step_between(before, after):
    """A cursor on the first step of a pass that turns one MLIR text into another."""
    before, after = (text if "module" in text else f"module {{\n{indent(text, '  ')}}}\n" for text in (before, after))
    log = f"// -----// IR Dump Before P (p) //----- //\n{before}\n// -----// IR Dump After P (p) //----- //\n{after}\n"
    return traced(log, step=1)


def function(*lines, result):
    body = "".join(f"  {line}\n" for line in lines)
    return f"func.func @f(%a: f32, %b: f32) -> f32 {{\n{body}  return {result} : f32\n}}\n"


NAME_REUSED = (
    function("%0 = math.exp %a : f32", "%1 = math.tan %b : f32", "%2 = math.sin %0 : f32", result="%2"),
    function("%0 = math.cos %a : f32", "%1 = math.cos %0 : f32", "%2 = math.sin %1 : f32", result="%2"),
)
"""Two dumps. The first step between them makes a new `%1`, and the second erases the old one."""


def chain(length):
    lines = [f"%{n} = arith.addf {f'%{n - 1}' if n else '%a'}, %b : f32" for n in range(length)]
    return function(*lines, result=f"%{length - 1}")


def op_named(module, label):
    return next(op for op in module.ops() if op.label == label)


def node_named(scene, label):
    return next(node for node in scene.nodes if node.subtitle.split()[:1] == [label])


def assert_tidy(scene):
    """No node meets another node, an edge, or the border of a frame."""
    nodes = sorted(scene.nodes, key=lambda node: node.y)
    inset = -0.5 if is_program(scene) else 0  # its lines lie edge to edge
    for at, node in enumerate(nodes):
        for other in nodes[at + 1 : at + 12]:
            assert not node.box.expanded(inset).intersects(other.box), (node, other)
        assert all(node.box.expanded(9).contains(*chip_box(node, chip)[2:]) for chip in node.chips)
        assert scene.box.contains(*node.box[:2]) and scene.box.contains(*node.box[2:])
    boxes = [node.box.expanded(-1) for node in nodes]
    for edge in scene.edges:
        near = [box for box in boxes if box.intersects(edge.box)]
        for (x0, y0), (x1, y1) in pairwise(edge.points):
            stretch = Box(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))
            assert not any(stretch.intersects(box) for box in near), edge
    for frame in scene.frames:
        inside = [node for node in nodes if node.box.intersects(frame.box)]
        assert all(_within(node.box, frame.box) for node in inside), frame
        assert frame.key < 0 or all(frame.key in node.frames for node in inside), frame
    for one, other in combinations([frame.box for frame in scene.frames], 2):
        assert not one.intersects(other) or _within(one, other) or _within(other, one)


def assert_honest(scene, module):
    """Each operand and each user of an op that is a node shows, as an edge or as a chip."""
    if is_program(scene):
        assert_in_program_order(scene, module)
        return
    scene = scene.on_side("after")
    keys = {node.key for node in scene.nodes}
    fed, feeds = {}, {}
    for edge in scene.visible_edges():
        assert edge.source in keys and edge.target in keys
        fed.setdefault(edge.target, set()).add(edge.source)
        feeds.setdefault(edge.source, set()).add(edge.target)
        if "call" in edge.classes:
            feeds.setdefault(edge.target, set()).add(edge.source)
    holder = {id: node.key for node in scene.nodes for id in node.members}

    def shown_by(op):
        return next((holder[outer.id] for outer in (op, *op.ancestors()) if outer.id in holder), None)

    for node in scene.visible_nodes():
        if not node.op or "folded" in node.classes:
            continue
        op, kinds = module.op(node.key), {chip.kind for chip in node.chips}
        chipped = {id for chip in node.chips for id in chip.targets}
        for value in op.inputs if "more" not in kinds else ():
            source = value.owner if value.op or getattr(value.owner, "results", None) else None
            drawn = source is not None and shown_by(source) in fed.get(node.key, ())
            assert drawn or (source or value).id in chipped or "unresolved" in kinds, (node, value)
        for user in op.users if "users" not in kinds else ():
            assert shown_by(user) in {node.key, *feeds.get(node.key, ())}, (node, user)


def is_program(scene):
    return any("line" in node.classes for node in scene.nodes)


def assert_in_program_order(scene, module):
    """Each op has one line, below that of the op before it, unless it is folded or an empty terminator."""
    staying = [node for node in scene.nodes if node.op and node.side != "before"]
    counts = Counter(node.key for node in staying)
    # An op that moves to another function is shown in both.
    assert all(counts[node.key] == 1 or {"moved", "changed"} & set(node.classes) for node in staying)
    lines = {node.key: node for node in staying}
    for op in module.ops():
        around = lines.get(op.parent.id) if op.parent else None
        if around and "header" in around.classes and (op.operands or op.results):
            assert op.id in lines, op
        if (
            op.id in lines
            and op.previous
            and op.previous.id in lines
            and not op.meaning.function
            and counts[op.id] + counts[op.previous.id] == 2
        ):
            assert lines[op.previous.id].y < lines[op.id].y, op


def _within(inner, outer):
    return outer.contains(*inner[:2]) and outer.contains(*inner[2:])
