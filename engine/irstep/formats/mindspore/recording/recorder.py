"""Records MindSpore."""

import shutil

from irstep.formats.mindspore.recording import hooks
from irstep.record import Launch, Recorder


class MindSporeRecorder(Recorder):
    compilers = ("MindSpore",)
    flags = {"split_substitutions": "Make MindSpore dump after each substitution."}  # noqa: RUF012

    def prepare(self, launch: Launch) -> None:
        hooks.set_variables(launch, {})
        launch.set_variable("MS_COMPILER_CACHE_ENABLE", "0")  # what comes from a cache runs no pass
        if "split_substitutions" in launch.options.flags:
            launch.set_variable("MS_DEV_TRAVERSE_SUBSTITUTIONS_MODE", "1")
        launch.add_hook(hooks.control_variables)
        launch.add_hook(hooks.set_up, after_import="mindspore")
        if not launch.options.passes_only:
            launch.add_hook(hooks.log_substitutions)
            launch.add_hook(hooks.forget_log_variables, after_import="mindspore")

    def collect(self, launch: Launch, status: int) -> None:
        """Keep the optimizer's log beside each process's dumps, and drop the rest of MindSpore's log files."""
        for folder in launch.other_folders():
            logs = folder / hooks.LOG_FOLDER
            first = min(logs.rglob("*.INFO.*"), default=None)  # the others are those of forked children
            if first and b"DoTransform] " in (text := first.read_bytes()):
                (folder / "optimizer.log").write_bytes(text[text.find(b"\n[") + 1 :])  # the header names the machine
            shutil.rmtree(logs, ignore_errors=True)
