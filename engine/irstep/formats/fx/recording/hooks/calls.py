"""Keeps the arguments with which the program first calls a graph."""

from __future__ import annotations

import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from .printing import type_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from .graph_log import GraphLog
    from .session import Hook, RecordingSession

_WHAT = "the arguments of graphs"


def hook_compiled_calls(session: RecordingSession, output_code: Any) -> None:
    def call(compiled: Any, inputs: Sequence[Any]) -> Hook:
        if id(compiled) in session.compiled:
            _save_compiled_call(session, session.compiled.pop(id(compiled))[1], inputs)
            yield

    if session.numbers:
        session.around(output_code, "CompiledFxGraph.__call__", _WHAT, call)


def watch_calls(session: RecordingSession) -> None:
    """Wait for calls of graphs that the program transforms itself. Only a call tells the types of their inputs."""
    if session.unwatch_calls or session.uses_dynamo:
        return
    torch, caller = sys.modules["torch"], sys.modules["torch.fx.graph_module"]._WrappedCall
    original, called = caller.__call__, set()

    def call(_: Any, module: Any, *args: Any, **kwargs: Any) -> Hook:
        log = session.logs.get(module)
        if log is None or log.kind != "graph" or log in called:
            return
        inputs = [*args, *(kwargs.get(name) for name in log.inputs[len(args) :])]
        if len(inputs) == len(log.inputs) and all(type(one) in (torch.Tensor, torch.nn.Parameter) for one in inputs):
            called.add(log)
            log.write("Types", types=[("", name, type_of(inputs[at], True)) for at, name in enumerate(log.inputs)])
            if session.numbers:
                session.process.save_arguments(log.name, _arrays(inputs))
                yield from _note_submodule_types(log, module)

    session.unwatch_calls = lambda: setattr(caller, "__call__", original)
    session.around(caller, "__call__", _WHAT, call)


def _note_submodule_types(log: GraphLog, module: Any) -> Hook:
    """Log what each submodule returns during one call of the graph, so that the check can make up such results."""
    names: dict[Any, list[str]] = {}
    for node in module.graph.nodes:
        if node.op == "call_module":
            names.setdefault(module.get_submodule(node.target), []).append(node.name)
    seen: dict[Any, list[str]] = {member: [] for member in names}
    with ExitStack() as hooks:
        for member in names:
            hooks.enter_context(member.register_forward_hook(lambda one, _, result: seen[one].append(type_of(result))))
        yield
    counted = (
        member for member in names if len(seen[member]) == len(names[member])
    )  # else another module calls it too
    log.write("Types", types=[("", name, seen[one][at]) for one in counted for at, name in enumerate(names[one])])


def hook_dynamo(session: RecordingSession, eval_frame: Any) -> None:
    """Remove the wrapper of `watch_calls` as soon as anything is to be compiled, since Dynamo would trace it."""

    def start(*_: Any, **__: Any) -> Hook:
        session.uses_dynamo = True
        if session.unwatch_calls:
            session.unwatch_calls()
        yield

    session.around(eval_frame, "OptimizeContext.__init__", _WHAT, start)


def _save_compiled_call(session: RecordingSession, log: GraphLog, inputs: Sequence[Any]) -> None:
    """Save the arguments of a compiled graph's call.

    The graphs that came before the compiled one are never called, and get their arguments from it.
    """
    arrays = _arrays(inputs)
    session.process.save_arguments(log.name, arrays)
    pre_grad, joint = (session.related.get((log.compilation, kind)) for kind in ("pre_grad", "joint"))
    if pre_grad and log.kind in ("inference", "forward") and len(pre_grad.inputs) == len(arrays):
        session.process.save_arguments(pre_grad.name, arrays)
    if joint and len(log.inputs) == len(arrays):
        for place, name in enumerate(log.inputs):
            if name in joint.inputs:
                joint.arguments.setdefault(name, arrays[place])
        if len(joint.arguments) == len(joint.inputs):
            session.process.save_arguments(joint.name, [joint.arguments.pop(name) for name in joint.inputs])


def _arrays(inputs: Sequence[Any]) -> list[Any]:
    """Copies for NumPy, which lacks bfloat16 and the 8-bit floats."""
    torch = sys.modules["torch"]

    def array(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value if isinstance(value, (int, float)) else 0
        is_narrow = value.is_floating_point() and value.element_size() < 4
        return (value.detach().float() if is_narrow else value).numpy(force=True).copy()

    return list(map(array, inputs))
