"""In a loop's body, the products of one tensor with each gate's weights become one product."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from mo_rnn.graph import ancestors
from mo_rnn.plugin import Builder, Graph, Node, Value, control, ops, replacer

_OUTPUT_AXES = {ops.MatMul: (1, -1), ops.Convolution: (0, 1)}  # of the weights, and of the product


@replacer(ops.Loop, phase="back")
def merge_products(b: Builder, node: Node) -> Sequence[Value] | None:
    loop: ops.Loop = node.op
    groups = _sibling_products(loop.body)
    if not groups:
        return None
    body = Graph()
    body.carried = loop.states
    with Builder(body, node.origin) as inner:
        copies = {old: body.add_input(old.type) for old in loop.body.inputs}
        for products in groups:
            op, operand = products[0].op, products[0].inputs[0]
            weights_axis, product_axis = _OUTPUT_AXES[type(op)]
            copies = control.copy_nodes(inner, ancestors([operand.node], copies), copies)
            weights = [product.inputs[1] for product in products]
            merged = inner.add(op, copies[operand], inner.concat(weights, weights_axis))
            parts = inner.split(merged, [x.shape[weights_axis] for x in weights], product_axis)
            copies.update(zip((product.output for product in products), parts))
        copies = control.copy_nodes(inner, loop.body.ordered(), copies)
        for output in loop.body.outputs:
            body.add_output(copies[output])
    body.prune()
    return b.add_all(loop.replace(body=body), *node.inputs)


def _sibling_products(body: Graph) -> list[list[Node]]:
    """Products that differ only in their constant weights, each group after those that its operand needs."""
    groups: dict[Hashable, list[Node]] = {}
    for node in body.ordered():
        if type(node.op) in _OUTPUT_AXES:
            operand, weights = node.inputs
            if weights.constant and (weights.rank == 2 or isinstance(node.op, ops.Convolution)):
                groups.setdefault((node.op, operand, weights.shape[2:]), []).append(node)
    return [products for products in groups.values() if len(products) > 1]
