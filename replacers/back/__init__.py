"""Each recurrent layer takes one of its forms, and other ops their faster or safer spellings."""

from __future__ import annotations

from mo_rnn.plugin import Node, ops

from ..cleanup import gate_products, joins, needless, reshapes, transposes
from . import (
    bidirectional,
    byte_products,
    cropping,
    free_variables,
    overflows,
    recurrent,
    row_reversal,
    siblings,
    small_convolutions,
    tied_weights,
    transposed_convolutions,
    unrolling,
    usual_shape,
    wide_casts,
    wide_inputs,
    wide_integers,
)
from .int8 import kernel as int8_kernel
from .int8 import selection as int8_selection
from .linear import elementwise_chunks, lowering, recognition
from .linear.op import LinearRecurrence

ORDER = (
    byte_products,
    free_variables,
    int8_selection,
    usual_shape,
    siblings,
    bidirectional,
    gate_products,
    recurrent,
    recognition,
    lowering,
    elementwise_chunks,
    unrolling,
    joins,
    needless,
    reshapes,
    transposes,
    row_reversal,
    cropping,
    transposed_convolutions,
    small_convolutions,
    tied_weights,
    wide_integers,
    wide_inputs,
    overflows,
    wide_casts,
    int8_kernel,
)


def unfinished(node: Node) -> bool:
    """Every recurrent layer is lowered."""
    return isinstance(node.op, ops.Recurrent | LinearRecurrence)
