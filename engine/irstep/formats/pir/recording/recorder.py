"""Records Paddle, which prints its dumps on standard output."""

import shutil

from irstep.formats.pir.recording import hooks
from irstep.record import Diversion, Launch, Recorder, Section

PASS_DUMP = Section(("===" + "-" * 40,), inside=r"\s|[{}]\s*$|\^", after_brace=r"\r?\n")
LOWERING_DUMP = PASS_DUMP._replace(
    starts=(
        *("IR before lowering = ", "IR after lowering = ", "IR after DistToDense Pass = ", "IR After "),
        *("Splited Program (fwd | bwd): ", "ForwardProgram is :", "BackwardProgram is:"),
    ),
    first_line=r"(?!IR After )|IR After \w+ -{10}",
)
"""All that `FLAGS_print_ir` prints."""
PATTERN_GRAPH = Section(
    (hooks.RUN_STARTS, "The source pattern graph in [", "The result pattern graph in ["),
    inside=r"  |\r?\n|(?:All|Input|Output) Tensors:",
    is_dump=False,
)
END_OF_RUN = Section((hooks.RUN_ENDS,), is_dump=False)
PATTERN_LINE = Section(("I0", "I1"), first_line=r"I\d{4} [\d:.]+ +\d+ (?:operation|rewrite_pattern|pass)\.cc:")
_PATTERN_LOG = "patterns.txt"


class PaddleRecorder(Recorder):
    compilers = ("Paddle",)

    def prepare(self, launch: Launch) -> None:
        lowering = LOWERING_DUMP._replace(shown=(launch.users_value("FLAGS_print_ir") or "").lower() in ("1", "true"))
        launch.set_variable("FLAGS_print_ir", "1")
        log = None if launch.options.passes_only else Diversion(2, (PATTERN_LINE,), _PATTERN_LOG)
        output = Diversion(1, (PASS_DUMP, lowering, *((PATTERN_GRAPH, END_OF_RUN) if log else ())))
        launch.add_hook(hooks.set_up, after_import="paddle", output=output, log=log)
        if log and not launch.users_value("GLOG_vmodule") and (launch.users_value("GLOG_v") or "0") == "0":
            launch.set_variable("GLOG_vmodule", hooks.MODULES)
        # This is for programs that run no hook. They print pass dumps only if the user has asked for those.
        launch.diversions.append(Diversion(1, (PASS_DUMP._replace(shown=True), lowering)))

    def collect(self, launch: Launch, status: int) -> None:
        if launch.other_folders():  # what those processes showed the user is in their own logs already
            (launch.folder / launch.diversions[0].log).unlink(missing_ok=True)
        for folder in launch.other_folders():
            dumps, patterns = folder / launch.diversions[0].log, folder / _PATTERN_LOG
            if dumps.exists() and patterns.exists():
                with dumps.open("ab") as joined, patterns.open("rb") as lines:
                    shutil.copyfileobj(lines, joined)
            patterns.unlink(missing_ok=True)
