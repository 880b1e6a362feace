"""The child's side of `ChildPython`. It runs in the user's Python, so it imports nothing of irstep."""

import json
import os
import runpy
import sys
from functools import cache
from typing import Any

_script = cache(runpy.run_path)


def _answer(script: str, inputs: str, results: str, sets: int, request: "dict[str, Any]") -> "dict[str, str]":
    try:
        import numpy

        load = _script(script)["load"]
    except ImportError as error:
        return {"missing": str(error)}
    try:
        run = load(**request)
        with numpy.load(inputs) as stored:
            arrays = [stored[f"arr_{index}"] for index in range(len(stored))]
        count = len(arrays) // sets
        found = [result for index in range(sets) for result in run(arrays[index * count : (index + 1) * count])]
        # The file format cannot hold types that NumPy lacks, such as bfloat16.
        plain = [
            array if array.dtype.isbuiltin == 1 else array.astype("float32") for array in map(numpy.asarray, found)
        ]
        numpy.savez(results, *plain)
    except Exception as error:
        return {"error": str(error) or repr(error)}
    return {}


if __name__ == "__main__":
    del sys.path[0]  # irstep's file names must not hide the user's modules
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a program prints must not get into the replies
    for line in sys.stdin:
        print(json.dumps(_answer(**json.loads(line))), file=replies, flush=True)
