"""Decides which of the tensors that a cell's gates read is h, and which of its results is the next h."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from mo_rnn.plugin import Builder, Node, Value, choice_in, elements_of, hold_of, ops, readers, unwrapped

from .affine import Product, feature_pieces
from .cell_reading import Reading
from .cell_weights import cell_ports


class Output(NamedTuple):
    """What may be the next h: the gated output itself, or a projection of it."""

    value: Value
    projection: Value | None = None
    bias: Value | None = None
    clip: float = 0.0


def possible_outputs(b: Builder, gated: Value) -> list[Output]:
    found = [Output(gated)]
    for product in readers(gated):
        if isinstance(product.op, ops.MatMul) and (matrix := product.inputs[1]).constant and matrix.rank == 2:
            found.append(Output(product.output, b.transpose(matrix)))
    for output in found:  # grows: a projection may have a bias, and then a clip
        for reader in readers(output.value) if output.projection and not output.clip else ():
            bias = next((x for x in reader.inputs if x and x.constant and x.shape == output.value.shape[-1:]), None)
            if isinstance(reader.op, ops.Add) and bias and not output.bias:
                found.append(output._replace(value=reader.output, bias=bias))
            elif isinstance(reader.op, ops.Clamp) and -reader.op.min == reader.op.max:
                found.append(output._replace(value=reader.output, clip=reader.op.max))
    return found


def states_by_evidence(b: Builder, reading: Reading, outputs: list[Output]) -> Iterator[tuple[Output, Value, bool]]:
    """Yields guesses (output, h, may_swap), the likeliest first, where h is that output one step earlier.

    Every guess of the right width computes the right numbers, but only the true one lets steps join into a sequence.
    `may_swap` says that nothing tells h from another input of the model.
    """
    if reading.h:
        yield outputs[0], reading.h, False
        return
    products = next(iter(reading.gates.values())).products
    has_input = len({p.source for p in products}) > 1 or any(form.directs for form in reading.gates.values())

    def continues_a_chain(output: Value, product: Product) -> bool:
        earlier = [x.node for x in _maybe_chosen(product.source) if x.made_by(ops.CellStep)]
        ports = cell_ports(b, reading, unwrapped(product.source)) if earlier else None
        return ports is not None and any(ports.r is ops.Ports(*step.inputs).r for step in earlier)

    def is_lone_step(output: Value, product: Product) -> bool:
        """Whether h comes from an input or a variable. An RNN's must also be returned, or it is just a dense layer."""
        returned = any(isinstance(reader.op, ops.Result | ops.Assign) for reader in readers(output))
        return _port_behind(product.source) is not None and (
            reading.c is not None or (returned and not b.graph.carried)
        )

    tests: list[Callable[[Value, Product], bool]] = [_is_fed_back]
    if has_input:
        tests += [_meets_same_weights, continues_a_chain, is_lone_step, lambda *_: reading.c is not None]
    proofs = tests[:3]
    likeliest_first = sorted(products, key=lambda product: _unlike_h(product, products, reading.c))
    for test in tests:
        for output in outputs:
            for product in likeliest_first:
                if product.matrix.shape[0] == output.value.shape[-1] and test(output.value, product):
                    rivals = [p for p in products if p.matrix.shape == product.matrix.shape and _port_behind(p.source)]
                    yield output, unwrapped(product.source), test not in proofs and len(rivals) > 1


def _is_fed_back(output: Value, product: Product) -> bool:
    for current, following in output.node.graph.feedback:
        hold = hold_of(following, current)
        if current is unwrapped(product.source) and (hold.real if hold else unwrapped(following)) is output:
            return True
    return False


def _meets_same_weights(output: Value, product: Product) -> bool:
    """Whether a following step multiplies `output` by the same weights as this step does the product's source."""
    frontier = [output]
    for _ in range(3):
        nodes = [reader for value in frontier for reader in readers(value)]
        for node in nodes:
            if isinstance(node.op, ops.MatMul) and node.inputs[1] is product.weights:
                pieces = feature_pieces(node.inputs[0], product.weights.shape[0])
                if any(row == product.row and output in _maybe_chosen(x) for x, row, _ in pieces):
                    return True
        frontier = [node.output for node in nodes if isinstance(node.op, ops.Select | ops.Concat)]
    return False


def _maybe_chosen(value: Value) -> list[Value]:
    choice = choice_in(value)
    return [choice.real, choice.masked] if choice else [unwrapped(value)]


def _port_behind(value: Value) -> Node | None:
    """The input or the variable that the value is a part of."""
    node = elements_of(value).node
    return node if isinstance(node.op, ops.Parameter | ops.ReadValue) else None


def _unlike_h(product: Product, products: Sequence[Product], c: Value | None) -> tuple[int, ...]:
    """A sort key that puts the likeliest h first, for a single step whose x is as wide as h.

    By convention, h has its own matrix or comes last in the concatenation. It is not the model's first input, and is
    listed just before c, or else late.
    """
    graph, matrix = product.source.node.graph, product.weights
    is_joined = any(other.weights is matrix and other.row != product.row for other in products)
    is_followed = any(other.weights is matrix and other.row > product.row for other in products)
    ports = [*graph.parameters, *graph.reads.values()]
    h_at, c_at = (ports.index(port) if x and (port := _port_behind(x)) else -1 for x in (product.source, c))
    return is_followed, is_joined, h_at <= 0, abs(2 * (h_at - c_at) + 1) if c_at >= 0 else 0, -h_at
