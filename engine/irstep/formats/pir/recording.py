"""Records Paddle, which prints its dumps on standard output."""

from irstep.formats.pir import recording_hooks
from irstep.record import Diversion, Launch, Recorder, Section

PASS_DUMP = Section(("===" + "-" * 40,), inside=r"\s|[{}]\s*$|\^", after_brace=r"\r?\n")
LOWERING_DUMP = PASS_DUMP._replace(starts=("IR before lowering = ", "IR after lowering = "))


class PaddleRecorder(Recorder):
    compilers = ("Paddle",)

    def prepare(self, launch: Launch) -> None:
        lowering = LOWERING_DUMP._replace(shown=(launch.users_value("FLAGS_print_ir") or "").lower() in ("1", "true"))
        launch.set_variable("FLAGS_print_ir", "1")
        launch.add_hook(recording_hooks.set_up, after_import="paddle", output=Diversion(1, (PASS_DUMP, lowering)))
        # This is for programs that run no hook. They print pass dumps only if the user has asked for those.
        launch.diversions.append(Diversion(1, (PASS_DUMP._replace(shown=True), lowering)))

    def collect(self, launch: Launch, status: int) -> None:
        if launch.other_folders():  # what those processes showed the user is in their own logs already
            (launch.folder / launch.diversions[0].log).unlink(missing_ok=True)
