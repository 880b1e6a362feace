"""Records MindSpore."""

from irstep.formats.mindspore import recording_hooks
from irstep.record import Launch, Recorder


class MindSporeRecorder(Recorder):
    compilers = ("MindSpore",)

    def prepare(self, launch: Launch) -> None:
        recording_hooks.set_variables(launch, {})
        launch.set_variable("MS_COMPILER_CACHE_ENABLE", "0")  # what comes from a cache runs no pass
        if launch.options.split_substitutions:
            launch.set_variable("MS_DEV_TRAVERSE_SUBSTITUTIONS_MODE", "1")
        launch.add_hook(recording_hooks.control_variables)
        launch.add_hook(recording_hooks.set_up, after_import="mindspore")
