"""What the tests share that run a program on a real compiler before and after irstep's passes.

A compiler's side runs this file too, so irstep is imported only where it is used.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

PIPELINES = ["cse", "dce", "fuse", "cse,dce,fuse"]
_ANSWER = "answer: "


def transformed(text, passes):
    """The text after the passes."""
    import irstep

    cursor = irstep.run(irstep.parse(text), passes)
    assert not any(step.kind == "error" for step in cursor.trace.steps)
    return cursor.module.text()


def assert_same_results(texts, passes, run, expected):
    """`run` executes a list of texts. The passes must change a good share of them, or the test would prove nothing."""
    changed = [transformed(text, passes) for text in texts]
    assert sum(old != new for old, new in zip(texts, changed, strict=True)) >= len(texts) // 3
    for text, result, wanted in zip(changed, run(changed), expected, strict=True):
        assert result == wanted, text


def wrong_results(texts, passes, run, expected):
    """How many of the programs compute something else after the passes."""
    results = run([transformed(text, passes) for text in texts])
    return sum(result != wanted for result, wanted in zip(results, expected, strict=True))


@contextmanager
def child_process(python, script, **environment):
    """Start a script that calls `serve`, and yield a function that calls one of the script's functions."""
    environment = {**os.environ, **environment, "PYTHONPATH": str(Path(__file__).parent)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen([python, script], stderr=errors, env=environment, cwd=folder, **pipes) as child,
    ):

        def call(function, *arguments):
            print(json.dumps([function, arguments]), file=child.stdin, flush=True)
            answer = next((line for line in child.stdout if line.startswith(_ANSWER)), None)
            if answer is None:
                errors.seek(0)
                raise RuntimeError(f"{script} ended with status {child.wait()}:\n{errors.read()[-4000:]}")
            return json.loads(answer.removeprefix(_ANSWER))

        yield call


def serve(*functions):
    by_name = {function.__name__: function for function in functions}
    for line in sys.stdin:
        name, arguments = json.loads(line)
        print(f"\n{_ANSWER}{json.dumps(by_name[name](*arguments))}", flush=True)
