"""The rows that are measured in the real window."""

import sys
import time
from collections.abc import Iterator
from math import ceil, inf
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.inputs import TOOLS, dump_directory, training_step, unpacked
from benchmarks.measure import (
    PEERS_PYTHON,
    RUNS,
    BenchmarkRow,
    answer_of,
    faster,
    faster_than_limit,
    met,
    shown,
    within,
)

LAYERS_20K = 100
_FRAME = 0.016
_LONGEST_STEP = 0.1
_LONGEST_WAIT = 150
_PEERS = {"model-explorer": "Model Explorer", "netron": "Netron"}


def first_picture(path: Path, runs: int = RUNS, *options: object) -> float:
    """The median time from the start of `irstep PATH` to the first frame with its laid-out graph."""
    command = (sys.executable, "-m", "benchmarks.first_picture")
    return median(answer_of(*command, time.perf_counter(), path, *options) for _ in range(runs))


def opening() -> Iterator[BenchmarkRow]:
    """The rows for the time to the first picture.

    Both peers are tried on each graph but the largest, and the faster one has the other runs.
    """
    graphs = (
        ("720", unpacked("train_1k.mlir"), 5, RUNS),
        ("5k", unpacked("train_5k.mlir"), 8, RUNS),
        ("20k", training_step(LAYERS_20K), 16, RUNS),
        ("100k", unpacked("train_100k.mlir"), 60, 1),
    )
    peer = next(iter(_PEERS))
    for size, path, target, runs in graphs:
        what, ours = f"Process start to the first picture, {size} ops", first_picture(path, runs)
        limit = min(max(30, ceil(ours * target)), _LONGEST_WAIT)
        first = peer_time(peer, path, limit)
        for other in set(_PEERS) - {peer} if size != "100k" else ():
            if (seconds := peer_time(other, path, min(first, limit))) < first:
                peer, first = other, seconds
        theirs = median([first, *(peer_time(peer, path, limit) for _ in range(runs - 1))])
        if theirs == inf:
            yield faster_than_limit(what, ours, _PEERS[peer], limit, target)
        else:
            yield faster(what, ours, _PEERS[peer], theirs, target)
    empty = (answer_of(sys.executable, "-m", "benchmarks.empty_window", time.perf_counter()) for _ in range(RUNS))
    yield BenchmarkRow("For scale: process start to an empty PySide window", "", shown(median(empty)))


def peer_time(peer: str, path: Path, limit: float) -> float:
    """The seconds that a peer takes to draw a graph; infinite if it has not done so by the limit."""
    return float(answer_of(PEERS_PYTHON, TOOLS / "time_peers.py", peer, path, "--limit", limit)["seconds"] or inf)


def stepping() -> Iterator[BenchmarkRow]:
    large = [probe("step_and_seek", unpacked("transformer_44k.before.ir"), "updatestate") for _ in range(RUNS)]
    real = [probe("step", unpacked("triton.log")) for _ in range(RUNS)]
    yield from _step_rows("`updatestate` on 44k ops", large)
    yield from _step_rows("a log of Triton", real)
    for what, name, target in (
        ("Find", "find", 0.1),
        ("Select", "select", 0.1),
        ("Seek to a random step", "seek", 0.1),
        ("Seek over the whole trace", "whole seek", 0.3),
    ):
        yield within(f"{what}, 44k ops", median(run[name] for run in large), target)
    yield within("Longest stall while loading and running passes, 44k ops", max(run["stall"] for run in large), 0.1)


def stepping_other_runs() -> Iterator[BenchmarkRow]:
    for what, path in (
        ("a dump folder of XLA", dump_directory("scan_rnn")),
        ("a run of MindSpore", dump_directory("training-2.10.0")),
        ("a log of IREE", unpacked("iree.log")),
    ):
        yield from _step_rows(what, [probe("step", path) for _ in range(RUNS)])


def _step_rows(what: str, runs: list[Any]) -> Iterator[BenchmarkRow]:
    for view in runs[0]["views"]:
        usual, worst = median(run["views"][view][0] for run in runs), max(run["views"][view][1] for run in runs)
        yield BenchmarkRow(
            f"Key press to painted step, {view}, {what}: 95%; worst",
            f"{shown(usual)}; {shown(worst)}",
            target=f"{shown(_FRAME)}; {shown(_LONGEST_STEP)}",
            met=f"{met(usual <= _FRAME)}; {met(worst <= _LONGEST_STEP)}",
        )


def panning() -> Iterator[BenchmarkRow]:
    found = probe("pan", unpacked("train_100k.mlir"))
    yield within("Pan and zoom in Whole graph, 95% of frames, 100k ops", found["frame"], _FRAME)
    yield within("Longest stall while loading and repainting, 100k ops", found["stall"], 0.1)
    megabytes = found["megabytes"]
    yield BenchmarkRow(
        "Peak memory, window and workers, 100k ops", f"{megabytes:.0f} MB", "", "", "600 MB", met(megabytes <= 600)
    )


def probe(*arguments: object) -> Any:
    """What a method of `probe.Probe` finds in a new window."""
    return answer_of(sys.executable, "-m", "benchmarks.probe", time.perf_counter(), *arguments)
