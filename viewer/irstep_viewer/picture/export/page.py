"""One self-contained HTML page that steps, for a reader who has no irstep."""

from base64 import b64encode
from collections.abc import Iterable
from hashlib import sha256
from importlib.resources import files
from itertools import chain
from pathlib import PurePath, PureWindowsPath
from string import Template

from irstep.ir import Module, Operation
from irstep.trace import ORIGINS, Cursor, PassRecord, Step, Trace
from irstep.trace.templates import fill_sentence, name_nodes, roles_of, summary_of
from irstep_viewer.picture.draw import draw_scene
from irstep_viewer.picture.export.caption import Caption, caption_of, step_title
from irstep_viewer.picture.export.render import captioned
from irstep_viewer.picture.export.svg import document, escape, group
from irstep_viewer.picture.program.highlights import value_boxes
from irstep_viewer.picture.scene import SIDES, Scene
from irstep_viewer.picture.text.cells import cell_group
from irstep_viewer.picture.text.scene import text_scene
from irstep_viewer.picture.text.step_text import IrTextModel
from irstep_viewer.picture.text.word_diff import word_diff
from irstep_viewer.picture.text.wrapping import without_source_folders
from irstep_viewer.picture.theme import SIGNS, Theme
from irstep_viewer.picture.views import ViewKind

_PAINTING_ORDER = ("frame", "edge", "frame-title", "node")
_MOST_PASS_ROWS = 300
_PASS_COLUMN = 62
"""The characters in each column of a pass, with which both fit a laptop's screen."""
_MOST_SOURCE_LINES = 3
_LONGEST_LINE = 400


