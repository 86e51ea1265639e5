"""All that a plugin needs. The built-in front ends and replacers import the same."""

from . import activations, cells, control, dims, layers, lists, ops
from .builder import Builder, Operand, Size, known, known_dims
from .declarations import emitter, extractor, front_end, replacer, runtime
from .driver import Declined
from .errors import ConversionError, ModelError, OptionError, ShapeError, UnsupportedError
from .extraction import Body, Scope
from .graph import Graph, Node, Origin, Value
from .mapped_file import MappedFile, side_file
from .options import Options
from .source import SourceGraph, SourceInput, SourceModel, SourceNode
from .tensor import Stored, Tensor
from .tensor_type import BOOL, F32, I32, I64, TensorType, axis_in

__all__ = [
    "BOOL", "F32", "I32", "I64", "Body", "Builder", "ConversionError", "Declined", "Graph", "MappedFile", "ModelError",
    "Node", "Operand", "OptionError", "Options", "Origin", "Scope", "ShapeError", "Size", "SourceGraph", "SourceInput",
    "SourceModel", "SourceNode", "Stored", "Tensor", "TensorType", "UnsupportedError", "Value", "activations",
    "axis_in", "cells", "control", "dims", "emitter", "extractor", "front_end", "known", "known_dims", "layers",
    "lists", "ops", "replacer", "runtime", "side_file",
]  # fmt: skip
