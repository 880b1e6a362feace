"""The rows that are measured in the real window."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.inputs import SCRATCH, TOOLS, training_step, unpacked
from benchmarks.measure import IRSTEP, LIMIT, PEERS_PYTHON, Row, at_most_times, faster, met, wall, within

LAYERS_20K = 100
_FRAME = 0.016


def first_picture(path: Path, runs: int = 3, *options: object) -> float:
    return wall(IRSTEP, path, *options, "--screenshot", SCRATCH / "window.png", runs=runs)


def opening() -> Iterator[Row]:
    graphs = (
        ("720", unpacked("train_1k.mlir"), 2),
        ("5k", unpacked("train_5k.mlir"), 3),
        ("20k", training_step(LAYERS_20K), 6),
        ("100k", unpacked("train_100k.mlir"), 30),
    )
    for size, path, target in graphs:
        best, peer = LIMIT, "no peer within"
        for name, title in (("model-explorer", "Model Explorer"), ("netron", "Netron")):
            command = [PEERS_PYTHON, TOOLS / "time_peers.py", name, path, "--limit", str(best)]
            seconds = json.loads(subprocess.check_output(command))["seconds"]
            if seconds and seconds < best:
                best, peer = seconds, title
        yield faster(f"Process start to ops on screen, {size} ops", first_picture(path, 5), peer, best, target)


def stepping() -> Iterator[Row]:
    small, large = (_best_steps(unpacked(f"transformer_{size}.before.ir")) for size in ("1k", "44k"))
    for view in ("Focus", "Whole graph"):
        for size, found in (("1k", small), ("44k", large)):
            yield within(f"Key press to painted step in {view}, 95%, {size} ops", found[view], _FRAME)
        yield at_most_times("The same", large[view], "at 1k", small[view], 1.5)
    yield within("The largest step, folded, 44k ops", large["largest"], 0.2)
    yield within("Find, 44k ops", large["find"], 0.1)
    yield within("Select, 44k ops", large["select"], 0.1)
    yield within("Seek to a random step, median, 44k ops", large["seek"], 0.1)
    yield within("Seek over the whole trace, 44k ops", large["whole seek"], 0.3)
    yield within("Longest stall while loading and running passes, 44k ops", large["stall"], 0.1)


def panning() -> Iterator[Row]:
    found = _probe("pan", unpacked("train_100k.mlir"))
    yield within("Pan and zoom, 95% of frames, 100k ops", found["frame"], _FRAME)
    yield within("Longest stall while loading and repainting, 100k ops", found["stall"], 0.1)
    megabytes = found["megabytes"]
    yield Row(
        "Peak memory, window and workers, 100k ops", f"{megabytes:.0f} MB", "", "", "600 MB", met(megabytes <= 600)
    )


def _best_steps(path: Path, runs: int = 3) -> dict[str, float]:
    found = [_probe("step", path, "updatestate") for _ in range(runs)]
    return {name: min(run[name] for run in found) for name in found[0]}


def _probe(*arguments: object) -> Any:
    return json.loads(subprocess.check_output([sys.executable, "-m", "benchmarks.probe", *map(str, arguments)]))
