import os
import platform
import re
from pathlib import Path

import click

from benchmarks import engine_rows, overview_rows, pass_rows, recorded_rows, window_rows
from benchmarks.inputs import CORPUS, ROOT

GROUPS = {
    "open": window_rows.opening,
    "svg": engine_rows.whole_svg,
    "read": engine_rows.reading,
    "passes": engine_rows.passes,
    "step": window_rows.stepping,
    "pan": window_rows.panning,
    "run": engine_rows.real_run,
    "recorded": recorded_rows.rows,
    "overview": overview_rows.rows,
    "pass": pass_rows.rows,
    "shapes": engine_rows.odd_shapes,
    "interfaces": engine_rows.interfaces,
}


@click.command()
@click.argument("groups", nargs=-1, type=click.Choice(list(GROUPS)))
def main(groups: tuple[str, ...]) -> None:
    if not CORPUS.is_dir():
        raise click.ClickException("the corpus must lie beside the checkout, in ../shared")
    lines = ["| What | irstep | Against | Ratio | Target | Met |", "|---|---|---|---|---|---|"]
    print(*lines, sep="\n")
    for group in groups or GROUPS:
        for row in GROUPS[group]():
            lines.append(f"| {' | '.join(row)} |")
            print(lines[-1], flush=True)
    if not groups:
        page = ROOT / "docs" / "performance.md"
        table = "\n".join([_machine(), "", *lines])
        marked = r"(?s)(<!-- figures -->\n).*(<!-- end of figures -->)"
        page.write_text(
            re.sub(marked, lambda found: f"{found[1]}{table}\n{found[2]}", page.read_text("utf-8")), "utf-8"
        )


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return f"Measured on {os.cpu_count()} cores of an {processor}, with Python {platform.python_version()}."


main()
