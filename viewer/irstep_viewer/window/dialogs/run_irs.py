"""The dialog that starts a search for the first step that changes the results, or a command's exit status."""

import os
import shlex

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDialog, QFileDialog, QGridLayout, QLineEdit, QRadioButton, QWidget

from irstep.errors import IrstepError
from irstep.numerics.options import NumbersOptions
from irstep.processes import split_command
from irstep.textutil import capitalized
from irstep_viewer.window.state.session import Session
from irstep_viewer.window.widgets.controls import button, column, label, row

_INDENT = (24, 0, 0, 0)


class RunIrsDialog(QDialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Find the step that breaks the program")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        run = session.model.run
        assert run is not None
        self._session, earlier = session, run.job.numbers or NumbersOptions()
        self.by_numbers = QRadioButton("Run the IRs and compare their &results")
        self.by_command = QRadioButton("Run a &command on the IRs and compare its exit status")
        self.inputs = _field("Arguments", earlier.inputs, "Seeded ones that suit the types")
        self.python = _field("Python", earlier.python, "irstep's own; name one that has the runtime")
        self.every_step = QCheckBox("Run &every step, and chart the error")
        self.every_step.setChecked(earlier.every_step)
        self.command = _field("Command", shlex.join(run.job.test_command), "./my_test.sh {}")
        self.error = label("", "muted", wrap=True)
        has_runtime = run.module.format.runtime is not None
        self.by_numbers.setEnabled(has_runtime)
        (self.by_numbers if has_runtime and not run.job.test_command else self.by_command).setChecked(True)
        self.command.textEdited.connect(lambda: self.by_command.setChecked(True))
        self.run_button = button("Run", self._run, "primary")
        self._lay_out("" if has_runtime else f"irstep has no runtime for {run.module.format.title}.")

    def _lay_out(self, why_no_numbers: str) -> None:
        fields = QGridLayout()
        fields.setContentsMargins(*_INDENT)
        for place, (field, kinds) in enumerate([(self.inputs, "NumPy arrays (*.npz)"), (self.python, "")]):
            browse = button("Browse…", lambda field=field, kinds=kinds: self._browse(field, kinds))  # type: ignore[misc]
            browse.setAutoDefault(False)
            for at, widget in enumerate((label(field.accessibleName()), field, browse)):
                fields.addWidget(widget, place, at)
                widget.setEnabled(not why_no_numbers)
        fields.addWidget(self.every_step, 2, 1)
        self.every_step.setEnabled(not why_no_numbers)
        scope = why_no_numbers or "This compares what the IRs mean, not the kernels that the compiler generates."
        numbers = column(self.by_numbers, row(label(scope, "muted"), margins=_INDENT), fields, spacing=6)
        about = label("The path of an IR replaces {}, or is added at the end.", "muted")
        command = column(self.by_command, column(about, self.command, spacing=6, margins=_INDENT), spacing=6)
        ending = row((self.error, 1), button("Cancel", self.reject), self.run_button)
        self.setLayout(column(numbers, command, None, ending, spacing=18, margins=(18, 16, 18, 16)))
        self.run_button.setDefault(True)
        self.resize(640, 0)

    def _browse(self, field: QLineEdit, kinds: str) -> None:
        # A virtual environment's Python is a link, which must not be followed.
        keep_links = QFileDialog.Option.DontResolveSymlinks
        path, _ = QFileDialog.getOpenFileName(self, field.accessibleName(), field.text(), kinds, options=keep_links)
        field.setText(path or field.text())

    def _run(self) -> None:
        if self.by_numbers.isChecked():
            inputs, python = (os.path.expanduser(field.text().strip()) or None for field in (self.inputs, self.python))  # noqa: PTH111
            self._session.run_irs(NumbersOptions(inputs=inputs, python=python, every_step=self.every_step.isChecked()))
            return self.accept()
        try:
            words = split_command(self.command.text())
        except IrstepError as error:
            return self.error.setText(f"{capitalized(str(error))}.")
        self._session.run_irs(None, words)
        return self.accept()


def _field(name: str, text: str | None, placeholder: str) -> QLineEdit:
    field = QLineEdit(text or "")
    field.setAccessibleName(name)
    field.setPlaceholderText(placeholder)
    return field
