"""All that a plugin needs. The built-in front ends and replacers import the same."""

from . import ops
from .blocks import activations, cells, formulas, layers, masking, shaping
from .blocks.einsum import einsum
from .core import control, dims, lists
from .core.builder import Builder, Operand, Size, known, known_dims
from .core.dims import Dim
from .core.driver import Declined
from .core.graph import Graph, Node, Origin, Value
from .core.tensor import Derived, Stored, Tensor
from .core.tensor_type import BOOL, F32, I32, I64, DType, TensorType, axis_in
from .errors import ConversionError, ModelError, OptionError, ShapeError, UnsupportedError
from .options import Options
from .reading import guessing
from .reading.extraction import Body, Scope
from .reading.mapped_file import MappedFile, side_file
from .reading.source import SourceGraph, SourceInput, SourceModel, SourceNode
from .record import Record
from .registration.declarations import emitter, extractor, front_end, replacer, runtime
from .registration.tables import extractor_table

__all__ = [
    "BOOL", "F32", "I32", "I64", "Body", "Builder", "ConversionError", "DType", "Declined", "Derived", "Dim", "Graph",
    "MappedFile", "ModelError", "Node", "Operand", "OptionError", "Options", "Origin", "Record", "Scope", "ShapeError",
    "Size", "SourceGraph", "SourceInput", "SourceModel", "SourceNode", "Stored", "Tensor", "TensorType",
    "UnsupportedError", "Value", "activations", "axis_in", "cells", "control", "dims", "einsum", "emitter", "extractor",
    "extractor_table", "formulas", "front_end", "guessing", "known", "known_dims", "layers", "lists", "masking", "ops",
    "replacer", "runtime", "shaping", "side_file",
]  # fmt: skip
