"""All that a plugin needs. The built-in front ends and replacers import the same."""

from . import ops
from .blocks import activations, cells, layers
from .core import control, dims, lists
from .core.builder import Builder, Operand, Size, known, known_dims
from .core.driver import Declined
from .core.graph import Graph, Node, Origin, Value
from .core.tensor import Stored, Tensor
from .core.tensor_type import BOOL, F32, I32, I64, TensorType, axis_in
from .errors import ConversionError, ModelError, OptionError, ShapeError, UnsupportedError
from .options import Options
from .reading.extraction import Body, Scope
from .reading.mapped_file import MappedFile, side_file
from .reading.source import SourceGraph, SourceInput, SourceModel, SourceNode
from .registration.declarations import emitter, extractor, front_end, replacer, runtime

__all__ = [
    "BOOL", "F32", "I32", "I64", "Body", "Builder", "ConversionError", "Declined", "Graph", "MappedFile", "ModelError",
    "Node", "Operand", "OptionError", "Options", "Origin", "Scope", "ShapeError", "Size", "SourceGraph", "SourceInput",
    "SourceModel", "SourceNode", "Stored", "Tensor", "TensorType", "UnsupportedError", "Value", "activations",
    "axis_in", "cells", "control", "dims", "emitter", "extractor", "front_end", "known", "known_dims", "layers",
    "lists", "ops", "replacer", "runtime", "side_file",
]  # fmt: skip
