"""ONNX's protobuf messages, without the rest of the onnx package.

`import onnx` would be a third of a small conversion's time. The generated module needs only protobuf, and running it
twice is harmless: protobuf hands out the same classes.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
from types import ModuleType
from typing import TYPE_CHECKING


def _generated_module() -> ModuleType:
    package = importlib.util.find_spec("onnx")
    spec = package and importlib.machinery.PathFinder.find_spec("onnx.onnx_ml_pb2", package.submodule_search_locations)
    if not spec or not spec.loader:
        return importlib.import_module("onnx")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if TYPE_CHECKING:
    import onnx as proto
else:
    proto = _generated_module()

__all__ = ["proto"]
