"""Ordinary ops that the IR lacks, spelled with those that it has."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Node, Value, ops, replacer


@replacer(ops.Reverse, phase="legalize")
def reverse_by_slice(b: Builder, node: Node) -> Value:
    return b.add(ops.Slice(node.op.axis, step=-1), node.inputs[0], [-1], [-ops.END])


@replacer(ops.Dequantize, phase="legalize")
def dequantize_by_arithmetic(b: Builder, node: Node) -> Value:
    quantized, scale, zero_point = node.inputs
    return (b.cast(quantized, scale.dtype) - b.cast(zero_point, scale.dtype)) * scale


@replacer(ops.EmptyList, phase="legalize")
def empty_list_as_zeros(b: Builder, node: Node) -> Value:
    return b.full([node.inputs[0]], 0, node.op.dtype)


@replacer(ops.SetItem, phase="legalize")
def set_item_by_scatter(b: Builder, node: Node) -> Value:
    items, index, item = node.inputs
    row = b.unsqueeze(item, 0)
    return b.add(ops.ScatterND(), b.broadcast(items, row.shape, row), b.reshape(index, [1, 1]), row)
