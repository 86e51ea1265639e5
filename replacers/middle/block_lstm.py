"""BlockLSTM."""

from __future__ import annotations

from mo_rnn.ops.block_lstm import BlockLSTM
from mo_rnn.plugin import Builder, Node, Value, replacer


@replacer(BlockLSTM, phase="middle")
def expand_block_lstm(b: Builder, node: Node) -> list[Value]:
    return node.op.as_loop(b, *node.inputs)
