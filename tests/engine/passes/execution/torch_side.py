"""Makes and runs random FX graphs. It runs in a Python that has torch."""

import math
import operator
import random
import sys

import torch
from torch.nn import functional

from execution import serve

aten = torch.ops.aten
SHAPE = (4, 4)


def _recipes(graph, chance, pick):
    """Functions that each add a node of the usual shape. Some overwrite their operands, view them or are random."""
    call, method = graph.call_function, graph.call_method
    pure = [
        lambda a, b: call(aten.add.Tensor, (a, b)),
        lambda a, b: call(aten.add.Tensor, (a, b), {"alpha": 2}),
        lambda a, b: call(aten.mul.Tensor, (a, b)),
        lambda a, b: call(operator.sub, (a, b)),
        lambda a, b: call(operator.sub, (1, a)),
        lambda a, b: call(aten.tanh.default, (a,)),
        lambda a, b: call(torch.sin, (a,)),
        lambda a, b: call(operator.neg, (a,)),
        lambda a, b: method("cos", (a,)),
        lambda a, b: call(aten.clone.default, (a,)),
        lambda a, b: call(functional.relu, (a,), {"inplace": False}),
        lambda a, b: call(aten.full.default, (list(SHAPE), 0.5)),
        lambda a, b: call(aten.sub.Tensor, (b, call(aten.amax.default, (a, [1], True)))),
        lambda a, b: call(aten.tanh.default, (call(aten.mm.default, (a, b)),)),
    ]
    views = [
        lambda a, b: call(aten.permute.default, (a, [1, 0])),
        lambda a, b: call(aten.alias.default, (a,)),
        lambda a, b: call(getattr, (a, "T")),
        lambda a, b: call(operator.getitem, (a, (slice(None), Ellipsis))),
        lambda a, b: call(operator.getitem, (call(aten.split.Tensor, (a, 4)), 0)),
        lambda a, b: method("contiguous", (a,)),
        lambda a, b: method("float", (a,)),
        lambda a, b: method("type_as", (a, b)),
        lambda a, b: call(aten.dropout.default, (a, 0.5, False)),
        lambda a, b: call(torch.einsum, ("ij->ji", a)),
        lambda a, b: graph.get_attr("state"),
    ]
    effects = [
        lambda a, b: call(aten.add_.Tensor, (a, 1)),
        lambda a, b: call(aten.copy_.default, (a, call(aten.sin.default, (b,)))),
        lambda a, b: method("mul_", (a, -0.5)),
        lambda a, b: call(operator.iadd, (a, 0.25)),
        lambda a, b: (call(operator.setitem, (a, 0, 2.0)), a)[1],
        lambda a, b: call(torch.cos, (call(aten.clone.default, (b,)),), {"out": a}),
        lambda a, b: call(aten.neg.out, (call(aten.clone.default, (b,)),), {"out": a}),
        lambda a, b: (call(aten._foreach_add_.Scalar, ([a], 1)), a)[1],
        lambda a, b: call(functional.relu, (a,), {"inplace": True}),
        lambda a, b: call(functional.hardtanh, (a, -0.1, 0.1, True)),
        lambda a, b: graph.call_module("relu", (a,)),
        lambda a, b: graph.call_module("count", ()),
        lambda a, b: call(aten.rand_like.default, (a,)),
        lambda a, b: call(torch.randn, SHAPE),
        lambda a, b: call(functional.dropout, (a, 0.5, True, False)),
        lambda a, b: method("uniform_", (a,)),
    ]
    kinds = [pure, views, chance.sample(effects, 2)]
    made = []
    while True:
        if made and chance.random() < 0.35:
            recipe, operands = chance.choice(made[-6:])
        else:
            recipe, operands = chance.choice(chance.choices(kinds, [12, 4, 3])[0]), (pick(), pick())
        made.append((recipe, operands))
        yield recipe(*operands)


class Count(torch.nn.Module):
    """Updates a buffer that the graph also reads, without being given it."""

    def __init__(self, state):
        super().__init__()
        self.state = state

    def forward(self):
        return self.state.add_(1)


def _with_members(module):
    module.register_buffer("state", torch.linspace(-1, 1, 16).view(SHAPE))
    module.relu, module.count = torch.nn.ReLU(inplace=True), Count(module.state)
    return module


def texts(seeds):
    printed = []
    for seed in seeds:
        chance, graph = random.Random(seed), torch.fx.Graph()
        values = [graph.placeholder(name) for name in "xy"]
        nodes = _recipes(graph, chance, lambda: chance.choice(values[-4:] if chance.random() < 0.7 else values))  # noqa: B023
        for _ in range(24):
            values.append(next(nodes))
        used = graph.call_function(torch.stack, (chance.sample(values, 12),))
        graph.output((used, *chance.sample(values, 2)))
        module = torch.fx.GraphModule(_with_members(torch.nn.Module()), graph)
        printed.append(module.print_readable(print_output=False))
    return printed


def _instance(module_class):
    module = module_class()
    for name, member in vars(module_class).items():
        if isinstance(member, type):
            module.__dict__[name] = _instance(member)
    return module


def _bytes(tensors):
    return [tensor.contiguous().numpy().tobytes().hex() for tensor in tensors]


def run(text):
    """All that a caller can see: outputs, inputs, the buffer, the generator, and which outputs share storage."""
    scope = {"torch": torch, "inf": math.inf}
    exec(text, scope)
    seen = []
    for is_same_input in (False, True):
        torch.manual_seed(0)
        module, x = _with_members(_instance(scope["GraphModule"])), torch.randn(SHAPE)
        inputs = [x, x if is_same_input else torch.randn(SHAPE)]
        outputs = module.forward(*inputs)
        seen += _bytes([*outputs, *inputs, module.state, torch.rand(1)])
        outputs[1].zero_()
        seen += _bytes(outputs)
    return seen


class Exported(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(4, 4)

    def forward(self, x):
        hidden = self.linear(x).tanh() * self.linear(x).tanh() + x.shape[0]
        hidden = torch.cond(hidden.sum() > 0, lambda t: t.sin() + t.sin(), lambda t: t.cos() * 2, (hidden,))
        first, second = hidden.neg().neg().chunk(2, dim=1)
        return hidden.topk(2).values + hidden.topk(2).indices + first, second.exp()


def save(path):
    torch.manual_seed(0)
    sizes = {"x": {0: torch.export.Dim("batch")}}
    torch.export.save(torch.export.export(Exported(), (torch.randn(3, 4),), dynamic_shapes=sizes), path)


def run_saved(path):
    program = torch.export.load(path)
    placeholders = {node.name: node.meta["val"] for node in program.graph.find_nodes(op="placeholder")}
    torch.manual_seed(0)
    examples = [placeholders[name] for name in program.graph_signature.user_inputs]
    inputs = [torch.randn([size if isinstance(size, int) else 5 for size in like.shape]) for like in examples]
    return _bytes(output.detach() for output in program.module()(*inputs))


def object_texts(irstep_path):
    """What irstep takes for the text of each kind of object. It is imported from the Python that runs the tests."""
    sys.path += irstep_path
    from irstep.formats.fx.objects import text_of

    program = torch.export.export(Exported(), (torch.randn(3, 4),))
    modules = [module for module in program.graph_module.modules() if isinstance(module, torch.fx.GraphModule)]
    sizes = [sum(node.op not in ("placeholder", "output") for node in module.graph.nodes) for module in modules]
    objects = [program, program.graph_module, program.graph, torch.nn.ReLU()]
    return list(map(text_of, objects)), sizes


serve(texts, run, save, run_saved, object_texts)
