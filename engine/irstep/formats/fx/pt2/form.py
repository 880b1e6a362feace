"""`.pt2` as the format's binary form. Every binary file is shown to it, so it imports the rest only when needed."""

import re
from collections.abc import Iterable
from pathlib import Path

from irstep.ir import Module
from irstep.ir.files import BinaryForm, Chunks, view

_FIRST_MEMBER = (
    rb"(?s)PK\x03\x04.{26}(?:[^/\x00]{1,255}/)?"
    rb"(?:data/(?:weights|constants|sample_inputs|aotinductor)/|models/[\w.]+\.json"
    rb"|archive_format|serialized_exported_program)"
)


class _Pt2(BinaryForm):
    suffix = ".pt2"

    def recognizes(self, head: bytes) -> bool:
        return head.startswith(b"PK") and re.match(_FIRST_MEMBER, head) is not None

    def read(self, data: memoryview, file: str) -> Module:
        from irstep.formats.fx.pt2.archive import read

        return read(data, file)

    def write(self, module: Module, original: memoryview) -> Chunks:
        from irstep.formats.fx.pt2.archive import write

        return write(module, original)

    def wants_text(self, path: Path) -> bool:
        return str(path) == "-" or path.suffix.lower() in (".py", ".txt")

    def store(self, module: Module, texts: Iterable[str], with_weights: bool) -> Chunks:
        from irstep.formats.fx.pt2.archive import for_trace

        return for_trace(module, with_weights)

    def why_incomplete(self, module: Module) -> str | None:
        if not module.data:
            return None
        from irstep.formats.fx.pt2.archive import has_weights

        if has_weights(view(module.data), module.file):
            return None
        return "the trace holds this program without its weights; run the passes on the .pt2 file itself"


PT2 = _Pt2()
