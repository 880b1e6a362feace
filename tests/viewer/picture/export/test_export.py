import os
import subprocess
import sys
from html import unescape
from xml.etree import ElementTree

import pygraphviz
import pytest

import irstep
from compilers import program
from examples import EXAMPLES, MINDSPORE
from irstep.errors import IrstepError
from irstep.trace.templates import summary_of
from irstep_viewer.picture.export import export, svg_of
from irstep_viewer.picture.views import ViewKind

SVG = "{http://www.w3.org/2000/svg}"
BROWSERS = ("chromium", "chromium-browser", "google-chrome")

MARKUP = "</template><script>alert(1)</script>&amp;\x01\x7f\\22\\\\N"
HOSTILE = f"""\
func.func @"<b>f</b>"(%x: i32) -> i32 {{
  %0 = "demo.{MARKUP}"(%x) : (i32) -> i32
  %1 = arith.addi %0, %0 : i32
  %2 = arith.addi %0, %0 : i32
  %3 = arith.muli %1, %2 : i32
  return %3 : i32
}}
func.func @g(%x: i32) -> i32 {{
  return %x : i32
}}
"""


@pytest.fixture
def cursor():
    cursor = irstep.run(MINDSPORE, "updatestate")
    cursor.seek(next(n for n, step in enumerate(cursor.trace.steps, 1) if all(step.change)))
    return cursor


@pytest.fixture
def hostile():
    cursor = irstep.run(irstep.parse(HOSTILE), "cse")
    cursor.seek(1)
    return cursor


def groups(svg, *classes):
    found = ElementTree.fromstring(svg).iter(f"{SVG}g")
    return [group for group in found if set(classes) <= set(group.get("class", "").split())]


def words(group):
    return " ".join("".join(text.itertext()) for text in group.iter(f"{SVG}text"))


def test_an_svg_marks_what_the_step_did_and_says_why(cursor):
    svg, step, module = svg_of(cursor), cursor.step, cursor.module
    for name, ids in zip(("created", "changed", "replaced"), step.change, strict=True):
        assert sorted(g.get("data-op") for g in groups(svg, "node", name)) == sorted(module.op(id).name for id in ids)
    assert groups(svg, "node", "matched")
    assert groups(svg, "edge", "created")
    caption = words(*groups(svg, "caption"))
    for part in (f"Step {cursor.number} of", step.rule, summary_of(cursor.trace, module, cursor.number)):
        assert part in caption
    assert "replaced" in words(*groups(svg, "legend"))


def test_before_and_after_leave_out_the_other_side(cursor):
    assert not groups(svg_of(cursor, view="before"), "node", "created")
    assert not groups(svg_of(cursor, view="after"), "node", "replaced")


def test_a_refusal_draws_its_path():
    cursor = irstep.run(EXAMPLES / "stablehlo_refused_fusion.mlir", "fuse")
    cursor.seek(next(n for n, step in enumerate(cursor.trace.steps, 1) if step.kind == "refusal"))
    assert len(groups(svg_of(cursor), "node", "cycle")) == len(cursor.step.cycle)
    assert "refused" in words(*groups(svg_of(cursor), "caption"))


def test_the_bytes_are_the_same_in_every_process(tmp_path):
    for seed in "12":
        command = [sys.executable, "-m", "irstep_viewer", "export", MINDSPORE, "-p", "updatestate", "--all-steps"]
        subprocess.run([*command, "-o", tmp_path / seed], check=True, env={**os.environ, "PYTHONHASHSEED": seed})
    first, second = ({file.name: file.read_bytes() for file in (tmp_path / seed).iterdir()} for seed in "12")
    assert first == second != {}


def test_markup_stays_text_in_svg(hostile):
    svg = svg_of(hostile, whole=True)
    assert not list(ElementTree.fromstring(svg).iter(f"{SVG}script"))
    assert any("<script>alert(1)</script>&amp;\ufffd" in group.get("data-op") for group in groups(svg, "node"))


def test_graphviz_reads_the_dot_and_its_labels_stay_text(hostile, tmp_path):
    export(hostile, tmp_path / "g.dot", whole=True)
    graph, svg = pygraphviz.AGraph(str(tmp_path / "g.dot")), svg_of(hostile, whole=True)
    assert (len(graph), len(graph.edges())) == (len(groups(svg, "node")), len(groups(svg, "edge")))
    assert [len(cluster) for cluster in graph.subgraphs()] == [5, 1]
    assert "<b>f</b>" in unescape(graph.draw(format="svg", prog="dot").decode())


def test_all_steps_go_into_a_directory_and_the_cursor_stays(cursor, tmp_path):
    start = cursor.number
    export(cursor, tmp_path / "steps", steps=[1, start])
    assert cursor.number == start
    assert sorted(file.name for file in tmp_path.glob("steps/*")) == ["step-001.svg", f"step-{start:03}.svg"]
    assert (tmp_path / "steps" / f"step-{start:03}.svg").read_text(encoding="utf-8") == svg_of(cursor)


@pytest.mark.parametrize(
    ("name", "steps", "cause"),
    [("a.jpg", None, "must end in"), ("a.svg", [1, 2], "a directory"), ("steps", [1, 999], "no step 999")],
)
def test_a_failed_export_leaves_nothing(cursor, tmp_path, name, steps, cause):
    with pytest.raises(IrstepError, match=cause):
        export(cursor, tmp_path / name, steps=steps)
    assert not list(tmp_path.iterdir())


