"""The parts of TFLite's `schema.fbs` that the loader reads: slots, enums, and the options of each op."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mo_rnn.plugin import UnsupportedError

from .flatbuffer import Table, item


class Model:
    OPERATOR_CODES, SUBGRAPHS, BUFFERS, SIGNATURES, EXTERNAL_GROUPS, EXTERNAL_BUFFERS = 1, 2, 4, 7, 8, 9


class OperatorCode:
    SHORT_CODE, CUSTOM_CODE, VERSION, CODE = range(4)


class Subgraph:
    TENSORS, INPUTS, OUTPUTS, OPERATORS = range(4)


class Operator:
    CODE, INPUTS, OUTPUTS, OPTIONS, CUSTOM_OPTIONS, NEWER_OPTIONS = 0, 1, 2, 4, 5, 12


class Tensor:
    SHAPE, TYPE, BUFFER, NAME, QUANTIZATION, IS_VARIABLE, SPARSITY, SHAPE_SIGNATURE, EXTERNAL_BUFFER = *range(8), 10


class Quantization:
    SCALE, ZERO_POINT, DETAILS, AXIS = 2, 3, 5, 6


class Buffer:
    DATA, OFFSET, SIZE = range(3)


class ExternalBuffer:
    ID, GROUP, OFFSET, LENGTH, PACKING = range(5)
    GROUP_NAME = 0


class Signature:
    INPUTS, OUTPUTS, KEY, SUBGRAPH = 0, 1, 2, 4
    PORT_NAME, PORT_TENSOR = 0, 1


TYPES = """
    float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128 uint64 resource variant uint32
    uint16 int4 bfloat16 int2 uint4
""".split()
DTYPES = {
    name: np.dtype(name)
    for name in "bool float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64".split()
}

_OP_TYPES = """
    ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP FLOOR
    FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION
    LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH
    CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER
    BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE
    BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM
    ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE
    EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR
    ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE
    RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND
    COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE
    NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM BATCH_MATMUL
    PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS HASHTABLE
    HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE
    BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1
    UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT
""".split()
_COMPOSITE = 206

# An options table's fields, in slot order, as name:kind. Only a field that the file holds becomes an attribute, so an
# extractor's defaults must be the schema's. A dash stands for a field that only tells a kernel how to round or where
# to keep a sum, or that repeats what the tensors say.
_OPTIONS = {
    "ADD SUB": "activation:activation -",
    "MUL DIV L2_NORMALIZATION": "activation:activation",
    "ARG_MAX ARG_MIN SHAPE SPLIT SPLIT_V": "-",
    "CAST": "- -",
    "AVERAGE_POOL_2D MAX_POOL_2D": "padding:padding stride_w:i stride_h:i width:i height:i activation:activation",
    "CONV_2D": "padding:padding stride_w:i stride_h:i activation:activation dilation_w:i dilation_h:i -",
    "DEPTHWISE_CONV_2D": "padding:padding stride_w:i stride_h:i - activation:activation dilation_w:i dilation_h:i",
    "TRANSPOSE_CONV": "padding:padding stride_w:i stride_h:i activation:activation -",
    "FULLY_CONNECTED": "activation:activation weights_format:b keep_num_dims:? - -",
    "BATCH_MATMUL": "adj_x:? adj_y:? -",
    "SOFTMAX": "beta:f",
    "LEAKY_RELU": "alpha:f",
    "GELU": "approximate:?",
    "CUMSUM": "exclusive:? reverse:?",
    "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ANY REDUCE_ALL": "keep_dims:?",
    "CONCATENATION": "axis:i activation:activation",
    "PACK UNPACK": "- axis:i",
    "GATHER": "axis:i batch_dims:i",
    "ONE_HOT": "axis:i",
    "MIRROR_PAD": "symmetric:?",
    "RESHAPE": "new_shape:ints",
    "SQUEEZE": "axes:ints",
    "REVERSE_SEQUENCE": "seq_dim:i batch_dim:i",
    "STRIDED_SLICE": "begin_mask:i end_mask:i ellipsis_mask:i new_axis_mask:i shrink_axis_mask:i offset:?",
    "RNN": "activation:activation -",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "time_major:? activation:activation -",
    "BIDIRECTIONAL_SEQUENCE_RNN": "time_major:? activation:activation merge_outputs:? -",
    "LSTM": "activation:activation cell_clip:f proj_clip:f basic_kernel:? -",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "activation:activation cell_clip:f proj_clip:f time_major:? - diagonal:?",
    "BIDIRECTIONAL_SEQUENCE_LSTM": "activation:activation cell_clip:f proj_clip:f merge_outputs:? time_major:? -",
    "WHILE": "condition:subgraph body:subgraph",
    "IF": "then:subgraph otherwise:subgraph",
    "CALL_ONCE": "body:subgraph",
    "STABLEHLO_COMPOSITE": "- body:subgraph - - -",
    "VAR_HANDLE": "container:text shared_name:text",
}
_FIELDS = {
    op_type: [field.partition(":")[::2] for field in fields.split()]
    for op_types, fields in _OPTIONS.items()
    for op_type in op_types.split()
}
_ENUMS = {"activation": ("none", "relu", "relu_n1_to_1", "relu6", "tanh", "sign_bit"), "padding": ("same", "valid")}


class SubgraphIndex(int):
    """An option that names a subgraph."""


def op_type(code: Table) -> str:
    # Codes outgrew their byte, and files fill in either field or both.
    number = max(code.number(OperatorCode.SHORT_CODE, "b"), code.number(OperatorCode.CODE, "i"))
    name = "STABLEHLO_COMPOSITE" if number == _COMPOSITE else name_in(_OP_TYPES, number, "builtin op")
    return code.text(OperatorCode.CUSTOM_CODE) if name == "CUSTOM" else name


def name_in(names: Sequence[str], number: int, what: str) -> str:
    return names[number] if 0 <= number < len(names) else f"{what} {number}"


def options(op_type: str, operator: Table) -> dict[str, Any]:
    """An operator's attributes. A field newer than this schema keeps its number, and so is refused with its op."""
    table = operator.table(Operator.OPTIONS) or operator.table(Operator.NEWER_OPTIONS)
    if table is None:
        return {}
    fields = _FIELDS.get(op_type, [])
    newer = {f"option {slot}": None for slot in range(len(fields), len(table.offsets)) if table.has(slot)}
    wanted = ((slot, name, kind) for slot, (name, kind) in enumerate(fields) if kind)
    return newer | {
        name: _field(table, slot, kind) for slot, name, kind in wanted if table.has(slot) or kind == "subgraph"
    }


def _field(table: Table, slot: int, kind: str) -> Any:
    match kind:
        case "text":
            return table.text(slot)
        case "ints":
            return table.numbers(slot, "i")
        case "subgraph":
            return SubgraphIndex(table.number(slot, "i"))
    return item(_ENUMS[kind], table.number(slot, "b"), kind) if kind in _ENUMS else table.number(slot, kind)
