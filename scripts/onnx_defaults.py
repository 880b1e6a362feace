"""Writes the table of default attributes that the ONNX format uses. Run it with a Python that has onnx.

It has the numbers and strings of the standard's operators. A default that differs between opsets is a list of
pairs: an opset, and the default from there on, which is null if there is none.
"""

import json
from collections import defaultdict
from itertools import groupby
from pathlib import Path

import onnx

TABLE = Path(__file__).parents[1] / "engine/irstep/formats/onnx/defaults.json"
SCALARS = (onnx.AttributeProto.INT, onnx.AttributeProto.FLOAT, onnx.AttributeProto.STRING)


def defaults() -> dict[str, dict[str, object]]:
    found: dict[tuple[str, str], dict[int, object]] = defaultdict(dict)
    for schema in onnx.defs.get_all_schemas_with_history():
        for name, attribute in schema.attributes.items() if not schema.domain else ():
            if attribute.default_value.type in SCALARS:
                value = onnx.helper.get_attribute_value(attribute.default_value)
                found[schema.name, name][schema.since_version] = value.decode() if isinstance(value, bytes) else value
            elif not attribute.required:  # in this opset, leaving it out means something else
                found[schema.name, name][schema.since_version] = None
    table: dict[str, dict[str, object]] = defaultdict(dict)
    for (operator, name), values in sorted(found.items()):
        changes = [next(same) for _, same in groupby(sorted(values.items()), key=lambda pair: pair[1])]
        if changes[1:]:
            table[operator][name] = changes
        elif changes[0][1] is not None:
            table[operator][name] = changes[0][1]
    return table


if __name__ == "__main__":
    lines = (f"{json.dumps(operator)}: {json.dumps(values)}" for operator, values in defaults().items())
    TABLE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
