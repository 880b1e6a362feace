import pytest
from PySide6.QtCore import QSettings, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest

from irstep.jobs import Job
from irstep_assets import EXAMPLES
from irstep_viewer.window.main_window import MainWindow
from irstep_viewer.window.state.jobs import example_job
from irstep_viewer.window.state.session import Session
from pictures import op_named


class User:
    """Works the window with keys and clicks, and reads what it shows."""

    def __init__(self, qtbot):
        self.qtbot = qtbot
        self.session = Session()
        self.model = self.session.model
        self.window = MainWindow(self.session)
        self.window.resize(1280, 720)
        with qtbot.waitActive(self.window):
            self.window.show()
            self.window.activateWindow()

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=60_000)

    def settle(self):
        self.wait(lambda: not self.session.activity)
        self.qtbot.wait(1)

    def open(self, path, *passes, **more):
        self.session.open(Job(path=str(path), passes=passes, **more))
        self.settle()

    def open_example(self):
        self.session.open(example_job(EXAMPLES[0]))
        self.settle()

    def press(self, *keys):
        for key in keys:
            QTest.keySequence(self.window.focusWidget() or self.window, QKeySequence(key))

    def panel(self, title):
        self.window.show_panel(title)
        self.window.docks.by_title[title].refresh()
        return self.window.docks.by_title[title].panel

    def rows(self, title):
        return [row.spoken for row in self.panel(title).list.rows()]

    def click(self, title, words):
        rows = self.panel(title).list
        index = rows.model().index(next(at for at, row in enumerate(rows.rows()) if words in row.spoken))
        rows.scrollTo(index)
        QTest.mouseClick(rows.viewport(), Qt.MouseButton.LeftButton, pos=rows.visualRect(index).center())

    def notices(self):
        return [notice.text for notice in self.window.notices.shown]

    def choose(self, words):
        next(action for notice in self.window.notices.shown for text, action in notice.choices if text == words)()

    def op(self, label):
        return op_named(self.model.cursor.module, label)

    @property
    def step(self):
        return self.model.cursor.number


@pytest.fixture
def new_user(qtbot, tmp_path):
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path / "settings"))
    users = []
    yield lambda: users.append(User(qtbot)) or users[-1]
    for user in users:
        user.window.close()
        user.window.deleteLater()


@pytest.fixture
def user(new_user):
    return new_user()


@pytest.fixture
def negations(tmp_path):
    """Two pairs of negations, of which the second has another user."""
    path = tmp_path / "negations.mlir"
    path.write_text("""\
func.func @main(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %0 = stablehlo.negate %x : tensor<4xf32>
  %1 = stablehlo.negate %0 : tensor<4xf32>
  %2 = stablehlo.tanh %1 : tensor<4xf32>
  %3 = stablehlo.negate %2 : tensor<4xf32>
  %4 = stablehlo.negate %3 : tensor<4xf32>
  %5 = stablehlo.exponential %4 : tensor<4xf32>
  %6 = stablehlo.negate %5 : tensor<4xf32>
  %7 = stablehlo.negate %6 : tensor<4xf32>
  return %7, %6 : tensor<4xf32>, tensor<4xf32>
}
""")
    return path


@pytest.fixture
def write_rule(tmp_path):
    def write(*first_lines):
        path = tmp_path / "mine.py"
        body = "".join(f"    {line}\n" for line in first_lines)
        path.write_text(
            "from irstep import only_used_by, rule\n"
            '@rule("inner = stablehlo.negate(x)\\nroot = stablehlo.negate(inner)", only_used_by("inner", "root"))\n'
            "def twice(match, rewriter):\n"
            f'    """Negating {{x}} twice gives it back."""\n{body}'
            "    rewriter.replace(match.root, match.x)\n"
            "    rewriter.erase(match.inner)\n"
        )
        return (str(path),)

    return write
