"""Opens whatever users bring: an IR, a log, a dump directory, an archive or a trace. The content decides which."""

from irstep.inputs.opening import open_input, read_text, without_quotes
from irstep.inputs.snapshots import pick_snapshot

__all__ = ["open_input", "pick_snapshot", "read_text", "without_quotes"]
