"""Imports networkx without its algorithms and its search for backends, which would double a small conversion's time.

Only the command line does so, since it owns its process. The graph classes are networkx's own, and the algorithms
follow as soon as anything asks for one.
"""

from __future__ import annotations

import importlib
import sys
from types import ModuleType
from typing import Any

_DEFERRED = ("algorithms", "drawing", "generators", "linalg", "readwrite")


def load() -> None:
    """While networkx is imported, empty modules stand in for those that can wait."""
    if "networkx" in sys.modules:
        return
    stand_ins = {f"networkx.{name}": ModuleType(name) for name in _DEFERRED}
    if "importlib.metadata" not in sys.modules:
        stand_ins["importlib.metadata"] = no_backends = ModuleType("metadata")
        vars(no_backends)["entry_points"] = lambda group: []
    sys.modules.update(stand_ins)
    try:
        networkx = vars(importlib.import_module("networkx"))
    finally:
        for name in stand_ins:
            del sys.modules[name]
    for name in _DEFERRED:
        networkx.pop(name, None)
    networkx["__getattr__"] = _missing


def complete() -> None:
    """Imports the rest. Called before a plugin loads, which may import any module of networkx directly."""
    networkx = sys.modules.get("networkx")
    if networkx and vars(networkx).get("__getattr__") is _missing:
        del vars(networkx)["__getattr__"]
        importlib.reload(networkx)


def _missing(name: str) -> Any:
    complete()
    return getattr(sys.modules["networkx"], name)
