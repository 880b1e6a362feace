"""Compares the ops that irstep's `cse` leaves with those that `mlir-opt --cse` leaves."""

from collections import Counter

import irstep
from accuracy.cases import CORPUS, mlir_opt


def _operators(cursor: irstep.Cursor) -> Counter[str]:
    return Counter(op.name for op in cursor.module.ops())


def main() -> None:
    """List the files on which the two differ. Exits with 1 if irstep removes an op that mlir-opt keeps."""
    files = sorted(CORPUS.glob("mlir/upstream/*.generic.mlir"))
    compared = agreed = removed_more = 0
    for file in files:
        theirs = mlir_opt(file.read_text(), "--cse", "--split-input-file", "--mlir-print-op-generic")
        if not theirs:
            print(f"{file.name}: mlir-opt fails")
            continue
        expected, found = _operators(irstep.parse(theirs)), _operators(irstep.run(file, "cse"))
        compared += 1
        agreed += expected == found
        removed_more += bool(expected - found)
        if expected != found:
            print(f"{file.name}: only irstep keeps {dict(found - expected)}, only mlir-opt {dict(expected - found)}")
    print(f"The same ops on {agreed} of {compared} files; irstep removes more on {removed_more}.")
    raise SystemExit(0 if compared and not removed_more else 1)


if __name__ == "__main__":
    main()
