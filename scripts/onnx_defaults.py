"""Writes the table of default attributes that the ONNX format uses. Run it with a Python that has onnx.

It has the numbers and strings of the standard's operators. A default that differs between opsets is left out.
"""

import json
from collections import defaultdict
from pathlib import Path

import onnx

TABLE = Path(__file__).parents[1] / "engine/irstep/formats/onnx/defaults.json"
SCALARS = (onnx.AttributeProto.INT, onnx.AttributeProto.FLOAT, onnx.AttributeProto.STRING)


def defaults() -> dict[str, dict[str, object]]:
    found: dict[tuple[str, str], set[object]] = defaultdict(set)
    for schema in onnx.defs.get_all_schemas_with_history():
        for name, attribute in schema.attributes.items() if not schema.domain else ():
            if attribute.default_value.type in SCALARS:
                value = onnx.helper.get_attribute_value(attribute.default_value)
                found[schema.name, name].add(value.decode() if isinstance(value, bytes) else value)
            elif not attribute.required:  # in this opset, leaving it out means something else
                found[schema.name, name].add(None)
    table: dict[str, dict[str, object]] = defaultdict(dict)
    for (operator, name), values in sorted(found.items()):
        if len(values) == 1 and None not in values:
            table[operator][name] = values.pop()
    return table


if __name__ == "__main__":
    lines = (f"{json.dumps(operator)}: {json.dumps(values)}" for operator, values in defaults().items())
    TABLE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
