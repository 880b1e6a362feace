"""The graphs that `torch.compile` prints between its phases, as runs.

They come from `TORCH_LOGS` output, `TORCH_TRACE` logs and `TORCH_COMPILE_DEBUG` folders. Each
compiled frame is a series, and its backward graph is another.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

from irstep.formats.fx.logged_sizes import LoggedSizes
from irstep.formats.fx.recognition import (
    LOG_PREFIX,
    RANK_PREFIX,
    RECORD_ID,
    SHORT_PREFIX,
    find_graphs,
    is_short_log,
    process_of,
    starts_with_graph,
)
from irstep.formats.fx.text.headers import read_header
from irstep.formats.scanning import Regex
from irstep.ir.dumps import DumpedPass, Series, TextFile

_LOG_LINE = Regex(rf"(?m)^[^\n]{{0,200}}?{RANK_PREFIX}{LOG_PREFIX}\[__(?P<artifact>\w++)\] ?(?P<text>[^\n]*+)")
_SHORT_MESSAGE = Regex(SHORT_PREFIX)
_TITLE = Regex(r"===== (.*?) =====")
_RECORD = Regex(
    rf'(?m)^[^\n\t]{{0,200}}?{LOG_PREFIX}\{{"(?P<kind>\w++)"(?P<json>[^\n]*+)\n(?P<payload>(?:\t[^\n]*+\n?)++)'
)
_RECORD_NAME = Regex(r': \{"name": "(\w++)"')
_HAS_RETURN = Regex(r"(?m)^[ \t]*+return\b")

_BACKWARD = "aot_backward_graph"
_POST_GRAD = "inductor_post_grad_graph"
_STAGES = {
    "__compiled_fn": "dynamo_output_graph",
    "BEFORE PRE GRAD": "before_pre_grad_graph",
    "Joint graph": "aot_joint_graph",
    "Forward graph": "aot_forward_graph",
    "Backward graph": _BACKWARD,
    "AFTER POST GRAD": _POST_GRAD,
}
"""For each title in `TORCH_LOGS` output, the name of the same graph in a trace log."""
_PASSES = {
    "before_pre_grad_graph": "compile_fx",
    "after_pre_grad_graph": "pre_grad_passes",
    "inductor_pre_grad_graph": "pre_grad_passes",
    "aot_joint_graph": "aot_autograd",
    "aot_inference_graph": "aot_autograd",
    "aot_forward_graph": "aot_autograd",
    "before_joint_graph": "fw_compiler",
    "after_joint_graph": "joint_graph_passes",
    "before_post_grad_graph": "compile_fx_inner",
    _POST_GRAD: "post_grad_passes",
    "after_post_grad_graph": "post_grad_passes",
}
"""The part of the compiler that leads to each graph."""
_PARTITION = "This includes the passes on the joint graph. The ops that it removes may be in the backward graph."
_INCLUDES = "The log has no graph from just before this phase, so its changes include those of the phases before."


class _GraphDump(NamedTuple):
    frame: str
    """The compile id, such as `0/1`."""
    process: str
    stage: str
    file: TextFile


@dataclass
class _FrameDumps:
    frame: str
    process: str
    is_backward: bool
    dumps: list[_GraphDump] = field(default_factory=list)

    def has(self, stage: str) -> bool:
        return any(dump.stage == stage for dump in self.dumps)


def split_log(log: TextFile, text: str) -> list[Series]:
    found = [*_logged_graphs(log, text), *_graphs_of_short_log(log, text), *_traced_graphs(log, text)]
    return _series(sorted(found, key=lambda dump: dump.file.first_line), LoggedSizes(text, log.first_line))


def _dump(log: TextFile, frame: str, process: str, stage: str, text: str, line: int) -> _GraphDump:
    return _GraphDump(frame, process, stage, TextFile(stage, log.file, lambda: text, line))


def _logged_graphs(log: TextFile, text: str) -> Iterator[_GraphDump]:
    """The lines of each process are put together first, since several may write to one log."""
    lines: dict[str, list[tuple[str, str, int, str]]] = {}
    line, counted = log.first_line, 0
    for found in _LOG_LINE.finditer(text) if "] [__" in text else ():
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        frame = (found["frame"] or "").partition("_")[0]
        lines.setdefault(process_of(found), []).append((frame, found["artifact"], line, found["text"]))
    for process, own in lines.items():
        for (frame, artifact), group in groupby(own, key=lambda entry: entry[:2]):
            entries = list(group)
            message = "".join(f"{entry[3]}\n" for entry in entries)
            for stage, graph, index in _graphs_in(message, artifact):
                yield _dump(log, frame, process, stage, graph, entries[index][2])


def _graphs_of_short_log(log: TextFile, text: str) -> Iterator[_GraphDump]:
    """The graphs in a log of `TORCH_LOGS_FORMAT=short`, which names neither frames nor processes."""
    line, counted = log.first_line, 0
    starts = [*_SHORT_MESSAGE.finditer(text), None] if is_short_log(text) else []
    for found, following in pairwise(starts):
        if found and (artifact := found["logger"].partition(".__")[2]):
            line, counted = line + text.count("\n", counted, found.start()), found.start()
            for stage, graph, index in _graphs_in(text[found.end() : following and following.start()], artifact):
                yield _dump(log, "", "", stage, graph, line + index)


def _graphs_in(message: str, artifact: str) -> Iterator[tuple[str, str, int]]:
    """The stage and text of each graph in a logger's message, and how many lines come before it."""
    index = done = 0
    for start, stop in find_graphs(message):
        index += message.count("\n", done, start)
        titles = _TITLE.findall(message, done, start)
        done = start
        if (titles or artifact != "fusion") and read_header(message, start):
            title = titles[-1] if titles else artifact
            stage = next((stage for words, stage in _STAGES.items() if title.startswith(words)), title)
            yield stage, _aligned(message[start:stop]), index


