"""Opens whatever users bring: an IR, a log, a dump directory, an archive or a trace. The content decides which."""

from irstep.inputs.opening import as_one_pass, open_input, read_text, two_irs
from irstep.inputs.snapshots import pick_snapshot

__all__ = ["as_one_pass", "open_input", "pick_snapshot", "read_text", "two_irs"]
