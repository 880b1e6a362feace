"""A cache of the values that were used last."""

from collections import OrderedDict
from typing import TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class Recent(OrderedDict[_Key, _Value]):
    """A mapping that `keep` holds to a size, by dropping the entries that were kept or recalled longest ago."""

    def __init__(self, most: int) -> None:
        super().__init__()
        self.most = most

    def recall(self, key: _Key) -> _Value | None:
        """The value for a key, which then counts as the newest; None if there is none."""
        if (value := self.get(key)) is not None:
            self.move_to_end(key)
        return value

    def keep(self, key: _Key, value: _Value) -> _Value:
        """Store a value as the newest, and return it."""
        self[key] = value
        self.move_to_end(key)
        while len(self) > self.most:
            self.popitem(last=False)
        return value
