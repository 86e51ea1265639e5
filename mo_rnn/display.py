"""Shows a converted model in Python's prompt and in a notebook."""

from __future__ import annotations

import html
from collections.abc import Sequence
from typing import NamedTuple

from .terminal import printable

_MOST_ROWS = 50


class Table(NamedTuple):
    title: str
    columns: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]

    def shortened(self) -> Table:
        """The table with its first rows, and one that counts the others."""
        if len(self.rows) <= _MOST_ROWS:
            return self
        others = (f"and {len(self.rows) - _MOST_ROWS} more", *[""] * (len(self.columns) - 1))
        return self._replace(rows=[*self.rows[:_MOST_ROWS], others])


def as_text(title: str, tables: Sequence[Table], notes: Sequence[str]) -> str:
    lines = [title]
    for table in map(Table.shortened, tables):
        rows = [[_on_one_line(cell) for cell in row] for row in table.rows]
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines.append(f"{table.title}:")
        lines += ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return printable("\n".join([*lines, *notes]))


def as_html(title: str, tables: Sequence[Table], notes: Sequence[str]) -> str:
    parts = [f"<p><b>{_literal(title)}</b></p>"]
    for table in map(Table.shortened, tables):
        rows = "".join(_html_row("td", row) for row in table.rows)
        head = _html_row("th", table.columns)
        parts.append(f"<p>{_literal(table.title)}</p><table><thead>{head}</thead><tbody>{rows}</tbody></table>")
    parts += [f"<pre>{html.escape(printable(note))}</pre>" for note in notes]
    # Without these classes, Jupyter would typeset a name that holds dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _html_row(tag: str, cells: Sequence[str]) -> str:
    return "<tr>" + "".join(f'<{tag} style="text-align: left">{_literal(cell)}</{tag}>' for cell in cells) + "</tr>"


def _literal(text: str) -> str:
    return html.escape(_on_one_line(text))


def _on_one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")