def _aligned(graph: str) -> str:
    """The graph with its `class` at the left edge, where the logger has put the file's name before it."""
    return graph.replace("\n ", "\n") if "\n     def forward(" in graph[:1000] and graph.startswith("class") else graph


def _traced_graphs(log: TextFile, text: str) -> Iterator[_GraphDump]:
    line, counted = log.first_line, 0
    for found in _RECORD.finditer(text) if '"has_payload"' in text else ():
        if found["payload"].lstrip()[:4] not in ("clas", "def "):
            continue
        start = found.start("payload")
        line, counted = line + text.count("\n", counted, start), start
        payload = found["payload"][1:].replace("\n\t", "\n")
        if starts_with_graph(payload):
            named = _RECORD_NAME.match(found["json"])
            frame = "/".join(RECORD_ID.findall(found["json"]))
            yield _dump(log, frame, f"process {found['process']}", named[1] if named else found["kind"], payload, line)


def _inputs(dump: _GraphDump) -> list[str]:
    header = read_header(dump.file.read(), 0)
    return [name for name, _ in header.inputs] if header else []


def _series(dumps: Iterable[_GraphDump], sizes: LoggedSizes) -> list[Series]:
    frames: dict[tuple[str, str], list[_FrameDumps]] = {}
    for dump in dumps:
        runs = frames.setdefault((dump.process, dump.frame), [])
        is_backward, continued = dump.stage == _BACKWARD, None
        if "post_grad" in dump.stage:  # the forward and the backward graph have the same title
            inputs = _inputs(dump)
            same = [run for run in runs if run.is_backward and _inputs(run.dumps[0]) == inputs]
            is_backward = bool(same) or any(name.startswith("tangents_") for name in inputs)
            # Backward graphs are compiled when they first run, which is the last frame's first.
            continued = next((run for run in reversed(same) if not run.has(dump.stage)), None)
        run = continued or next((run for run in reversed(runs) if run.is_backward == is_backward), None)
        if run is None or run.has(dump.stage):
            runs.append(
                run := _FrameDumps(dump.frame or _unnamed_frame(runs, dump, is_backward), dump.process, is_backward)
            )
        run.dumps.append(dump)
    ordered = [run for runs in frames.values() for run in runs]
    main = max(ordered, key=lambda run: (not run.is_backward, len(run.dumps[0].file.read())), default=None)
    with_process = len({process for process, _ in frames}) > 1
    return [_one_series(run, with_process, sizes) for run in sorted(ordered, key=lambda run: run is not main)]


def _unnamed_frame(earlier: Sequence[_FrameDumps], dump: _GraphDump, is_backward: bool) -> str:
    """A frame's name in a log without compile ids. `aot_graphs` prints a backward graph after its forward one."""
    is_known = not dump.process and (not is_backward or dump.stage == _BACKWARD)
    return f"graph {sum(not run.is_backward for run in earlier) + (not is_backward)}" if is_known else ""


def _one_series(run: _FrameDumps, with_process: bool, sizes: LoggedSizes) -> Series:
    name = " ".join(filter(None, [run.frame, "backward" if run.is_backward else "forward"]))
    name += f" ({run.process})" * with_process
    dumps, cut_off = run.dumps, None
    last = dumps[-1].file
    if dumps[1:] and not _HAS_RETURN.search(last.read()):
        end = last.first_line + last.read().rstrip().count("\n")
        dumps, cut_off = dumps[:-1], (last.file, end, "the log ends in the middle of a graph")
    first = dumps[0]
    # Without compile ids, the sizes that were logged before a late backward graph may be another frame's.
    if run.frame and (comment := sizes.comment_for(first.process, first.frame, first.file)):
        dumps = [_with_comment(dump, comment) for dump in dumps]
    passes = [_pass(before.stage, after) for before, after in pairwise(dumps)]
    return Series(name, "fx", dumps[0].file, passes, cut_off)


def _with_comment(dump: _GraphDump, comment: str) -> _GraphDump:
    text = dump.file.read()
    commented = f"{text.rstrip()}\n{comment}" if _HAS_RETURN.search(text) else text
    return dump._replace(file=replace(dump.file, read=lambda: commented))


def _pass(before: str, after: _GraphDump) -> DumpedPass:
    name = _PASSES.get(after.stage, after.stage)
    if (before, after.stage) == ("aot_joint_graph", "aot_forward_graph"):
        return DumpedPass("partition", after.file, caveat=_PARTITION)
    follows_others = name == "post_grad_passes" and before not in ("before_post_grad_graph", _BACKWARD)
    return DumpedPass(name, after.file, caveat=_INCLUDES * follows_others)


def sort_dumps(files: Sequence[TextFile]) -> list[Series]:
    """A series for each graph's folder in the output of `TORCH_COMPILE_DEBUG`."""
    by_name = {file.name: file for file in files}
    found = []
    for file in files:
        path = PurePosixPath(file.name)
        if path.name == "fx_graph_readable.py":
            after = by_name.get(str(path.with_name("fx_graph_transformed.py")))
            found.append(Series(str(path.parent), "fx", file, [DumpedPass("post_grad_passes", after)]))
    names = [PurePosixPath(series.name).name or "graph" for series in found]
    if len(set(names)) == len(names):
        found = [replace(series, name=name) for series, name in zip(found, names, strict=True)]
    return sorted(found, key=lambda series: "_backward_" in series.name)
