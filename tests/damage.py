"""Damages a file in a seeded way, for the fuzz tests."""

import random


def damaged(content, seed):
    """The text or bytes with a part cut off, deleted, repeated or flipped."""
    chance = random.Random(seed)
    start = chance.randrange(len(content))
    stop = min(len(content), start + chance.choice([1, 1, 3, 20, 200]))
    kind = chance.choice(["cut", "delete", "repeat", "flip"])
    if kind == "cut":
        return content[:start]
    if kind == "delete":
        return content[:start] + content[stop:]
    if kind == "repeat":
        return content[:stop] + content[start:]
    flipped = chance.randbytes(1) if isinstance(content, bytes) else chance.choice("(){}[]<>%@#^\"',:=$\\ \n0x")
    return content[:start] + flipped + content[start + 1 :]
