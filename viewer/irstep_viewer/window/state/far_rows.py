"""Has a worker print the rows of a pass so large that a trip of the window's cursor to its ends would be a stall."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from irstep_viewer.window.state.job_run import JobRun, Post
from irstep_viewer.window.state.task_runner import TaskRunner
from irstep_viewer.window.worker.tasks import print_entries

if TYPE_CHECKING:
    from irstep.compare.text.diff import TextDiff
    from irstep.compare.text.listing import PrintedEntry
    from irstep.ir.printer import Piece


class FarRows:
    """Prints entries ahead of need. Whatever has not come in time, the window prints itself."""

    def __init__(self, run: JobRun, post: Post) -> None:
        self._runner, self._has_failed = TaskRunner(run, post, lambda: None), False

    @property
    def is_free(self) -> bool:
        return not (self._runner.activity or self._has_failed)

    def start(self) -> None:
        """Let the worker read the run now. Sending it the text would delay a later step."""
        if self.is_free:
            self._runner.ask("Reading", print_entries, (), (), then=lambda answer: None, fail=self._give_up)

    def print(self, diff: TextDiff, entries: Collection[Piece]) -> None:
        """Start to print some entries, in each text that has them."""
        sides = [(listing, list(filter(listing.index.__contains__, entries))) for listing in (diff.old, diff.new)]
        ids = [[entry.id for entry in own] for _, own in sides]

        def take(answer: list[list[PrintedEntry]]) -> None:
            for (listing, own), printed in zip(sides, answer, strict=True):
                listing.printed.update(zip(own, printed, strict=True))

        self._runner.ask("Printing", print_entries, diff.span, ids, then=take, fail=self._give_up)

    def stop(self) -> None:
        self._runner.stop()

    def _give_up(self, error: str) -> None:
        self._has_failed = True
        self._runner.stop()
