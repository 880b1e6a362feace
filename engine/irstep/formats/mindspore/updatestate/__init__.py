"""MindSpore's six eliminators of UpdateState nodes, and a pipeline of them all."""

from irstep.formats.mindspore.updatestate.assign import ASSIGN
from irstep.formats.mindspore.updatestate.depend import DEPEND
from irstep.formats.mindspore.updatestate.loads import LOADS
from irstep.formats.mindspore.updatestate.pure_node import PURE_NODE
from irstep.formats.mindspore.updatestate.switch_call import SWITCH_CALL
from irstep.formats.mindspore.updatestate.useless_node import USELESS_NODE
from irstep.rewrite import Pass, Pipeline

_ELIMINATORS = (USELESS_NODE, PURE_NODE, SWITCH_CALL, DEPEND, ASSIGN, LOADS)

PASSES: tuple[Pass | Pipeline, ...] = (
    Pipeline(
        "updatestate",
        _ELIMINATORS,
        summary="All six eliminators in turn, until nothing changes",
        formats=("mindspore",),
    ),
    *_ELIMINATORS,
)