DRIVER = """<iframe src="page.html#2" width="1200" height="700"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, find = (selector) => page.querySelector(selector);
  const shown = (selector) => [...page.querySelectorAll(selector)].filter((g) => g.getClientRects().length).length;
  const press = (key) => () => page.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const slide = () => { find("#slider").value = 1; find("#slider").dispatchEvent(new Event("input")); };
  const actions = [() => 0, press("ArrowRight"), press("ArrowLeft"), press("End"), press("Home"), slide,
    () => find('nav [data-step="NUMBER"]').click(), press("b"), press("b")];
  document.querySelector("pre").textContent = actions.map((act) => (act(), [
    find("main h1").textContent.split(" ")[1], shown(".node.replaced"), shown(".node.created"),
    shown(".guards li"), page.scripts.length].join(" "))).join("\\n");
};
</script>"""


def browse(page):
    """The page's markup once its scripts have run."""
    flags = ["--headless", "--no-sandbox", "--allow-file-access-from-files", "--disable-background-networking"]
    command = [program(*BROWSERS), *flags, f"--user-data-dir={page.parent / 'profile'}", "--dump-dom", page.as_uri()]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout


def drive(cursor, folder):
    """After each action of a reader: the step, its visible replaced and created nodes and guards, and the scripts."""
    export(cursor, folder / "page.html")
    (folder / "driver.html").write_text(DRIVER.replace("NUMBER", str(cursor.number)))
    dom = browse(folder / "driver.html")
    return [tuple(map(int, line.split())) for line in dom.partition("<pre>")[2].partition("</pre>")[0].splitlines()]


def test_the_page_steps_in_a_browser(cursor, tmp_path):
    seen, number, change = drive(cursor, tmp_path), cursor.number, cursor.step.change
    assert [row[0] for row in seen[:6]] == [2, 3, 2, len(cursor.trace.steps), 1, 2]
    guards, erased, created = len(cursor.trace.rule_of(number).guards), len(change.erased), len(change.created)
    assert guards
    views = [(erased, created), (erased, 0), (0, created)]
    assert seen[6:] == [(number, *view, guards, 1) for view in views]


def test_the_page_holds_one_script_and_asks_for_nothing(hostile, tmp_path):
    export(hostile, tmp_path / "page.html", whole=True)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert (page.count("<script"), page.count("</template>"), page.count("http")) == (1, 2, 3)  # a step, a pass
    assert "default-src 'none'" in page
    assert "&lt;script&gt;" in page


def test_text_stays_inside_its_node_in_a_wide_font(cursor, tmp_path):
    measure = """
    const overhangs = [...document.querySelectorAll('.node')].map(node => {
        const body = node.querySelector('rect').getBBox(), title = node.querySelector('text').getBBox();
        return title.x + title.width - body.x - body.width;
    });
    document.body.textContent = `widest ${Math.max(...overhangs)} of ${overhangs.length}`;
    """
    page = tmp_path / "wide.html"
    style = "<meta charset=utf-8><style>text { font-family: monospace; font-size: 18px }</style>"
    page.write_text(f"{style}<body>{svg_of(cursor)}<script>{measure}</script>", "utf-8")
    _, overhang, _, nodes = browse(page).split("<body>")[1].split("<")[0].split()
    assert int(nodes) > 5 and float(overhang) < 0


PASS_DRIVER = """<iframe src="page.html" width="1200" height="700"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, find = (selector) => page.querySelector(selector);
  const click = (element) => element.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  const seen = [find("main h1").textContent, find(".line.replaced").dataset.leadsTo];
  click(find(".line.replaced"));
  seen.push(find("main h1").textContent.split(" ")[1], page.querySelectorAll(".diff .erased").length > 0);
  document.querySelector("pre").textContent = seen.join(" ");
};
</script>"""


def test_the_page_opens_on_a_pass_and_a_line_leads_to_its_step(cursor, tmp_path):
    record = cursor.current_pass
    export(cursor, tmp_path / "page.html", kind=ViewKind.TEXT)
    (tmp_path / "driver.html").write_text(PASS_DRIVER)
    title, wanted, shown, has_diff = browse(tmp_path / "driver.html").partition("<pre>")[2].partition("<")[0].split()
    assert (title, shown, has_diff) == (record.name, wanted, "true")
    assert int(shown) in record.steps


LIGHT_DRIVER = """<iframe src="page.html" width="1200" height="700"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, all = (selector) => [...page.querySelectorAll(selector)];
  const isShown = (element) => element.getBoundingClientRect().width > 0;
  const litIn = (look) => all(`.lit.${look}`).filter(isShown).map((box) => box.parentElement.dataset.op).sort();
  const click = (element, at) => element.dispatchEvent(new MouseEvent("click", { bubbles: true, ...at }));
  click(all('[data-op="arith.muli"]').find(isShown));
  const seen = [litIn("operand"), litIn("result")];
  page.location.hash = "pass-1";
  frames[0].dispatchEvent(new Event("hashchange"));
  const line = all('[data-op="func.return"][data-names]')[0], [, x, y] = line.dataset.names.split(",").map(Number);
  const point = new DOMPoint(x + 4, y + 8).matrixTransform(line.getScreenCTM());
  click(line, { clientX: point.x, clientY: point.y });
  document.querySelector("pre").textContent = [...seen, litIn("value")].join(" ");
};
</script>"""


def test_a_click_on_the_page_lights_a_lines_values_and_a_name_on_both_sides(hostile, tmp_path):
    export(hostile, tmp_path / "page.html", kind=ViewKind.PROGRAM)
    (tmp_path / "driver.html").write_text(LIGHT_DRIVER)
    operands, results, value = browse(tmp_path / "driver.html").partition("<pre>")[2].partition("<")[0].split()
    assert operands == "arith.addi,arith.muli,arith.muli"
    assert results == "arith.muli,func.return"
    assert value == "arith.muli,arith.muli,func.return,func.return"
