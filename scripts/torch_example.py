"""Makes the bundled example `torch_wrong_attention.irstep`. Usage: torch_example.py PYTHON_WITH_TORCH"""

import re
import sys
from contextlib import chdir
from pathlib import Path

import irstep
from irstep.numerics.options import NumbersOptions
from irstep.record import record
from irstep.record.numbers import check_recording
from irstep.trace_file import save

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = ROOT / "tests" / "fixtures" / "torch" / "permuted_key.py"
EXAMPLE = ROOT / "assets" / "irstep_assets" / "examples" / "torch_wrong_attention.irstep"
FOLDERS = re.compile(rf'/[^" ]*/site-packages/|{re.escape(str(PROGRAM.parent))}/')

with record([sys.argv[1], str(PROGRAM)], numbers=True) as (_, path), chdir(path):
    for log in Path().glob("*/*.jsonl"):
        log.write_text(FOLDERS.sub("", log.read_text()))
    trace = irstep.load(".").trace
    check_recording([trace], Path(), NumbersOptions(), print)
    save(EXAMPLE, [trace])
