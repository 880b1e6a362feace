"""Records Inductor and torch.fx in any Python that imports them."""

from irstep.formats.fx.recording import hooks
from irstep.record import Launch, Recorder


class TorchRecorder(Recorder):
    compilers = ("PyTorch",)

    def prepare(self, launch: Launch) -> None:
        for module, _, is_for_rewrites in hooks.HOOKED_MODULES:
            if not (is_for_rewrites and launch.options.passes_only):
                settings = {"numbers": launch.options.numbers, "passes_only": launch.options.passes_only}
                launch.add_hook(hooks.install, after_import=module, module=module, **settings)
