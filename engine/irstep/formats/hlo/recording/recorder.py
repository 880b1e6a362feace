"""Records XLA, in JAX or in any other program that reads XLA_FLAGS."""

from irstep.formats.hlo.recording import hooks
from irstep.record import Diversion, Launch, Recorder, Section

_FAILED_WRITES = Section(("E0", "E1"), r".*\] Could not write XLA debug data to ")


class XlaRecorder(Recorder):
    compilers = ("XLA",)

    def prepare(self, launch: Launch) -> None:
        if launch.options.numbers:
            launch.set_variable(hooks.WHOLE_CONSTANTS, "1")
        # Processes that run no hook share one folder, where a timestamp in each name tells their modules apart.
        hooks.set_flags(launch, own_folder_flags="--xla_dump_include_timestamp")
        launch.set_variable("JAX_ENABLE_COMPILATION_CACHE", "false")  # what comes from a cache runs no pass
        launch.add_hook(hooks.control_flags)
        launch.add_hook(hooks.follow_compiler_options, after_import="jax._src.compiler")
        if launch.options.numbers:
            launch.add_hook(hooks.save_arguments, after_import="jax._src.interpreters.pxla")
        if not launch.options.passes_only:
            hooks.set_log_levels(launch)
            launch.add_hook(hooks.control_log_levels)
            launch.add_hook(hooks.divert_log, after_import="jaxlib")
            descriptor, sections, log = hooks.log_diversion(launch)
            launch.diversions.append(Diversion(descriptor, tuple(Section(*fields) for fields in sections), log))
        if "xla_dump_to" not in (launch.users_value("XLA_FLAGS") or ""):
            # XLA complains about each file whose name is one character too long, which is irstep's business.
            launch.diversions.append(Diversion(2, (_FAILED_WRITES,), "failed-writes.txt"))
