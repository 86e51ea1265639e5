"""Finds the plugins that a notebook or a script defines, but does not pass to a conversion."""

from __future__ import annotations

import sys
from collections.abc import Collection

from .declarations import Entry, latest_entries
from .extensions import Extension

_MAIN = "__main__"


def unpassed_plugins(extensions: Collection[Extension]) -> str:
    """A warning that names what the main module declares and `extensions` lacks. It is empty if there is nothing."""
    if sys.modules.get(_MAIN) in extensions:
        return ""
    entries = [entry for entry in latest_entries(_MAIN) if entry.function not in extensions and not _is_gone(entry)]
    if not entries:
        return ""
    titles = ", ".join(dict.fromkeys(entry.title for entry in entries))
    if all(map(_is_top_level, entries)):
        missing = ", ".join(dict.fromkeys(entry.function.__name__ for entry in entries))
    else:
        missing = f"sys.modules[{_MAIN!r}]"
    return f"this conversion does not use {titles}. Add {missing} to extensions=[...]; extensions=[] means none."


def _is_top_level(entry: Entry) -> bool:
    """Whether the entry's function was defined in the main module itself, so the user can pass it by its name."""
    return entry.function.__module__ == _MAIN and getattr(entry.function, "__qualname__", "").isidentifier()


def _is_gone(entry: Entry) -> bool:
    """Whether the entry's function was deleted, or its name was given to a newer function."""
    return _is_top_level(entry) and getattr(sys.modules[_MAIN], entry.function.__name__, None) is not entry.function
