"""However the user comes to a step, the window shows what one that has just opened there does."""

from random import Random

import numpy as np
import pytest
from msgspec.structs import replace
from PySide6.QtGui import QImage

from irstep_assets import EXAMPLES
from irstep_viewer.picture.views import ViewKind
from irstep_viewer.window.canvas.hover import node_tooltip
from irstep_viewer.window.state.jobs import example_job
from irstep_viewer.window.widgets.row_list import RowList

KEYS = ["Right"] * 8 + ["Left"] * 4 + ["Shift+Right", "Shift+Left", "N", "Home", "End", *"123WGSD"]
TABS = [["Steps", "Steps", "Layers", "Graphs", "What fired"], ["Rule", "Rule", "Node", "History"]]


def act(user, random):
    """Do something that a user might, and return its name."""
    model, window = user.model, user.window
    kind = random.choice(["key"] * 10 + ["jump", "jump", "pass", "select", "resize", "theme", "panel"])
    if kind == "key":
        user.press(kind := random.choice(KEYS))
    elif kind == "jump":
        model.seek(random.randint(0, len(model.cursor.trace.steps)))
    elif kind == "pass":
        model.show_pass(random.choice(model.cursor.trace.passes))
    elif kind == "select":
        model.select([random.choice(list(model.cursor.module.root.walk())).id])
    elif kind == "resize":
        window.resize(random.choice([1100, 1280, 1500]), random.choice([640, 720, 900]))
    elif kind == "theme":
        window.choose_theme(random.choice(["light", "dark"]))
    elif window.pane.shown is window.pane.canvas:
        window.show_panel(random.choice(random.choice(TABS)))
    return f"{kind} → {user.step}"


def come_to_rest(user):
    window, model = user.window, user.model

    def is_at_rest():
        text, canvas = window.pane.text, window.pane.canvas
        if any(dock._timer.isActive() for dock in window.docks.by_title.values()):
            return False
        if window.pane.shown is text:
            return text._shown.with_layers
        has_costs = model.layer_choices.has_costs or model.view_kind is not ViewKind.OVERVIEW
        return has_costs and not (canvas._scheduler.is_behind or canvas._animation)

    user.settle()
    user.wait(is_at_rest)
    user.qtbot.wait(20)


def open_like(fresh, user):
    """Open the user's input in another window, and go straight to the same place."""
    model, like = fresh.model, user.model
    fresh.window.resize(user.window.size())
    fresh.session.open(like.run.job)
    fresh.settle()
    if like.is_on_pass:
        model.show_pass(model.cursor.trace.passes[like.cursor.current_pass.index])
    else:
        model.seek_offset(like.cursor.offset)
    model.set_view_kind(like.view_kind)
    model.set_side(like.side)
    model.cursor.define_nodes(len(model.cursor.trace.journal))
    model.select(like._chosen)
    model.emit_changed(model._follow_cursor())
    fresh.window.docks.set_shown(True)
    for title, dock in user.window.docks.by_title.items():
        if dock.is_on_screen:
            fresh.window.show_panel(title)
    fresh.window.pane.shown.setFixedSize(user.window.pane.shown.size())
    if user.window.pane.shown is user.window.pane.canvas and (centre := viewport_of(user).view.request.centre):
        scheduler = fresh.window.pane.canvas._scheduler
        scheduler.show_request(scheduler.request._replace(centre=centre))  # a node that was revealed stays in view
    come_to_rest(fresh)


def lines_of(text):
    """What each cell of the text view says, by a key that does not depend on where it is."""
    cells = {(c.kind, c.target, c.side): (c.runs, c.classes, c.step, c.tooltip) for c in text.cells if c.target}
    return cells | {"headings": [cell.runs for cell in text.cells if cell.kind == "heading" and not cell.target]}


