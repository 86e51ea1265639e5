"""Merges the products of one tensor with each gate's weights, in a loop's body, into one wider product."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from mo_rnn.plugin import Builder, Graph, Node, Value, ancestors, control, layers, ops, replacer

from .bodies import Copies, with_edited_body

_OUTPUT_AXES = {ops.MatMul: (1, -1), ops.Convolution: (0, 1)}  # of the weights, and of the product


@replacer(ops.Loop, phase=("layout", "back"))
def merge_products(b: Builder, node: Node) -> Sequence[Value] | None:
    groups = _sibling_products(node.op.body)

    def merge(b: Builder, copies: Copies) -> Copies:
        for products in groups:
            op, operand = products[0].op, products[0].inputs[0]
            weights_axis, product_axis = _OUTPUT_AXES[type(op)]
            copies = control.copy_nodes(b, ancestors([operand.node], copies), copies)
            weights = [product.inputs[1] for product in products]
            merged = b.add(op, copies[operand], b.concat(weights, weights_axis))
            widths = [x.shape[weights_axis] for x in weights]
            results, biases = zip(*(with_bias(product) for product in products))
            if all(biases):
                vector = b.concat([b.reshape(bias, [-1]) for bias in biases], 0)
                merged += vector if product_axis == -1 else layers.along_axis(b, vector, product_axis, merged.rank)
            else:
                results = tuple(product.output for product in products)
            copies.update(zip(results, b.split(merged, widths, product_axis)))
        return copies

    return with_edited_body(b, node, merge) if groups else None


def _sibling_products(body: Graph) -> list[list[Node]]:
    """Groups the products that differ only in their constant weights. A group comes after those that it reads."""
    groups: dict[Hashable, list[Node]] = {}
    for node in body.ordered():
        if type(node.op) in _OUTPUT_AXES:
            operand, weights = node.inputs
            if weights.constant and (weights.rank == 2 or isinstance(node.op, ops.Convolution)):
                groups.setdefault((node.op, operand, weights.shape[2:]), []).append(node)
    return [products for products in groups.values() if len(products) > 1]


def with_bias(product: Node) -> tuple[Value, Value | None]:
    """The product's result after its bias, and that bias. If no constant bias is added, the product and None."""
    y, (reader, *others) = product.output, product.output.users
    if others or not isinstance(reader.op, ops.Add) or reader.output.shape != y.shape:
        return y, None
    bias = reader.inputs[reader.inputs[0] is y]
    axis = _OUTPUT_AXES[type(product.op)][1] % y.rank - y.rank
    fits = bias.constant and bias.rank >= -axis and bias.type.size == bias.shape[axis] == y.shape[axis]
    return (reader.output, bias) if fits else (y, None)


def dense_layer_of(
    y: Value, is_constant: Callable[[Value], object] = lambda x: x.constant
) -> tuple[Node, Value | None] | None:
    """The product with constant weights that gives `y`, and the bias that it adds, if any."""
    for product in (x.node for x in (y.node.inputs if y.made_by(ops.Add) else [y])):
        if isinstance(product.op, ops.MatMul) and is_constant(product.inputs[1]) and product.output.rank:
            total, bias = (y, None) if product is y.node else with_bias(product)
            return (product, bias) if total is y else None
    return None
