"""Goes to a pass that the user picks. One that is not compared yet is shown by itself until the run has it."""

from collections.abc import Callable, Sequence
from itertools import compress

from irstep.errors import InputError
from irstep.ir.dumps import Series
from irstep.trace.trace import passes_named
from irstep_viewer.window.state.job_run import JobRun, Post
from irstep_viewer.window.state.model import Model, Notice, Topic
from irstep_viewer.window.state.pass_preview import PassPreview

_PREVIEW = "This pass is shown by itself until the earlier ones are compared. Its steps count from 1 until then."


class PassPicker:
    def __init__(self, model: Model, post: Post, show: Callable[[JobRun], None]) -> None:
        """`show` puts a run in place of the shown one."""
        self._model, self._post, self._show = model, post, show
        self.picked: int | None = None
        """The index of the pass that the user picked before it was compared, while its preview is being made."""
        self._otherwise: Sequence[int] = ()
        self._preview: PassPreview | None = None
        model.observe(Topic.CURSOR, lambda changed: self._drop_pick())  # the user has gone elsewhere

    def pick_named(self, name: str) -> bool:
        """Go to the pass that `Trace.find_pass` finds in the end. False if the run does not know its passes yet."""
        assert self._model.run is not None
        whole = self._model.run.whole
        try:
            if whole.is_traced:
                self.pick(whole.trace.find_pass(name).index)
            elif whole.busy and isinstance(series := whole.plan.history, Series):
                names = [(dumped.name, dumped.after.name if dumped.after else "") for dumped in series.passes]
                first, *later = passes_named(name, names, whole.trace.source.file)
                self.pick(first, [*later, first] if later else ())
            else:
                return False
        except InputError as error:
            self._model.notify(Notice(str(error), is_error=True))
        return True

    def pick(self, index: int, otherwise: Sequence[int] = ()) -> None:
        """Go to a pass of the shown run, or to its input for -1. A pass that is not compared yet gets a preview.

        If the pass turns out to have no steps, those in `otherwise` are tried in turn.
        """
        assert self._model.run is not None
        whole = self._model.run.whole
        self._drop_pick()
        while otherwise and whole.has_compared(index) and not whole.trace.passes[index].steps:
            index, *otherwise = otherwise
        self._otherwise = otherwise
        if index < 0 or whole.has_compared(index):
            if whole is not self._model.run:
                self._show_for_preview(whole, whole.trace.passes[index].end_offset if index >= 0 else 0)
            self._model.show_pass(whole.trace.passes[index]) if index >= 0 else self._model.seek(0)
        else:
            self.picked, self._preview = index, PassPreview(whole, index, self._post, self._on_preview_changed)
            self._model.emit_changed(Topic.TRACE)

    def _on_preview_changed(self, preview: JobRun) -> None:
        """Show a preview once it is made. If it has failed, the whole run will say why when it reaches that pass."""
        is_made = preview is self._preview and preview.is_read
        if is_made and self._otherwise and not preview.trace.passes[-1].steps:
            self.pick(self._otherwise[0], self._otherwise[1:])
        elif is_made:
            self.picked = self._preview = None
            self._show_for_preview(preview, preview.cursor.offset)
            self._model.show_pass(preview.trace.passes[-1])
        elif preview.error and not preview.whole.busy:
            self._drop_pick()
            self._model.notify(Notice(preview.error, is_error=True))

    def catch_up(self, whole: JobRun) -> None:
        """Once the whole run has the pass that the user picked, go there in it: to the same step and selection."""
        model, preview = self._model, self._model.run
        if self.picked is not None:
            if whole.has_compared(self.picked):
                self.pick(self.picked, self._otherwise)
        elif isinstance(preview, PassPreview) and whole.has_compared(preview.index):
            offset, is_on_pass = preview.offset_in_whole(), model.is_on_pass
            if offset is None:
                self.pick(preview.index)
                return
            selected = set(model.selected)
            places = [op in selected for op in preview.module.ops()] if selected else []
            self._show_for_preview(whole, offset)
            if is_on_pass:
                model.show_pass()
            model.select(op.id for op in compress(whole.module.ops(), places))

    def _show_for_preview(self, run: JobRun, offset: int) -> None:
        """Change between the whole run and a preview of one of its passes."""
        run.cursor.seek_offset(offset)
        self._model.notice = None if run is run.whole else Notice(_PREVIEW)
        self._show(run)

    def _drop_pick(self) -> None:
        if self._preview is not None:
            self._preview.discard()
        self.picked = self._preview = None
