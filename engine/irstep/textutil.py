"""Small turns of phrase that every layer's messages share."""


def counted(number: int, noun: str) -> str:
    """`1 op`, or `1,200 ops`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def shortened(text: str, most: int) -> str:
    """At most `most` characters, of which the last is an ellipsis if any are left out."""
    return text if len(text) <= most else text[: most - 1] + "…"


def last_line(text: str) -> str:
    """The last line that is not blank, which in a traceback names the exception."""
    return text.strip().rpartition("\n")[2]
