"""The File menu's exports: pictures, web pages, IR and traces."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from PySide6.QtCore import QMimeData
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog, QInputDialog, QMainWindow

from irstep.errors import IrstepError
from irstep.trace import PassRecord
from irstep_viewer.picture.export import Caption, caption_of, render_svg
from irstep_viewer.picture.theme import Theme
from irstep_viewer.picture.views import ViewKind
from irstep_viewer.window.canvas import Canvas
from irstep_viewer.window.canvas.pane import CanvasPane
from irstep_viewer.window.canvas.png import render_image
from irstep_viewer.window.state.model import Notice
from irstep_viewer.window.state.session import Session
from irstep_viewer.window.worker.tasks import write_ir, write_pictures, write_trace
from irstep_viewer.window.worker.tracing import Task

_PICTURES = {"SVG (*.svg)": ".svg", "PNG (*.png)": ".png", "Graphviz DOT (*.dot)": ".dot"}
_MANY_STEPS = 200


class Exporter:
    def __init__(self, session: Session, window: QMainWindow, theme: Theme) -> None:
        assert session.model.run is not None
        self._session, self._window, self._theme = session, window, theme
        self._model, self._run = session.model, session.model.run

    def picture(self, canvas: Canvas) -> None:
        model, number = self._model, self._run.cursor.number
        record = model.cursor.current_pass
        part = f"pass-{record.index + 1}" if record and model.is_on_pass else f"step-{number}" if number else ""
        if out := self._ask("Export the picture", part, _PICTURES):
            canvas.finish_layout()
            folding = replace(canvas.folding, layers=replace(canvas.folding.layers, has_costs=True))
            choices: dict[str, Any] = {"kind": model.view_kind, "view": model.side, "folding": folding}
            if model.annotation is not None:
                choices |= {"overlay": model.annotation.overlay, "caption": self._caption()}
            graph = canvas.graph if model.view_kind is ViewKind.PROGRAM else None
            self._draw(out, (graph or model.shown_graph).id, choices)

    def all_steps(self) -> None:
        steps = self._steps()
        if steps and (folder := QFileDialog.getExistingDirectory(self._window, "Export an SVG for each step into")):
            self._draw(folder, None, {"steps": steps, "kind": self._stepping_view(), "view": self._model.side})

    def page(self) -> None:
        steps = self._steps()
        if steps and (out := self._ask("Export a page that steps", "", {"Web page (*.html)": ".html"})):
            self._draw(out, None, {"steps": steps, "kind": self._stepping_view()})

    def ir(self) -> None:
        format, number = self._run.module.format, self._run.cursor.number
        part = f"step-{number}" if number else "" if self._run.job.text else "copy"
        suffix = self._run.module.suffix
        if out := self._ask("Save the IR at this step", part, {f"{format.title} (*{suffix})": suffix}):
            self._write_ir(out, self._run.cursor.offset, self._run.cursor.current_pass)

    def trace(self) -> None:
        if out := self._ask("Save the trace", "", {"irstep trace (*.irstep)": ".irstep"}):
            plan = self._run.plan
            has_others = len(plan.all_series) > 1 and not (plan.job.snapshot or plan.job.passes)
            self._write(out, write_trace, plan.series, has_others)

    def copy_picture(self, pane: CanvasPane) -> None:
        """Copy the picture to the clipboard both as pixels and as SVG, since programs accept one or the other."""
        pane.canvas.finish_layout()
        picture, data = (pane.shown.scene(), self._theme, *self._caption()), QMimeData()
        try:
            data.setImageData(render_image(*picture))
        except IrstepError as error:
            self._session.show_error(str(error))
            return
        data.setData("image/svg+xml", render_svg(*picture).encode())
        QGuiApplication.clipboard().setMimeData(data)
        self._model.notify(Notice("The picture is on the clipboard.", is_brief=True))

    def _caption(self) -> Caption:
        annotation = self._model.annotation
        return (
            Caption(annotation.title, annotation.sentence)
            if annotation
            else caption_of(self._run.cursor, self._model.view_kind)
        )

    def _stepping_view(self) -> ViewKind:
        """The view for an export of many steps: the one that the user chose, or else Program if that is shown."""
        model = self._model
        if model.chosen_view and model.chosen_view is not ViewKind.TEXT:
            return model.chosen_view
        return ViewKind.PROGRAM if model.view_kind is ViewKind.PROGRAM else ViewKind.FOCUS

    def _steps(self) -> range:
        """The steps to export: all, or for a long trace as many from the current one as the user asks for."""
        total, first = len(self._run.trace.steps), max(self._run.cursor.number, 1)
        if total <= _MANY_STEPS:
            return range(1, total + 1)
        question, left = f"The trace has {total:,} steps. How many, from step {first:,} on?", total - first + 1
        count, agreed = QInputDialog.getInt(self._window, "Export steps", question, min(_MANY_STEPS, left), 1, left)
        return range(first, first + count * agreed)

    def _ask(self, title: str, part: str, kinds: dict[str, str]) -> str:
        stem = Path(self._run.job.path).absolute().name.removesuffix(self._run.module.suffix).strip("-")
        name = ".".join(filter(None, [stem or "input", part])) + next(iter(kinds.values()))
        dialog = QFileDialog(self._window, title, name, ";;".join(kinds), acceptMode=QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(next(iter(kinds.values())))
        dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(kinds[kind]))
        out = dialog.selectedFiles()[0] if dialog.exec() else ""
        dialog.deleteLater()
        return out

    def _draw(self, out: str, graph: int | None, choices: dict[str, Any]) -> None:
        self._write(out, write_pictures, graph, {**choices, "theme": self._theme})

    def _write_ir(self, out: str, offset: int, record: PassRecord | None) -> None:
        """Save the IR. Where that is not the compiler's own, say so and offer the dump after the pass."""

        def report(answer: tuple[bool, str]) -> None:
            is_saved, caveat = answer
            choices = []
            if caveat and record and record.end:
                choices = [("Save the dump instead", partial(self._write_ir, out, record.end_offset, None))]
            text = f"Saved {Path(out).name}. {caveat}" if is_saved else f"Nothing was saved. {caveat}"
            self._model.notify(Notice(text, not is_saved, choices) if caveat else _saved(out))

        self._write(out, write_ir, offset, then=report)

    def _write(self, out: str, task: Task, *arguments: object, then: Callable[[Any], None] | None = None) -> None:
        if self._model.run is not self._run:
            self._session.show_error("The input was reloaded meanwhile, so nothing was written. Try again.")
            return
        then = then or (lambda _: self._model.notify(_saved(out)))
        self._session.run_task(f"Writing {Path(out).name}", task, self._run.job, out, *arguments, then=then)


def _saved(out: str) -> Notice:
    return Notice(f"Saved {out}", is_brief=True)