def bands_of(user, numbers):
    """What the nodes, edges and frames of some bands say. Their order within rows depends on the way, by design."""
    layouts, view = user.window.pane.canvas._scheduler.layouts, viewport_of(user).view
    on_screen = {placed.number: placed.band for placed in viewport_of(user).stack.bands}
    said = {"bands": view.band_count}
    for number in numbers:
        scene = (on_screen.get(number) or layouts.band(view, number, timeout=60)).scene
        for node in scene.nodes:
            chips = [replace(chip, x=0, y=0) for chip in node.chips]
            said[number, node.key] = replace(node, x=0, y=0, chips=chips, tooltip=node_tooltip(node, layouts.module))
        said[number, "edges"] = sorted((edge.source, edge.target, edge.classes, edge.label) for edge in scene.edges)
        said[number, "frames"] = sorted((frame.title, frame.classes) for frame in scene.frames)
    return said


def viewport_of(user):
    return user.window.pane.canvas._scheduler.viewport


def panel_of(user, title):
    panel = user.window.docks.by_title[title].panel
    if title == "IR text":
        return [(line.mark, line.text, line.old) for line in panel.text._text_model.filled(panel.text._changes)]
    if title == "Steps":  # which of the other rows are open depends on the way
        return panel.list.rows()[panel.list._marked].spoken
    return [[(row.spoken, row.tip) for row in rows.rows()] for rows in panel.findChildren(RowList)]


def differences(user, fresh):
    """Pairs of what the two windows show, where that differs."""
    pane, other = user.window.pane, fresh.window.pane
    if pane.shown is pane.text:
        ours, theirs = lines_of(pane.text), lines_of(other.text)
        pairs = {key: (ours[key], theirs[key]) for key in ours.keys() & theirs.keys()}
    else:
        numbers = [placed.number for placed in viewport_of(user).stack.bands]
        ours, theirs = bands_of(user, numbers), bands_of(fresh, numbers)
        pairs = {key: (ours.get(key), theirs.get(key)) for key in ours | theirs}
    pairs["caption"] = [(one.title.text(), one.sentence.toolTip()) for one in (pane, other)]
    for title, dock in user.window.docks.by_title.items():
        if dock.is_on_screen:
            pairs[title] = panel_of(user, title), panel_of(fresh, title)
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def screen_and_repainted(user):
    """The pixels that the window has put on screen, and those that it paints without any cached ones."""
    window, pane = user.window, user.window.pane
    on_screen = window.screen().grabWindow(window.winId()).toImage()
    pane.canvas._repaint()
    for strip in pane.text._on_screen if pane.text else ():
        strip.painted = None
    for rows in window.findChildren(RowList):
        rows._painter._pixels.clear()
    return [image.convertToFormat(QImage.Format.Format_RGB32) for image in (on_screen, window.grab().toImage())]


def count_unlike_pixels(*images):
    """How many pixels differ by more than smoothing explains."""
    one, other = (np.frombuffer(image.constBits(), np.uint8).reshape(-1, 4).astype(int) for image in images)
    return int((abs(one - other).max(axis=1) > 60).sum())


def walk(user, random, moves):
    """Act several times, with pauses like those of a held key, which let the window prepare more or less."""
    done = []
    for _ in range(moves):
        user.window.pane.setFocus()
        done.append(act(user, random))
        user.qtbot.wait(random.choice([0, 1, 5, 30, 60]))
    come_to_rest(user)
    return done


@pytest.mark.parametrize("file", ["mlir_run.tar.xz", "xla_run.tar.xz"])
def test_a_random_walk_ends_on_what_a_fresh_window_shows(new_user, file):
    user, random = new_user(), Random(file)
    user.session.open(example_job(next(example for example in EXAMPLES if example.file == file)))
    user.settle()
    for _ in range(4):
        with user.qtbot.waitActive(user.window):
            user.window.activateWindow()
        done = walk(user, random, 8)
        on_screen, repainted = screen_and_repainted(user)
        assert count_unlike_pixels(on_screen, repainted) < 20, done
        fresh = new_user()
        open_like(fresh, user)
        assert not differences(user, fresh), done
        fresh.window.hide()
    user.window.choose_theme("light")
