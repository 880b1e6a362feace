"""The series in a recording's folder: each list of passes, with its snapshots."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import msgspec

from irstep.errors import InputError
from irstep.formats.onnx.reports.replay import RecordedReport, RecordedReports
from irstep.ir.dumps import DumpedPass, Series, TextFile


class _RecordedPass(msgspec.Struct):
    name: str
    after: str | None
    groups: tuple[str, ...] = ()
    listed: bool = True
    error: str = ""
    caveat: str = ""
    reports: list[RecordedReport] = []
    has_gap: bool = False


def recorded_series(lists: Sequence[TextFile], files: Sequence[TextFile], suffix: str) -> list[Series]:
    """A series for each model, the one with the most to show first."""
    by_name = {file.name: file for file in files}
    found = [series for each in lists if (series := _series(each, each.name.removesuffix(suffix), by_name))]
    return sorted(found, key=lambda series: (series.name.startswith("onnxruntime"), -len(series.passes)))


def _series(listing: TextFile, name: str, files: Mapping[str, TextFile]) -> Series | None:
    folder, cut_off = name[: name.rfind("/") + 1], None
    snapshots: dict[str | None, TextFile] = {}
    passes: list[DumpedPass] = []
    for number, line in enumerate(listing.read().splitlines(), 1):
        try:
            entry = msgspec.json.decode(line, type=_RecordedPass)
        except msgspec.DecodeError as error:
            cut_off = listing.file, number, f"this is not a recorded pass: {error}"
            break
        file = files.get(f"{folder}{entry.after}")
        if entry.after not in snapshots and file and file.binary:
            snapshots[entry.after] = replace(file, read=str, head=None, data=file.binary())
        after = snapshots.get(entry.after)
        has_reports = after and (entry.reports or entry.has_gap)
        reports = RecordedReports(entry.reports, entry.has_gap, listing.file) if has_reports else None
        if passes or after:
            passes.append(
                DumpedPass(
                    entry.name,
                    after,
                    entry.groups,
                    listed=entry.listed,
                    diagnostic=entry.error,
                    caveat=entry.caveat,
                    reports=reports,
                )
            )
    if passes and passes[0].after:
        return Series(name, "onnx", passes[0].after, passes[1:], cut_off)
    if cut_off:
        raise InputError(*cut_off)
    return None
