"""Imports networkx without its algorithms, which take a third of a small conversion's time and which none uses.

Only the command line does so, since it owns its process. The graph classes are networkx's own, and the rest of the
package follows as soon as anything asks for it.
"""

from __future__ import annotations

import importlib
import sys
from types import ModuleType
from typing import Any

_DEFERRED = [f"networkx.{name}" for name in ("algorithms", "drawing", "generators", "linalg", "readwrite")]


def load() -> None:
    if "networkx" in sys.modules:
        return
    sys.modules.update({name: ModuleType(name) for name in _DEFERRED})
    try:
        networkx = importlib.import_module("networkx")
    finally:
        for name in _DEFERRED:
            del sys.modules[name]
    for name in _DEFERRED:
        vars(networkx).pop(name.partition(".")[2], None)
    vars(networkx)["__getattr__"] = _missing


def complete() -> None:
    """Imports the rest. Called before a plugin loads, which may import any module of networkx directly."""
    networkx = sys.modules.get("networkx")
    if networkx and vars(networkx).get("__getattr__") is _missing:
        del vars(networkx)["__getattr__"]
        importlib.reload(networkx)


def _missing(name: str) -> Any:
    complete()
    return getattr(sys.modules["networkx"], name)
