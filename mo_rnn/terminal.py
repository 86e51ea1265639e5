"""Writing to a terminal."""

from __future__ import annotations


def printable(text: str) -> str:
    """`text` with control characters spelled as escapes, so that a name in a model cannot steer the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)
