"""Single rewrites from MLIR's release builds, which report them when a pass is run again with the right switches."""

import re
from collections.abc import Callable, Sequence

from irstep.ir.reports import PassReports
from irstep.ir.reruns import PassToRerun, Rerun, Rerunner

_NAMES_A_FILE = re.compile(r"(?<!\S)[\w-]*(?:file|path|dir|output|dump|librar)[\w-]*=(?!true|false)[^\s{]\S*")


class MlirRerunner(Rerunner):
    """Runs passes again with an `*-opt` tool."""

    example_tool = "mlir-opt"

    def rerun(
        self, tool: Sequence[str], passes: Sequence[PassToRerun], others: Sequence[str], progress: Callable[[str], None]
    ) -> list[Rerun]:
        from irstep.formats.mlir.reports.reruns.rerunner import ON_REQUEST, Reruns

        return Reruns(tool, others, ON_REQUEST, progress).run(list(map(_with_safe_options, passes)))

    def reports(self, data: str) -> PassReports:
        from irstep.formats.mlir.reports.reruns.reports import RerunReports

        return RerunReports(data)


def _with_safe_options(dumped: PassToRerun) -> PassToRerun:
    """The pass without unsafe options.

    Options come from the opened file, which must not be able to name a file to write, or to add a pass.
    """
    depth = 0
    for character in dumped.options:
        depth += (character == "{") - (character == "}")
        if depth < 0:
            break
    is_plain = depth == 0 and not re.search(r"[/\\\"'\n]|=\{[^}]*[{=]|pipeline=(?!canonicalize\b)\S", dumped.options)
    return dumped._replace(options=_NAMES_A_FILE.sub("", dumped.options).strip() if is_plain else "")
