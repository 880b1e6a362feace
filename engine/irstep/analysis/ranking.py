"""A list of small integers that says in constant time which of two comes first."""

from collections.abc import Iterator, Sequence

_SPACING = 1 << 32


class Ranking:
    """An order of the items 0 to `size` - 1. `rank` grows along it, and a move renumbers only the items nearby."""

    def __init__(self, size: int) -> None:
        # The list is a ring through one extra entry, which has the lowest rank.
        self._head = size
        self.rank = [*range(_SPACING, (size + 1) * _SPACING, _SPACING), 0]
        self._next = [*range(1, size + 1), 0]
        self._previous = [size, *range(size)]

    def __iter__(self) -> Iterator[int]:
        item = self._next[self._head]
        while item != self._head:
            yield item
            item = self._next[item]

    def remove(self, item: int) -> None:
        before, after = self._previous[item], self._next[item]
        self._next[before], self._previous[after] = after, before

    def move_before(self, items: Sequence[int], anchor: int) -> None:
        """Put the items, in the order given, just before an item that is not among them."""
        for item in items:
            self.remove(item)
        self._insert(items, self._previous[anchor])

    def move_after(self, items: Sequence[int], anchor: int) -> None:
        for item in items:
            self.remove(item)
        self._insert(items, anchor)

    def _insert(self, items: Sequence[int], anchor: int) -> None:
        rank, following, crowd = self.rank, self._next[anchor], list(items)
        # Taking neighbours along until the room is the square of their number keeps a move at amortised O(log n).
        while following != self._head and rank[following] - rank[anchor] <= (len(crowd) + 1) ** 2:
            crowd.append(following)
            following = self._next[following]
        stride = _SPACING if following == self._head else (rank[following] - rank[anchor]) // (len(crowd) + 1)
        last = anchor
        for item in crowd:
            rank[item] = rank[last] + stride
            self._next[last], self._previous[item] = item, last
            last = item
        self._next[last], self._previous[following] = following, last
