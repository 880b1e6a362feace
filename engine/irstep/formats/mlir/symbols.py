"""The symbols that an op's text names without a link, such as globals and the exports of an executable."""

from irstep.formats.mlir.op_summary import SYMBOL_PATH, split_path, symbol_of
from irstep.ir import Operation


def named_symbols(op: Operation) -> tuple[str, list[str]]:
    text = op.text + (op.regions[-1].text if op.regions else "")
    if op.block is None or not ("@" in text or "sym_name" in text):
        return "", []
    may_define = op.meaning.function or (not op.operands and op.function is op.module.root)
    linked = {link.name for link in op.links}
    names = [name for path in SYMBOL_PATH.findall(text) if path for name in split_path(path) if name not in linked]
    return symbol_of(op) if may_define else "", names
