import compileall
import sys
import time
import traceback

import click

from benchmarks import engine_rows, onnx_rows, overview_rows, pass_rows, recorded_rows, run_rows, window_rows
from benchmarks.inputs import CORPUS, ROOT
from benchmarks.page import HEADER, line_of, write_table

GROUPS = {
    "open": ("Opening", window_rows.opening),
    "read": ("Reading", engine_rows.reading),
    "svg": ("Exporting", engine_rows.whole_svg),
    "passes": ("irstep's passes", engine_rows.passes),
    "step": ("Stepping", window_rows.stepping),
    "step-runs": ("Stepping through other runs", window_rows.stepping_other_runs),
    "pan": ("Panning", window_rows.panning),
    "overview": ("The overview", overview_rows.rows),
    "pass": ("A whole pass", pass_rows.rows),
    "run": ("A run of MindSpore", engine_rows.real_run),
    "long": ("Long runs", run_rows.long_runs),
    "weights": ("Large weights", run_rows.weights),
    "onnx": ("ONNX", onnx_rows.rows),
    "interfaces": ("Window, command and Python", engine_rows.interfaces),
    "shapes": ("Odd shapes", engine_rows.odd_shapes),
    "recorded": ("Recording", recorded_rows.rows),
}
_ON_REQUEST = ("shapes", "recorded", "onnx")


@click.command()
@click.argument("groups", nargs=-1, type=click.Choice(list(GROUPS)))
@click.option("--print-only", is_flag=True, help="Leave docs/performance.md alone.")
def main(groups: tuple[str, ...], print_only: bool) -> None:
    """Measure the GROUPS, or all but shapes, recorded and onnx, and replace their tables in docs/performance.md.

    A group that fails keeps its old table, and the others still run.
    """
    if not CORPUS.is_dir():
        raise click.ClickException("the corpus must lie beside the checkout, in ../shared")
    for package in ("engine", "viewer", "assets"):  # as pip does for a wheel, and did for the peers
        compileall.compile_dir(ROOT / package, quiet=1)
    failed = []
    print(HEADER)
    for group in groups or [group for group in GROUPS if group not in _ON_REQUEST]:
        (title, measure), rows, start = GROUPS[group], [], time.perf_counter()
        try:
            for row in measure():
                rows.append(row)
                print(line_of(row), flush=True)
        except Exception:
            traceback.print_exc()
            failed.append(group)
            continue
        print(f"{group} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
        if not print_only:
            write_table(title, rows, [title for title, _ in GROUPS.values()])
    if failed:
        raise click.ClickException(f"these groups failed: {' '.join(failed)}")


main()
