"""The errors for a NODE argument that names no node, or several."""

from collections.abc import Iterator
from contextlib import contextmanager

from irstep.errors import InputError
from irstep.ir.lookup import NodeLookupError, UnknownNodeError, ways_to_name
from irstep.jobs import Plan
from irstep.runs.why_not import is_compiler_run
from irstep.trace import Cursor

_RENAMED = "A compiler renames values, so its dumps may lack the names of your source. "


@contextmanager
def explaining_lookups(planned: Plan, cursor: Cursor) -> Iterator[None]:
    """A context in which a failed look-up names the file that the user gave, and says what would work."""
    job = planned.job
    try:
        yield
    except UnknownNodeError as error:
        advice = _RENAMED * is_compiler_run(cursor.trace) + ways_to_name(cursor.module, error.spelling)
        if job.series is None and len(planned.found) > 1:
            advice += f" This is the series {planned.series}, one of {len(planned.found):,}; --series picks another."
        raise InputError(job.path, 1, f"{error.cause}. {advice}") from None
    except NodeLookupError as error:
        if not cursor.trace.source.stored_in:
            raise
        raise InputError(job.path, 1, error.cause) from None  # the dump that it cites is no longer a file
