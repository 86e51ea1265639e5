"""A product of looked-up rows is a lookup in a table of products, where that table stays small."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Node, Value, ops, replacer

from ..back.embeddings import small_lookup
from ..cleanup.gate_products import with_bias


@replacer(ops.MatMul, phase="speed", target="cpu")
def fold_product_into_table(b: Builder, node: Node) -> dict[Value, Value] | None:
    x, weights = node.inputs
    if not weights.constant or weights.rank != 2 or node.op.transpose_b:
        return None
    if not (lookup := small_lookup(x, weights.shape[1])):
        return None
    total, bias = with_bias(node)
    table = lookup.table @ weights
    return {total: b.gather(table + b.reshape(bias, [-1]) if bias else table, lookup.indices(b))}
