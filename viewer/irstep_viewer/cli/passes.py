from collections.abc import Iterator
from typing import Any

import click

from irstep.passes import all_passes
from irstep.registry import all_formats
from irstep.rewrite import Pass, Pipeline
from irstep.trace.templates import fill_sentence
from irstep_viewer.cli import options
from irstep_viewer.cli.report import prints_aside, report


@click.command("passes")
@options.rules
@options.as_json
def command(rules: tuple[str, ...], as_json: bool) -> None:
    """List the passes and their rules."""
    with prints_aside():
        passes = [_describe(entry) for entry in all_passes(rules)]
    report(as_json, {"passes": passes}, (line for entry in passes for line in _lines(entry)))


def _describe(entry: Pass | Pipeline) -> dict[str, Any]:
    rules = [
        {
            "name": rule.name,
            "summary": fill_sentence(rule.summary, {}),
            "pattern": rule.pattern.text,
            "guards": [fill_sentence(guard.sentence, {}) for guard in rule.guards],
            "releases": list(rule.releases),
        }
        for rule in entry.rules
    ]
    described = {"name": entry.name, "summary": entry.summary, "formats": _formats(entry), "rules": rules}
    inner = {"passes": [inner.name for inner in entry.passes]} if isinstance(entry, Pipeline) else {}
    return described | {"aliases": list(entry.aliases)} | inner


def _formats(entry: Pass | Pipeline) -> list[str]:
    """The formats that the pass runs on; empty if it runs on any."""
    formats = list(all_formats())
    supported = [format.name for format in formats if entry.supports(format)]
    return list(entry.formats) or ([] if len(supported) == len(formats) else supported)


def _lines(entry: dict[str, Any]) -> Iterator[str]:
    yield f"{entry['name']}  [{', '.join(entry['formats']) or 'any format'}]"
    if entry["summary"]:
        yield f"    {entry['summary']}"
    if "passes" in entry:
        yield from (f"    - {name}" for name in entry["passes"])
    else:
        for rule in entry["rules"]:
            releases = f" ({', '.join(rule['releases'])})" if rule["releases"] else ""
            yield f"    - {rule['name']}{releases}: {rule['summary']}".removesuffix(": ")
    yield ""
