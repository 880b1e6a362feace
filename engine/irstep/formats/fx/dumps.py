"""The graphs that `torch.compile` prints between its phases, as runs.

They come from `TORCH_LOGS` output, `TORCH_TRACE` logs and `TORCH_COMPILE_DEBUG` folders. Each
compiled frame is a series, and its backward graph is another.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

from irstep.formats.fx.recognition import LOG_PREFIX, find_graphs, starts_with_graph
from irstep.formats.fx.text.headers import read_header
from irstep.formats.scanning import Regex
from irstep.ir.dumps import DumpedPass, Series, TextFile

_RANK = r"(?:\[rank(?P<rank>\d++)\]: ?)?"
_LOG_LINE = Regex(rf"(?m)^[^\n]{{0,200}}?{_RANK}{LOG_PREFIX}\[__(?P<artifact>\w++)\] ?(?P<text>[^\n]*+)")
_TITLE = Regex(r"===== (.*?) =====")
_RECORD = Regex(
    rf'(?m)^[^\n\t]{{0,200}}?{LOG_PREFIX}\{{"(?P<kind>\w++)"(?P<json>[^\n]*+)\n(?P<payload>(?:\t[^\n]*+\n?)++)'
)
_RECORD_NAME = Regex(r': \{"name": "(\w++)"')
_RECORD_ID = Regex(r'"(?:frame_id|frame_compile_id)": (\d++)')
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
    found = [*_logged_graphs(log, text), *_traced_graphs(log, text)]
    return _series(sorted(found, key=lambda dump: dump.file.first_line))


def _dump(log: TextFile, frame: str, process: str, stage: str, text: str, line: int) -> _GraphDump:
    return _GraphDump(frame, process, stage, TextFile(stage, log.file, lambda: text, line))


def _logged_graphs(log: TextFile, text: str) -> Iterator[_GraphDump]:
    """The lines of each process are put together first, since several may write to one log."""
    lines: dict[str, list[tuple[str, str, int, str]]] = {}
    line, counted = log.first_line, 0
    for found in _LOG_LINE.compiled.finditer(text) if "] [__" in text else ():
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        frame = (found["frame"] or "").partition("_")[0]
        # Ranks in different containers may have the same process id.
        process = f"rank {found['rank']}, " * bool(found["rank"]) + f"process {found['process']}"
        lines.setdefault(process, []).append((frame, found["artifact"], line, found["text"]))
    for process, own in lines.items():
        for (frame, artifact), group in groupby(own, key=lambda entry: entry[:2]):
            entries = list(group)
            message, index, done = "".join(f"{entry[3]}\n" for entry in entries), 0, 0
            for start, stop in find_graphs(message):
                index += message.count("\n", done, start)
                titles = _TITLE.compiled.findall(message, done, start)
                done = start
                if (titles or artifact != "fusion") and read_header(message, start):
                    title = titles[-1] if titles else artifact
                    stage = next((stage for words, stage in _STAGES.items() if title.startswith(words)), title)
                    yield _dump(log, frame, process, stage, _aligned(message[start:stop]), entries[index][2])


def _aligned(graph: str) -> str:
    """The graph with its `class` at the left edge, where the logger has put the file's name before it."""
    return graph.replace("\n ", "\n") if "\n     def forward(" in graph[:1000] and graph.startswith("class") else graph


def _traced_graphs(log: TextFile, text: str) -> Iterator[_GraphDump]:
    line, counted = log.first_line, 0
    for found in _RECORD.compiled.finditer(text) if '"has_payload"' in text else ():
        if found["payload"].lstrip()[:4] not in ("clas", "def "):
            continue
        start = found.start("payload")
        line, counted = line + text.count("\n", counted, start), start
        payload = found["payload"][1:].replace("\n\t", "\n")
        if starts_with_graph(payload):
            named = _RECORD_NAME.match(found["json"])
            frame = "/".join(_RECORD_ID.compiled.findall(found["json"]))
            yield _dump(log, frame, f"process {found['process']}", named[1] if named else found["kind"], payload, line)


def _inputs(dump: _GraphDump) -> list[str]:
    header = read_header(dump.file.read(), 0)
    return [name for name, _ in header.inputs] if header else []


def _series(dumps: Iterable[_GraphDump]) -> list[Series]:
    frames: dict[tuple[str, str], list[_FrameDumps]] = {}
    for dump in dumps:
        runs = frames.setdefault((dump.process, dump.frame), [])
        is_backward = dump.stage == _BACKWARD
        if "post_grad" in dump.stage:  # the forward and the backward graph have the same title
            inputs = _inputs(dump)
            is_backward = any(name.startswith("tangents_") for name in inputs) or any(
                run.is_backward and _inputs(run.dumps[0]) == inputs for run in runs
            )
        run = next((run for run in reversed(runs) if run.is_backward == is_backward), None)
        if run is None or run.has(dump.stage):
            runs.append(run := _FrameDumps(dump.frame, dump.process, is_backward))
        run.dumps.append(dump)
    ordered = [run for runs in frames.values() for run in runs]
    main = max(ordered, key=lambda run: (not run.is_backward, len(run.dumps[0].file.read())), default=None)
    with_process = len({process for process, _ in frames}) > 1
    return [_one_series(run, with_process) for run in sorted(ordered, key=lambda run: run is not main)]


def _one_series(run: _FrameDumps, with_process: bool) -> Series:
    name = " ".join(filter(None, [run.frame, "backward" if run.is_backward else "forward"]))
    name += f" ({run.process})" * with_process
    dumps, cut_off = run.dumps, None
    last = dumps[-1].file
    if dumps[1:] and not _HAS_RETURN.search(last.read()):
        end = last.first_line + last.read().rstrip().count("\n")
        dumps, cut_off = dumps[:-1], (last.file, end, "the log ends in the middle of a graph")
    passes = [_pass(before.stage, after) for before, after in pairwise(dumps)]
    return Series(name, "fx", dumps[0].file, passes, cut_off)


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
