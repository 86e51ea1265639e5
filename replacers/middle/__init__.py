"""Recurrences are recognised, and become `RNNSequence`. Other unrolled chains become loops."""

from __future__ import annotations

from mo_rnn.plugin import BlockLSTM, Node

from ..cleanup import buffers, joins, needless, packed_states, reshapes, slicing, spellings, states, transposes
from . import block_lstm, cell_recognition, chains, directions, layer_edges, loop_recognition, stacking
from .rolling import search

ORDER = (
    packed_states,
    slicing,
    spellings,
    states,
    joins,
    needless,
    reshapes,
    transposes,
    buffers,
    search,
    block_lstm,
    cell_recognition,
    chains,
    directions,
    layer_edges,
    loop_recognition,
    stacking,
)


def unfinished(node: Node) -> bool:
    """Whether the node is a layer that is still in its framework's own form."""
    return isinstance(node.op, BlockLSTM)
