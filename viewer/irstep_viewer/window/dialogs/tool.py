"""Asks which tool may run a pass again. No program starts before the user has confirmed its command."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog, QLabel, QWidget

from irstep.errors import IrstepError
from irstep.processes import split_command
from irstep.textutil import shortened
from irstep_viewer.window.state.session import Session
from irstep_viewer.window.state.step_into import pass_to_step_into, step_into, suggested_tool

_WIDTH = 520
_LONGEST_PASS = 400


def ask_and_step_into(session: Session, parent: QWidget) -> None:
    """Step into the pass at the cursor. A confirmed tool that has worked for this input is not asked for again."""
    run = session.model.run
    record = pass_to_step_into(run) if run else None
    if run is None or record is None:
        return
    if tool := session.confirmed_tools.get(run.job.path):
        step_into(session, record, tool)
        return

    def start(command: str) -> None:
        try:
            if session.model.run is run:
                step_into(session, record, list(split_command(command)))
        except IrstepError as error:
            session.show_error(str(error))

    options = record.start.options and f"{{{record.start.options}}}"
    dialog = QInputDialog(parent)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle("Step into the pass")
    dialog.setLabelText(
        f"To list the rewrites of this pass, irstep runs it again on its dump:\n\n"
        f"{shortened(record.name + options, _LONGEST_PASS)}\n\n"
        "Which tool should it start? Add the flags that load your plugins and dialects."
    )
    dialog.setTextValue(suggested_tool(run))
    dialog.setOkButtonText("Run")
    for label in dialog.findChildren(QLabel):
        label.setTextFormat(Qt.TextFormat.PlainText)
        label.setWordWrap(True)
        label.setMinimumWidth(_WIDTH)
    dialog.textValueSelected.connect(start)
    dialog.open()
