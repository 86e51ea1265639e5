"""All that a plugin needs. The built-in front ends, replacers and emitter import nothing else of the framework."""

from . import __version__, ops
from .adapt.preprocessing import preprocess
from .adapt.resizing.sizes import input_dim
from .adapt.stream_plan import all_pairs, named_pairs
from .analysis.axes import Flow, Passage, into_bodies, is_whole, out_of_body, passage, repeats_along, whole_axis
from .analysis.constants import all_equal, elements_of, number_in
from .analysis.evaluation import Evaluator
from .analysis.layers import is_one_step, may_swap, recurrences, sequence_axes, states_of
from .analysis.length_reads import check_length_unread
from .analysis.roles import needs_memory
from .analysis.row_masks import Choice, RowMask, choice_in, hold_of, real_steps, under_mask
from .analysis.row_views import as_matrix, is_view, readers, row_count, shaped_like, unwrapped
from .analysis.samples import draw_inputs
from .analysis.seeded_call import USUAL_STEPS, seeded_call
from .analysis.stream_refusals import COUNTS, FED_BACK, LOOKS_AHEAD, MIXES, RUNS_BACKWARDS, make_stateful_flag, refusal
from .analysis.time_axes import OwnState
from .errors import ConversionError, ModelError, OptionError, ShapeError, UnsupportedError
from .graph import control, guessing, lists
from .graph.builder import Builder, Operand, Size, known, known_dims
from .graph.driver import Declined
from .graph.graph import Graph, Node, Origin, Value, ancestors
from .graph.likeness import Likeness
from .graph.loop_view import LoopView, State, all_of, conjuncts, only_returned, unless_idle
from .graph.substitution import Substituting, substituted
from .library import (
    activations,
    cells,
    formulas,
    fourier,
    layers,
    masking,
    packed_rnn,
    quantized,
    running,
    shaping,
    tf_lists,
    tf_ops,
)
from .library.block_lstm import BlockLSTM, BlockOutputs
from .library.complex_numbers import Complex
from .library.einsum import einsum
from .library.length_factors import factor_form
from .library.lifting import can_lift, lift, repeated
from .library.precision import RoundToBfloat16, in_single_precision, working_cast, working_dtype
from .options import Between, Int8Level, Int8Plan, Options, Stream
from .options.keywords import read_options
from .pipeline import convert_source, load_source
from .record import Record
from .registration.declarations import emitter, extractor, front_end, replacer, runtime
from .runtimes import last_line, require_openvino
from .source import protobuf_payloads
from .source.extraction import Body, Scope
from .source.model import MOST_NODES, SourceGraph, SourceInput, SourceModel, SourceNode
from .source.protobuf_payloads import payload_tensor, read_varint
from .source.tables import extractor_table
from .source.unsupported import plugin_skeleton
from .source.wrong_files import wrong_file
from .summary import LayerOrigin, RecurrentLayer, UsualShape, recurrent_layers, usual_shapes
from .terminal import printable
from .types import dims
from .types.array_file import read_arrays
from .types.dims import Dim, Shape
from .types.mapped_file import MappedFile, refuse_lfs_pointer, side_file
from .types.regrouping import Place, reshape_groups
from .types.tensor import BLOCK_BYTES, Derived, Region, Stored, Tensor, block_regions, whole
from .types.tensor_type import BOOL, F32, I32, I64, DType, TensorType, agree, axis_in, is_size, show_shape

__all__ = [
    "BLOCK_BYTES", "BOOL", "COUNTS", "F32", "FED_BACK", "I32", "I64", "LOOKS_AHEAD", "MIXES", "MOST_NODES",
    "RUNS_BACKWARDS", "USUAL_STEPS", "Between", "BlockLSTM", "BlockOutputs", "Body", "Builder", "Choice", "Complex",
    "ConversionError", "DType", "Declined", "Derived", "Dim", "Evaluator", "Flow", "Graph", "Int8Level", "Int8Plan",
    "LayerOrigin", "Likeness", "LoopView", "MappedFile", "ModelError", "Node", "Operand", "OptionError", "Options",
    "Origin", "OwnState", "Passage", "Place", "Record", "RecurrentLayer", "Region", "RoundToBfloat16", "RowMask",
    "Scope", "Shape", "ShapeError", "Size", "SourceGraph", "SourceInput", "SourceModel", "SourceNode", "State",
    "Stored", "Stream", "Substituting", "Tensor", "TensorType", "UnsupportedError", "UsualShape", "Value",
    "__version__", "activations", "agree", "all_equal", "all_of", "all_pairs", "ancestors", "as_matrix", "axis_in",
    "block_regions", "can_lift", "cells", "check_length_unread", "choice_in", "conjuncts", "control", "convert_source",
    "dims", "draw_inputs", "einsum", "elements_of", "emitter", "extractor", "extractor_table", "factor_form",
    "formulas", "fourier", "front_end", "guessing", "hold_of", "in_single_precision", "input_dim", "into_bodies",
    "is_one_step", "is_size", "is_view", "is_whole", "known", "known_dims", "last_line", "layers", "lift", "lists",
    "load_source", "make_stateful_flag", "masking", "may_swap", "named_pairs", "needs_memory", "number_in",
    "only_returned", "ops", "out_of_body", "packed_rnn", "passage", "payload_tensor", "plugin_skeleton", "preprocess",
    "printable", "protobuf_payloads", "quantized", "read_arrays", "read_options", "read_varint", "readers",
    "real_steps", "recurrences", "recurrent_layers", "refusal", "refuse_lfs_pointer", "repeated", "repeats_along",
    "replacer", "require_openvino", "reshape_groups", "row_count", "running", "runtime", "seeded_call", "sequence_axes",
    "shaped_like", "shaping", "show_shape", "side_file", "states_of", "substituted", "tf_lists", "tf_ops", "under_mask",
    "unless_idle", "unwrapped", "usual_shapes", "whole", "whole_axis", "working_cast", "working_dtype", "wrong_file",
]  # fmt: skip
