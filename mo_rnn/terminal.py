"""Writing to a terminal."""

from __future__ import annotations

import sys
from typing import Self

_BAR_WIDTH = 30


def printable(text: str) -> str:
    """`text` with control characters spelled as escapes, so that a name in a model cannot steer the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


class ProgressBar:
    """One line on standard error, if that is a terminal. It is wiped when the `with` block ends."""

    def __enter__(self) -> Self:
        self._is_shown = bool(sys.stderr and sys.stderr.isatty())
        self._line = ""
        return self

    def __call__(self, step: str, done: float) -> None:
        if self._is_shown:
            self._draw(f"[{'#' * round(done * _BAR_WIDTH):.<{_BAR_WIDTH}}] {done:4.0%} {step}")

    def __exit__(self, *exception: object) -> None:
        self._draw("")

    def _draw(self, line: str) -> None:
        if line != self._line:
            print(f"\r{line:<{len(self._line)}}\r", end="", file=sys.stderr, flush=True)
            self._line = line
