"""The canvas, the SVG and the stepping page show the same, in each view and for each format."""

import html
import re

import pytest

from irstep_assets import EXAMPLES
from irstep_viewer.picture.draw import draw_scene
from irstep_viewer.picture.export import export
from irstep_viewer.picture.shapes import Text
from irstep_viewer.picture.theme import LIGHT
from irstep_viewer.picture.views import ViewKind
from irstep_viewer.window.state.jobs import example_job

ONE_OF_EACH_FORMAT = [
    "mindspore_updatestate.ir",
    "mlir_cse.mlir",
    "xla_fusion.hlo",
    "paddle_fusion.pir",
    "cinn_capture.cinn",
    "torch_fusion.fx",
    "onnx_encoder.onnx",
]


def words_on(scene):
    nodes = (group for group in draw_scene(scene, LIGHT) if group.kind == "node")
    return {tuple(shape.text for shape in node.shapes if isinstance(shape, Text)) for node in nodes}


def words_in(path):
    nodes = re.findall(r'<g [^>]*class="node.*?</g>', path.read_text("utf-8"), re.DOTALL)
    return {tuple(map(html.unescape, re.findall(r"<text[^>]*>([^<]*)", node))) for node in nodes}


@pytest.mark.parametrize("file", ONE_OF_EACH_FORMAT)
def test_each_view_of_a_step_has_the_same_nodes_on_the_canvas_in_an_svg_and_on_the_page(user, tmp_path, file):
    user.window.resize(1366, 768)
    user.session.open(example_job(next(example for example in EXAMPLES if example.file == file)))
    user.settle()
    user.model.seek(1)
    canvas, svg, page = user.window.pane.canvas, tmp_path / "step.svg", tmp_path / "step.html"
    for kind in (ViewKind.FOCUS, ViewKind.WHOLE, ViewKind.PROGRAM, ViewKind.OVERVIEW):
        user.model.set_view_kind(kind)
        user.wait(lambda: not canvas._scheduler.is_behind)
        shown, graph = words_on(canvas.scene()), canvas.graph
        export(user.model.cursor, svg, kind=kind, graph=graph)
        export(user.model.cursor, page, kind=kind, graph=graph, steps=[1])
        assert len(shown) > 1 and shown == words_in(svg) and shown <= words_in(page), kind
