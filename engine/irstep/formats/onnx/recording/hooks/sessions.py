"""Records onnxruntime's graph transformers.

onnxruntime has no hook between transformers. So after the user's session is made, a child process makes it again for
each transformer that changed the graph, with all later ones switched off, and saves the optimized model.
"""

from __future__ import annotations

import hashlib
import json
import mmap
import os
import re
import shutil
import subprocess
import sys
import tempfile
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Iterable

    from irstep.record.hooks.process import RecordedPython

PASSES_SUFFIX = ".onnx-passes.jsonl"  # this file also runs as a script, so it cannot import that of `model_log`
MOST_SESSIONS = 20
_APPLIED = re.compile(r"GraphTransformer (\S+) modified: ([01])")
_CAVEAT = "irstep made the session again with the later transformers switched off, so repeated runs of one are merged."


def series_name(title: str, taken: Iterable[str]) -> str:
    """The title as a file name, with a suffix such as `-2` if another series has it."""
    stem, used = re.sub(r"[^\w-]+", "_", title, flags=re.ASCII)[:60], {name.lower() for name in taken}
    return next(name for name in chain([stem], (f"{stem}-{n}" for n in count(2))) if name.lower() not in used)


def follow_sessions(process: RecordedPython, numbers: bool) -> None:
    session_class = sys.modules["onnxruntime"].InferenceSession
    names: dict[str, str] = {}
    without_arguments: dict[int, str] = {}

    def record(session: Any, path_or_bytes: Any, *_: Any, disabled_optimizers: Any = None, **__: Any) -> None:
        is_bytes = isinstance(path_or_bytes, bytes)
        level = int(session.get_session_options().graph_optimization_level)
        request = {"level": level, "providers": session.get_providers(), "disabled": sorted(disabled_optimizers or ())}
        path = None if is_bytes else Path(os.fspath(path_or_bytes)).absolute()
        identity = (str(path), path.stat().st_mtime_ns) if path else hashlib.sha256(path_or_bytes).hexdigest()
        key = repr((identity, request))
        if not level or key in names:
            return
        if len(names) >= MOST_SESSIONS:
            process.note(f"only the first {MOST_SESSIONS} sessions of onnxruntime in a process were recorded")
            return
        title = f"onnxruntime_{path.stem}" if path else "onnxruntime"
        name = names[key] = without_arguments[id(session)] = series_name(title, names.values())
        process.offer_python()
        if path is None:
            path = process.folder / f"{name}.0000.onnx"
            path.write_bytes(path_or_bytes)
        request.update(model=str(path), stem=str(process.folder / name))
        environment = {key: value for key, value in os.environ.items() if key != "IRSTEP_RECORDING"}
        script = f"import runpy; runpy.run_path({__file__!r}, run_name='__main__')"
        command = [sys.executable, "-c", script, json.dumps(request)]
        done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if done.returncode:
            raise RuntimeError("".join(done.stderr.decode(errors="replace").splitlines()[-1:]))

    @process.instead_of(session_class, "__init__")
    def created(create: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        create(self, *args, **kwargs)
        without_arguments.pop(id(self), None)
        with process.errors_as_notes("the transformers of an onnxruntime session were not recorded"):
            record(self, *args, **kwargs)

    def ran(run: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
        name = without_arguments.pop(id(self), None)
        if name:
            with process.errors_as_notes("the arguments of an onnxruntime session were not recorded"):
                feed = args[1] if args[1:] else kwargs["input_feed"]
                process.save_arguments(name, [feed[each.name] for each in self.get_inputs()])
        return run(self, *args, **kwargs)

    if numbers:
        process.instead_of(session_class, "run")(ran)


def _replay(model: str, stem: str, level: int, providers: list[str], disabled: list[str]) -> None:
    import onnxruntime

    def save(file: Path, switched_off: list[str], level: int = level) -> list[tuple[str, str]]:
        """Optimize the model into a file, and return each transformer that ran, with whether it changed the graph."""
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel(level)
        options.log_severity_level, options.optimized_model_filepath = 1, str(file)
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", f"{file.name}.data")
        options.add_session_config_entry("session.disable_prepacking", "1")
        with tempfile.TemporaryFile() as log:
            kept = os.dup(2)
            os.dup2(log.fileno(), 2)
            try:
                onnxruntime.InferenceSession(model, options, providers, disabled_optimizers=[*disabled, *switched_off])
            finally:
                os.dup2(kept, 2)
            log.seek(0)
            return _APPLIED.findall(log.read().decode(errors="replace").replace("\0", ""))

    def add(name: str, file: Path, caveat: str = "") -> None:
        with Path(stem + PASSES_SUFFIX).open("a", encoding="utf-8") as stream:
            print(json.dumps({"name": name, "after": file.name, "caveat": caveat}), file=stream)

    first, loaded, last = (Path(f"{stem}.{part}.onnx") for part in ("0000", "0001", "last"))
    applied = save(last, [])
    with Path(model).open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        is_one_file = content[4:8] != b"ORTM" and content.find(b"\n\x08location\x12") < 0
    if is_one_file:
        if not first.exists():
            shutil.copyfile(model, first)
        add("input", first)
    save(loaded, [], level=0)
    add("load", loaded)
    changing = list(dict.fromkeys(name for name, modified in applied if modified == "1"))
    for number, name in enumerate(changing[:-1], 1):
        file = Path(f"{stem}.{number + 1:04}.onnx")
        save(file, [other for other, _ in applied if other not in changing[:number]])
        add(name, file, _CAVEAT)
    add(changing[-1] if changing else "optimize", last, _CAVEAT if changing else "")


if __name__ == "__main__":
    _replay(**json.loads(sys.argv[1]))
