"""Connects the overview on the canvas to the model."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace
from PySide6.QtCore import QObject, QTimer

from irstep.ir import Operation
from irstep_viewer.picture.overview.choices import LayerFold
from irstep_viewer.picture.views import ViewKind
from irstep_viewer.window.canvas import Canvas
from irstep_viewer.window.state.model import Model, Topic, op_of

_OPS_PER_SLICE = 1_500


class OverviewLink(QObject):
    """Connects the canvas to the overview. It imports the analysis of layers only when one is shown."""

    def __init__(self, model: Model, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._model, self._canvas = model, canvas
        self._uncounted: Iterator[Operation] = iter(())
        self._timer = QTimer(self, interval=0)
        self._timer.timeout.connect(self._count_costs)
        canvas.layer_toggled.connect(self._toggle)
        canvas.selected.connect(self._select)
        canvas.painted.connect(self._start_counting)
        model.observe(Topic.RUN | Topic.CURSOR, self._stop_counting)

    def open_around(self, id: int) -> None:
        """Open the layers that hide a node."""
        from irstep_viewer.window.state.layers import layer_tree

        if op := op_of(self._model.cursor.module.nodes[id]):
            self._model.layer_choices = layer_tree(self._model).choices_showing(op)

    def _toggle(self, fold: LayerFold) -> None:
        from irstep_viewer.window.state.layers import set_layer_open

        set_layer_open(self._model, fold.key, not fold.is_open)

    def _select(self, ids: list[int]) -> None:
        """Select the nodes, or the layer whose box was chosen."""
        nodes = self._canvas.scene().nodes if self._model.view_kind is ViewKind.OVERVIEW else []
        fold = next((node.fold for node in nodes if [node.key] == ids and "layer" in node.classes), None)
        if isinstance(fold, LayerFold):
            from irstep_viewer.window.state.layers import select_layer

            select_layer(self._model, fold.key)
        else:
            self._model.select(ids)

    def _start_counting(self) -> None:
        """Once a large graph is on screen, add up its costs a slice at a time."""
        model = self._model
        if (
            model.run
            and model.view_kind is ViewKind.OVERVIEW
            and not (model.layer_choices.has_costs or self._timer.isActive())
        ):
            from irstep_viewer.window.state.layers import layer_tree

            self._uncounted = iter(layer_tree(model).root.layer.flow.ops)
            self._timer.start()

    def _stop_counting(self, changed: Topic) -> None:
        self._timer.stop()
        self._uncounted = iter(())

    def _count_costs(self) -> None:
        from irstep.analysis.layers import OpCosts

        costs, ops = OpCosts.of(self._model.cursor.module), list(islice(self._uncounted, _OPS_PER_SLICE))
        for op in ops:
            costs.flops(op)
            costs.result_bytes(op)
        if not ops:
            self._timer.stop()
            self._model.set_layer_choices(replace(self._model.layer_choices, has_costs=True))
