"""Every action, in its menu, with its key."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QInputDialog, QMenu

from irstep_assets import EXAMPLES
from irstep_viewer.picture.overview.choices import Colouring
from irstep_viewer.picture.scene import SIDES
from irstep_viewer.picture.views import ViewKind
from irstep_viewer.window.state.actions import (
    compare_with_first,
    reduce_input,
    restore_rules,
    skip_rewrite,
    skips_rewrites,
    switch_off_rule,
)
from irstep_viewer.window.state.breakpoints import Breakpoint, breakpoint_menu_item, breakpoints_here
from irstep_viewer.window.state.job_run import JobRun
from irstep_viewer.window.state.jobs import example_job, title_of
from irstep_viewer.window.state.model import Notice
from irstep_viewer.window.state.navigation import (
    continue_to_breakpoint,
    next_failure,
    next_pass,
    previous_pass,
    to_other_rule,
)
from irstep_viewer.window.state.step_into import pass_to_step_into
from irstep_viewer.window.state.view_choice import flip_overview, flip_program
from irstep_viewer.window.widgets.plain_text import add_plain_action

if TYPE_CHECKING:
    from irstep_viewer.window.main_window import MainWindow

Condition = Callable[[JobRun], object]


class Menus:
    """The menu bar. `actions` holds every action by name; one with a condition is disabled while nothing is open."""

    def __init__(self, window: MainWindow) -> None:
        self.actions: dict[str, QAction] = {}
        self._window, self._session, self._model = window, window.session, window.model
        self._conditions: list[tuple[QAction, Condition]] = []
        self._ticks: list[tuple[QAction, Callable[[], bool]]] = []
        self._fill_file(window.menuBar().addMenu("&File"))
        self._fill_step(window.menuBar().addMenu("&Step"))
        self._fill_debug(window.menuBar().addMenu("&Debug"))
        self._fill_view(window.menuBar().addMenu("&View"))
        self._fill_panels(window.menuBar().addMenu("&Panels"))

    def refresh(self) -> None:
        run = None if self._session.shows_comparison else self._model.run
        for action, condition in self._conditions:
            action.setEnabled(run is not None and bool(condition(run)))
        self.actions["close"].setEnabled(bool(self._model.run or self._session.comparison))
        for action, is_ticked in self._ticks:
            action.setChecked(is_ticked())

    def _add(
        self,
        menu: QMenu,
        name: str,
        text: str,
        keys: str,
        do: Callable[[], object],
        when: Condition | None = bool,
        ticked: Callable[[], bool] | None = None,
        short: str = "",
    ) -> None:
        action = self.actions[name] = menu.addAction(text)
        action.setShortcuts([QKeySequence(key) for key in keys.split()])
        action.setIconText(short)
        shown_key = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        action.setToolTip(text.replace("&", "").rstrip("…") + (f" ({shown_key})" if keys else ""))
        action.triggered.connect(lambda: do())
        if when is not None:
            self._conditions.append((action, when))
        if ticked is not None:
            action.setCheckable(True)
            action.triggered.connect(lambda: self.refresh())
            self._ticks.append((action, ticked))

    def _fill_file(self, menu: QMenu) -> None:
        add, window, opener = partial(self._add, menu), self._window, self._window.opener
        add("open", "&Open…", "Ctrl+O", opener.choose_file, None, short="Open")
        add("open_folder", "Open a dump &folder…", "Ctrl+Shift+O", opener.choose_folder, None)
        add("paste", "&Paste IR", "Ctrl+V", opener.paste, None)
        _fill_when_shown(menu.addMenu("Open &recent"), self._fill_recent)
        _fill_when_shown(menu.addMenu("Open an e&xample"), self._fill_examples)
        menu.addSeparator()
        add("compare", "&Compare with a file…", "Ctrl+D", opener.choose_other)
        add("compare_folder", "Compare with a d&ump folder…", "", opener.choose_other_folder, _is_a_run)
        add("first_ir", "Give the log's &input…", "", opener.choose_first_ir, lambda run: run.expected_passes)
        add("rules", "&Load rules…", "Ctrl+L", opener.choose_rules)
        add("reload", "Reloa&d", "Ctrl+Shift+R", self._session.reload, None)
        menu.addSeparator()
        add(
            "export",
            "&Export the picture…",
            "Ctrl+E",
            lambda: window.exporter().picture(window.pane.canvas),
            short="Export",
        )
        add(
            "copy",
            "Cop&y the picture",
            "Ctrl+Shift+C",
            lambda: window.exporter().copy_picture(window.pane),
        )
        add("all_steps", "Export &all steps…", "Ctrl+Shift+E", lambda: window.exporter().all_steps(), _has_steps)
        add("page", "Export a &web page…", "Ctrl+Shift+H", lambda: window.exporter().page(), _has_steps)
        add("save_ir", "&Save the IR at this step…", "Ctrl+S", lambda: window.exporter().ir())
        add("save_trace", "Save the &trace…", "Ctrl+Shift+S", lambda: window.exporter().trace(), _is_traced)
        menu.addSeparator()
        add("close", "Close, and show the welco&me page", "Ctrl+W", self._session.close_run, None)
        add("quit", "&Quit", "Ctrl+Q", window.close, None)

    def _fill_step(self, menu: QMenu) -> None:
        add, model, player = partial(self._add, menu), self._model, self._window.player
        add("passes", "&Run passes…", "Ctrl+R", self._window.opener.choose_passes, short="Run passes")
        menu.addSeparator()
        add("next", "&Next step", "Right", model.forward, self._has_ahead)
        add("previous", "&Previous step", "Left", model.back, _has_behind)
        add("next_pass", "Ne&xt pass", "Shift+Right", partial(next_pass, model), self._has_ahead)
        add("previous_pass", "Pre&vious pass", "Shift+Left", partial(previous_pass, model), _has_behind)
        add("next_rule", "Next step of &another rule", "N", partial(to_other_rule, model), self._has_ahead)
        add(
            "previous_rule",
            "Previous step of an&other rule",
            "Shift+N",
            partial(to_other_rule, model, False),
            _has_behind,
        )
        add("whole_pass", "The &whole pass", "D", model.show_pass, lambda run: run.trace.steps or _has_behind(run))
        add("step_into", "Step int&o the pass…", "I", self._window.opener.step_into, pass_to_step_into)
        add("first", "&Input", "Home", partial(model.seek, 0), _has_behind)
        add("last", "Resul&t", "End", model.seek_end, self._has_ahead)
        add("go_to", "&Go to step…", "Ctrl+G", self._ask_for_step, _has_steps)
        menu.addSeparator()
        add("play", "P&lay or pause", "Space", player.toggle, _has_steps)
        add("faster", "Play &faster", "]", partial(player.change_pace, 1.5), _has_steps)
        add("slower", "Play &slower", "[", partial(player.change_pace, 1 / 1.5), _has_steps)

    def _fill_debug(self, menu: QMenu) -> None:
        add, model, session = partial(self._add, menu), self._model, self._session
        add("why", "&Why not here?", "Y", partial(self._window.show_panel, "Why not?"))
        menu.addSeparator()
        add("continue", "&Continue", "F5", partial(continue_to_breakpoint, model), self._has_ahead)
        add(
            "continue_back",
            "Continue &backward",
            "Shift+F5",
            partial(continue_to_breakpoint, model, False),
            _has_behind,
        )
        add("breakpoint", "&Toggle a breakpoint here", "F9", self._toggle_breakpoint)
        points = menu.addMenu("Break&points")
        _fill_when_shown(points, self._fill_breakpoints)
        self._conditions.append((points.menuAction(), bool))
        add("break_on_op", "Break on an &op name…", "Ctrl+F9", self._ask_for_op)
        add("clear", "C&lear all breakpoints", "Ctrl+Shift+F9", model.clear_breakpoints, lambda run: model.breakpoints)
        menu.addSeparator()
        add(
            "skip",
            "&Skip this rewrite",
            "Ctrl+K",
            lambda: skip_rewrite(session, model.cursor.number),
            _on_own_step,
        )
        add(
            "switch_off",
            "Switch o&ff this rule from here",
            "Ctrl+Shift+K",
            lambda: switch_off_rule(session, model.cursor.number),
            _on_own_step,
        )
        add(
            "outcome",
            "Co&mpare with the first run",
            "Ctrl+Shift+D",
            partial(compare_with_first, session),
            lambda run: _is_forked(run) and run.is_traced,
        )
        add("both_runs", "Back to b&oth runs", "C", session.show_comparison, lambda run: session.comparison)
        add("restore", "R&estore all rules", "", partial(restore_rules, session), _is_forked)
        menu.addSeparator()
        add("run_irs", "Find the step that &breaks the program…", "F7", self._ask_how_to_run_irs)
        add("failure", "Go to the &next failure", "F8", partial(next_failure, model), _has_failure)
        add("reduce", "&Reduce the input", "Ctrl+F8", partial(reduce_input, session), lambda run: bool(run.failures))
        add("cancel", "C&ancel the work, or clear the selection", "Esc", self._window.escape, None)

    def _ask_how_to_run_irs(self) -> None:
        from irstep_viewer.window.dialogs.run_irs import RunIrsDialog

        RunIrsDialog(self._window.session, self._window).open()

    def _fill_view(self, menu: QMenu) -> None:
        add, model, window = partial(self._add, menu), self._model, self._window

        def showing(side: str) -> bool:
            return model.side == side

        for key, side in enumerate(SIDES, 1):
            add(
                side,
                side.capitalize(),
                str(key),
                partial(model.set_side, side),
                self._has_sides,
                partial(showing, side),
            )
        add(
            "flip",
            "Flip &before and after",
            "B",
            lambda: model.set_side("after" if showing("before") else "before"),
            self._has_sides,
        )
        menu.addSeparator()
        for kind in ViewKind:
            is_shown = partial(lambda kind: model.view_kind is kind, kind)
            add(kind.name.lower(), kind.value, "", partial(model.set_view_kind, kind), ticked=is_shown)
        add(
            "flip_view",
            "Flip focus and &whole graph",
            "W",
            lambda: model.set_view_kind(ViewKind.FOCUS if model.view_kind is ViewKind.WHOLE else ViewKind.WHOLE),
        )
        add("flip_program", "Flip program and &graph", "G", partial(flip_program, model))
        add("flip_overview", "Flip the &overview", "S", partial(flip_overview, model))
        colours = menu.addMenu("&Colour the overview by")
        for colouring in Colouring:
            is_used = partial(lambda colouring: model.layer_choices.colouring is colouring, colouring)
            self._add(
                colours, colouring.name, colouring.value, "", partial(model.set_colouring, colouring), bool, is_used
            )
        menu.addSeparator()
        add("fit", "&Fit", "F", lambda: window.pane.shown.fit())
        add("next_mark", "Next &mark out of view", "M", lambda: window.pane.canvas.reveal_next_mark(), _on_step)
        add("zoom_in", "Zoom &in", "Ctrl++ Ctrl+=", lambda: window.pane.shown.zoom(1.25))
        add("zoom_out", "Zoom &out", "Ctrl+-", lambda: window.pane.shown.zoom(0.8))
        add("actual_size", "&Actual size", "Ctrl+0", lambda: window.pane.shown.zoom(None))
        menu.addSeparator()
        add(
            "leaves",
            "&Parameters and constants as nodes",
            "P",
            lambda: window.pane.canvas.set_leaves(self.actions["leaves"].isChecked()),
        )
        self.actions["leaves"].setCheckable(True)
        add(
            "fold",
            "Fol&d or unfold the selection",
            "X",
            lambda: window.pane.toggle_fold(),
            lambda run: model.selection or model.layer or model.view_kind is ViewKind.TEXT,
        )
        add("flip_text", "Flip the step's and the whole IR &text", "T", window.flip_text, _on_step)
        menu.addSeparator()
        add("find", "Fi&nd…", "Ctrl+F", window.find_box.begin)
        add("find_next", "Next result", "F3", partial(window.find_box.visit_next, 1))
        add("find_previous", "Previous result", "Shift+F3", partial(window.find_box.visit_next, -1))
        add("back", "Go bac&k", "Alt+Left Back", model.go_back, lambda run: model.can_go_back, short="Back")
        menu.addSeparator()
        themes = menu.addMenu("T&heme")
        for name in ("system", "light", "dark"):
            chosen = partial(lambda name: window.theme_choice == name, name)
            self._add(themes, name, f"&{name.capitalize()}", "", partial(window.choose_theme, name), None, chosen)

    def _fill_panels(self, menu: QMenu) -> None:
        add, window = partial(self._add, menu), self._window
        numbers = count(1)
        for title in window.docks.by_title:
            add(
                title,
                title,
                {"Layers": "L", "What fired": "R"}.get(title) or f"Ctrl+{next(numbers)}",
                partial(window.show_panel, title, True),
            )
        add("canvas", "Canvas", "Ctrl+9", lambda: window.pane.shown.setFocus())
        menu.addSeparator()
        add("panels", "&Hide or show all panels", "F11", window.docks.flip)
        add("reset", "&Reset the arrangement", "", window.docks.reset)

    def _has_ahead(self, run: JobRun) -> bool:
        return run.cursor.offset < len(run.trace.journal) or self._model.is_on_pass

    def _has_sides(self, run: JobRun) -> bool:
        return _on_step(run) or (self._model.view_kind is ViewKind.TEXT and _has_behind(run))

    def _fill_recent(self, menu: QMenu) -> None:
        for job in self._window.preferences.recent():
            add_plain_action(menu, f"{title_of(job)}   {', '.join(job.passes)}", partial(self._session.open, job))

    def _fill_examples(self, menu: QMenu) -> None:
        for example in EXAMPLES:
            add_plain_action(
                menu, f"{example.compiler}: {example.title}", partial(self._session.open, example_job(example))
            )

    def _fill_breakpoints(self, menu: QMenu) -> None:
        for point in dict.fromkeys([*breakpoints_here(self._model), *self._model.breakpoints]):
            add_plain_action(menu, *breakpoint_menu_item(self._model, point))

    def _toggle_breakpoint(self) -> None:
        point = breakpoints_here(self._model)[0]
        self._model.toggle_breakpoint(point)
        verb = "F5 stops at" if point in self._model.breakpoints else "Cleared the breakpoint on"
        self._model.notify(Notice(f"{verb} {point}.", is_brief=True))

    def _ask_for_step(self) -> None:
        number, total = self._model.cursor.number, len(self._model.cursor.trace.steps)
        number, agreed = QInputDialog.getInt(self._window, "Go to step", f"Step, from 0 to {total:,}", number, 0, total)
        if agreed:
            self._model.seek(number)

    def _ask_for_op(self) -> None:
        name, agreed = QInputDialog.getText(
            self._window, "Breakpoint", "Stop where a step touches an op with this name"
        )
        if agreed and name.strip():
            self._model.toggle_breakpoint(Breakpoint("op", name.strip()))


def _fill_when_shown(menu: QMenu, fill: Callable[[QMenu], None]) -> None:
    def refill() -> None:
        menu.clear()
        fill(menu)

    menu.aboutToShow.connect(refill)


def _has_steps(run: JobRun) -> bool:
    return bool(run.trace.steps)


def _has_behind(run: JobRun) -> bool:
    return run.cursor.offset > 0


def _on_step(run: JobRun) -> bool:
    return run.cursor.step is not None


def _on_own_step(run: JobRun) -> bool:
    return bool(run.job.passes) and _on_step(run)


def _is_a_run(run: JobRun) -> bool:
    return bool(run.expected_passes)


def _is_traced(run: JobRun) -> bool:
    return run.is_traced


def _is_forked(run: JobRun) -> bool:
    return skips_rewrites(run.job)


def _has_failure(run: JobRun) -> bool:
    return bool(run.failures or run.failed_pass)
