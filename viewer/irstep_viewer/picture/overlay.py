"""Overlays: marks on top of the IR that show the answer to a query, or the witness of a finding."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from irstep.rewrite import Verdict
    from irstep.trace import Finding


class Overlay(Struct, frozen=True):
    """The ids of the nodes to mark. They may include erased ops."""

    roles: tuple[tuple[str, tuple[int, ...]], ...] = ()
    """Drawn amber, each with its role."""
    blamed: tuple[int, ...] = ()
    path: tuple[int, ...] = ()
    """Drawn with numbered hops."""
    with_step: bool = False
    """Whether what the current step erased, created and changed stays in the picture."""

    @staticmethod
    def of_verdict(verdict: Verdict) -> Overlay:
        roles = tuple((role, tuple(node.id for node in nodes)) for role, nodes in verdict.matched.items())
        return Overlay(roles, tuple(node.id for node in verdict.blame))

    @staticmethod
    def of_finding(finding: Finding) -> Overlay:
        return Overlay(blamed=tuple(finding.nodes), path=tuple(finding.path), with_step=True)

    @staticmethod
    def of_path(path: Iterable[int], ends: Iterable[int] = (), blamed: Iterable[int] = ()) -> Overlay:
        """A path between two nodes, which are marked `from` and `to`."""
        roles = tuple((role, (id,)) for role, id in zip(("from", "to"), ends, strict=False))
        return Overlay(roles, tuple(blamed), tuple(path))
