"""`irstep record --numbers`: checks each recorded series on the arguments that the program really had."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from irstep.errors import IrstepError
from irstep.numerics.check import check_numbers, nothing_run
from irstep.numerics.child_python import ChildPython
from irstep.numerics.options import NumbersOptions
from irstep.record.hooks.process import ARGUMENTS_FOLDER, PYTHON_FILE
from irstep.registry import read
from irstep.trace import Cursor, Trace


def check_recording(
    traces: Sequence[Trace], root: Path, options: NumbersOptions, progress: Callable[[str], None]
) -> None:
    """Add the findings and a summary to each trace that has steps. `root` is the recording's folder."""
    recorded_python = next(
        (file.read_text() for file in sorted(root.glob(f"*/{ARGUMENTS_FOLDER}/{PYTHON_FILE}"))), None
    )
    options = replace(options, python=options.python or recorded_python)
    with closing(ChildPython(options)) as python:
        for trace in (trace for trace in traces if trace.steps):
            its_options = replace(options, recorded_inputs=tuple(map(str, _argument_files(trace, root))))
            try:
                trace.extend(check_numbers(Cursor(trace, read(trace.source)), its_options, progress, python))
            except IrstepError as error:  # the recording is worth saving all the same
                trace.extend(nothing_run(getattr(error, "cause", str(error))))


def _argument_files(trace: Trace, root: Path) -> list[Path]:
    """The files that `RecordedPython.save_arguments` wrote for this series, those of its own process first."""
    first = Path(trace.source.file)
    names = {trace.name, *first.name.split("."), *first.parts}
    files = (file for file in root.glob(f"*/{ARGUMENTS_FOLDER}/*.npz") if file.stem.rpartition(".")[0] in names)
    return sorted(files, key=lambda file: (file.parents[1] not in first.parents, file.name))