def render_page(
    trace: Trace, scenes: Iterable[tuple[Cursor, Scene]], theme: Theme, first_pass: PassRecord | None = None
) -> str:
    """The page's HTML. `scenes` gives the cursor at each step in turn, with its picture.

    A pass whose steps are all there also gets a slide of its two texts. The page opens on that of `first_pass`.
    """
    rows, slides = list[str](), list[str]()
    headings: dict[PassRecord, int] = {}
    numbers: set[int] = set()
    listed_pass: PassRecord | None = None
    for cursor, scene in scenes:
        record = cursor.current_pass
        if record is not None and record is not listed_pass:
            headings[record] = len(rows)
            rows.append(_element("h2", record.name, title=" / ".join([*record.start.groups, record.name])))
        listed_pass = record
        rows.append(_row(cursor))
        slides.append(_slide(cursor, scene, theme))
        numbers.add(cursor.number)
    for record in dict.fromkeys(filter(None, [*headings, first_pass])):
        if numbers.issuperset(record.steps):
            cursor.seek_end(record)
            slides.append(_pass_slide(cursor, record, theme, record is first_pass))
        if numbers.issuperset(record.steps) and record in headings:
            link = f'<a href="#pass-{record.index + 1}">{escape(record.name)}</a>'
            rows[headings[record]] = rows[headings[record]].replace(f">{escape(record.name)}<", f">{link}<")
    page, style, script = (_resource(f"page.{suffix}") for suffix in ("html", "css", "js"))
    colours = {
        "background": theme.background,
        "text": theme.text,
        "muted": theme.muted,
        "panel": theme.frame.fill,
        "line": theme.frame.line,
        "chosen": theme.changed.fill,
        "accent": theme.changed.line,
        "good": theme.created.text,
        "bad": theme.replaced.text,
        "role": theme.matched.text,
        "good-fill": theme.created.fill,
        "bad-fill": theme.replaced.fill,
        "operand": theme.far.line,
        "result": theme.hit.fill,
        "role-fill": theme.matched.fill,
    }
    return Template(page).substitute(
        title=escape(trace.name or PurePath(trace.source.file).name),
        scheme=theme.name,
        colours=" ".join(f"--{name}: {colour};" for name, colour in colours.items()),
        style=style,
        rows="\n".join(rows),
        slides="\n".join(slides),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _row(cursor: Cursor) -> str:
    step, number = cursor.step, cursor.number
    if step is None:
        return '<button data-step="0"><i>0</i><span>Input</span></button>'
    created, changed, erased = map(len, step.change)
    marks = [("good", "+", created), ("bad", "−", erased), ("changed", "~", changed if not created + erased else 0)]
    counts = "".join(f'<b class="{tone}">{sign}{size}</b>' for tone, sign, size in marks if size)
    if step.kind in ("refusal", "error"):
        counts = '<b class="bad">✕</b>'
    title = _element("span", step_title(cursor))
    return f'<button data-step="{number}"><i>{number}</i>{title}{counts}</button>'


def _slide(cursor: Cursor, scene: Scene, theme: Theme) -> str:
    title, sentence = caption_of(cursor)
    if cursor.step is not None:
        sentence = summary_of(cursor.trace, cursor.module, cursor.number)
    header = f"<header>{_element('h1', title)}{_element('p', sentence)}</header>"
    picture = document(captioned(scene, theme), _in_every_view(scene, theme, cursor.module), Caption(title, sentence))
    stage = f'<div class="stage">{picture}</div>'
    return f"<template>{header}{stage}{_text_diff(cursor)}<aside>{_explanation(cursor)}</aside></template>"


def _pass_slide(cursor: Cursor, record: PassRecord, theme: Theme, is_first: bool) -> str:
    caption = caption_of(cursor, ViewKind.TEXT)
    scene = text_scene(cursor, most_rows=None if is_first else _MOST_PASS_ROWS, most_characters=_PASS_COLUMN)
    groups = []
    for cell in scene.cells:
        hidden = {"before": ' data-not="after"', "after": ' data-not="before"'}.get(cell.side, "")
        link = f' data-leads-to="{cell.step}"' if cell.step else ""
        places = ((name.id, cell.x + name.x - 1, cell.y + name.y + 1, name.width + 2) for name in cell.names)
        markup = _with_names(group(cell_group(cell, theme)), "names", places)
        groups.append(markup.replace("<g ", f"<g{hidden}{link} ", 1))
    header = f"<header>{_element('h1', caption.title)}{_element('p', caption.subtitle)}</header>"
    stage = f'<div class="stage text">{document(captioned(scene, theme), groups, caption)}</div>'
    return f'<template id="pass-{record.index + 1}"{" data-first" * is_first}>{header}{stage}</template>'


def _text_diff(cursor: Cursor) -> str:
    """The step's lines of IR, with their context."""
    lines = []
    for line in IrTextModel(cursor, cursor.step.change).changes() if cursor.step else ():
        text, old = (without_source_folders(text or "")[:_LONGEST_LINE] for text in (line.text, line.old))
        spans = word_diff(old, text) if old else [(text, "")]
        tags = {"erased": "del", "created": "ins"}
        words = "".join(_element(tags[mark], span) if mark else escape(span) for span, mark in spans)
        lines.append(f'<div class="{line.mark or "context"}">{SIGNS.get(line.mark, " ")} {words}</div>')
    return f'<section class="diff" aria-label="IR text">{"".join(lines)}</section>' if lines else ""


def _source_lines(cursor: Cursor, step: Step) -> str:
    """The lines of the user's program that made the step's first op that has any. Files are named without folders."""
    change, module = step.change, cursor.module
    nodes = (module.nodes[id] for id in chain(*step.matched.values(), change.erased, change.changed, change.created))
    found = (module.format.location(node) for node in nodes if isinstance(node, Operation))
    lines = next(filter(None, found), [])[:_MOST_SOURCE_LINES]
    return "".join(
        _element("p", f"{PureWindowsPath(line.file).name}:{line.line}") + _element("pre", line.code.strip())
        for line in lines
    )


def _in_every_view(scene: Scene, theme: Theme, module: Module) -> list[str]:
    """The SVG groups for Before, Both and After. Each is written once, and lists the sides that hide it."""
    seen: dict[tuple[int, str], list[str]] = {}
    for side in ("both", "before", "after"):
        shown = scene.on_side(side)
        nodes = iter(shown.visible_nodes())
        for shape_group in draw_scene(shown, theme):
            markup = group(shape_group)
            if shape_group.kind == "node" and "line" in (line := next(nodes)).classes:
                for role, labels in (("uses", line.uses), ("defines", line.defines)):
                    places = ((id, box.x, box.y, box.width) for id, box in value_boxes(line, labels, module))
                    markup = _with_names(markup, role, places)
            seen.setdefault((_PAINTING_ORDER.index(shape_group.kind), markup), []).append(side)
    groups = []
    for (_, markup), views in sorted(seen.items(), key=lambda item: item[0][0]):
        hidden = " ".join(side for side in SIDES if side not in views)
        groups.append(markup.replace("<g ", f'<g data-not="{hidden}" ', 1) if hidden else markup)
    return groups


def _with_names(markup: str, role: str, places: Iterable[tuple[int, float, float, float]]) -> str:
    """A line's group, with the id, x, y and width of each value that it names, so the page can highlight them."""
    listed = " ".join(f"{id},{x:.0f},{y:.0f},{width:.0f}" for id, x, y, width in places)
    return markup.replace("<g ", f'<g data-{role}="{listed}" ', 1) if listed else markup


def _explanation(cursor: Cursor) -> str:
    step, record, trace = cursor.step, cursor.current_pass, cursor.trace
    if step is None or record is None:
        return ""
    rule, roles = trace.rule_of(cursor.number), roles_of(cursor.module, step)
    captures = "".join(_element("dt", role) + _element("dd", name_nodes(nodes)) for role, nodes in roles.items())
    guards = [fill_sentence(guard, roles) for guard in rule.guards] if step.kind == "rewrite" else []
    findings = [finding.message for finding in trace.findings if finding.step == cursor.number]
    origin = ORIGINS[step.origin]
    notes = [record.name, origin.phrase.capitalize(), record.start.note]
    sections = {
        "Pass": "".join(_element("p", note) for note in notes if note),
        "Rule": _element("p", rule.name) + _element("pre", rule.pattern) if origin.has_rule else "",
        "Matched": captures and f"<dl>{captures}</dl>",
        "Guards": _list("guards", guards),
        "Source": _source_lines(cursor, step),
        "Findings": _list("findings", findings),
        "Traceback": _element("pre", step.note if step.kind == "error" else ""),
    }
    return "".join(f"<h2>{heading}</h2>{body}" for heading, body in sections.items() if body)


def _list(kind: str, sentences: list[str]) -> str:
    return f'<ul class="{kind}">{"".join(_element("li", sentence) for sentence in sentences)}</ul>' if sentences else ""


def _element(tag: str, text: str, title: str = "") -> str:
    tooltip = f' title="{escape(title)}"' if title else ""
    return f"<{tag}{tooltip}>{escape(text)}</{tag}>" if text else ""


def _resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
