"""Keeps the runtime from fusing a MatMul with the ops around it, where it does that wrongly.

It fuses nothing across a copy, which reads its input twice.
"""

from __future__ import annotations

from collections.abc import Callable

from mo_rnn.plugin import Builder, Node, Value, dims, number_in, ops, replacer

from .compression import is_stored
from .copies import copy_of, is_copy, on_copies

_ATTENTION = (ops.Elementwise, ops.Softmax, ops.Reshaping)
_BROADCASTING = (ops.Elementwise, ops.MatMul, ops.Broadcast)
_MOST_OPERANDS = 6  # of one attention kernel; it fails from 8 on
_MOST_FUSED = 32  # ops on one side of a product; the bound keeps the search linear on unrolled steps


@replacer(ops.Elementwise, phase="legalize")
def part_channel_constants(b: Builder, node: Node) -> Value | None:
    """After a MatMul of rank 4 or more, OpenVINO 2026 applies a slope, scale or bias for axis 1 along the last axis."""
    rank = node.output.rank
    if rank < 4 or not any(_varies_along_axis_one(x, rank) and is_stored(x) for x in node.inputs):
        return None
    return on_copies(b, node, lambda x: x.rank == rank and _products_before(x))


@replacer(ops.Add, ops.Subtract, phase="legalize")
def part_scalar_bias(b: Builder, node: Node) -> Value | None:
    """OpenVINO 2024 cannot run a MatMul of rank 4 or more with a free size, once it has fused a bias of one number."""
    if node.output.rank < 4 or node.output.type.is_static or all(number_in(x) is None for x in node.inputs):
        return None
    return on_copies(b, node, lambda x: any(is_stored(product.inputs[1]) for product in _products_before(x)))


@replacer(ops.Elementwise, phase="legalize")
def part_tiny_product(b: Builder, node: Node) -> Value | None:
    """OpenVINO 2026 has a kernel for matrices of at most 2 by 2, which misapplies a fused scale for each column."""
    if not any(x.shape[-1:] == (2,) and is_stored(x) for x in node.inputs):
        return None
    return on_copies(b, node, lambda x: any(map(_may_be_tiny, _products_before(x))))


def _may_be_tiny(product: Node) -> bool:
    return not any(dims.at_most(3, size) for x in product.inputs for size in x.shape[-2:])


def _products_before(x: Value) -> list[Node]:
    """The MatMuls into which the runtime may fuse an op that reads `x`."""
    return [node for node in _fused_before(x, _may_follow_product) if isinstance(node.op, ops.MatMul)]


def _may_follow_product(node: Node) -> bool:
    """The runtime drops the reshapes around a product."""
    return isinstance(node.op, ops.Elementwise | ops.Reshaping)


def _varies_along_axis_one(x: Value, rank: int) -> bool:
    return [axis for axis, size in enumerate(x.shape, rank - x.rank) if size != 1] == [1]


@replacer(ops.MatMul, phase="legalize")
def multiply_by_column(b: Builder, node: Node) -> Value | None:
    """OpenVINO 2026 folds a factor after the product into its weights, and gives a vector of them the wrong shape."""
    x, weights = node.inputs
    return b.squeeze(x @ b.unsqueeze(weights, 1), -1) if weights.rank == 1 and weights.constant else None


@replacer(ops.MatMul, phase="legalize")
def part_dense_layers(b: Builder, node: Node) -> Value | None:
    """With fixed shapes and one thread, OpenVINO 2026 compiles a run of dense layers of rank 2 into one kernel.

    It crashes or fails to load if the run has weights of 1 by 1, a Mish, or an operand that is computed.
    """
    x, weights = node.inputs
    before = _fused_before(x, _may_join_run) if _is_dense_layer(node) else []
    if any(map(_is_dense_layer, before)) and any(map(_spoils_run, [*before, *_run_after(node)])):
        return b.add(node.op, copy_of(b, x), weights)
    return None


@replacer(ops.MatMul, phase="legalize")
def part_crowded_attention(b: Builder, node: Node) -> Value | None:
    """OpenVINO 2026 compiles two products around a softmax into one kernel, with the arithmetic beside them.

    It fails to load if that arithmetic adds axes, or if it has many operands with free shapes. It crashes if a
    Select is one of the result's readers. With one key it fails to load, or gives wrong numbers.
    """
    x, values = node.inputs
    before = _fused_before(x, lambda step: isinstance(step.op, _ATTENTION))
    kinds = {type(step.op) for step in before}
    if not {ops.Softmax, ops.MatMul} <= kinds:
        return None
    run = [step for step in (*before, *_run_after(node)) if isinstance(step.op, (*_ATTENTION, ops.MatMul))]
    operands = {y for step in run for y in step.inputs if y.node not in run and not (y.constant and y.type.size == 1)}
    is_crowded = len(operands) > _MOST_OPERANDS and not x.type.is_static
    rank = min(step.output.rank for step in before if isinstance(step.op, ops.Softmax))
    scores = [step.output for step in before if isinstance(step.op, ops.MatMul | ops.Softmax)]
    has_one_key = any(score.shape[-1:] == (1,) for score in scores)
    after = [*run, *(user for step in run for user in step.output.users)]
    adds_axes = any(isinstance(step.op, _BROADCASTING) and step.output.rank > rank for step in after)
    is_also_chosen = len(node.output.uses) > 1 and any(isinstance(user.op, ops.Select) for user in node.output.users)
    is_misfused = is_crowded or adds_axes or is_also_chosen or has_one_key
    return b.add(node.op, copy_of(b, x), values) if is_misfused else None


def _is_dense_layer(node: Node) -> bool:
    if not isinstance(node.op, ops.MatMul):
        return False
    x, weights = node.inputs
    return x.rank == 2 and x.type.is_static and is_stored(weights)


def _may_join_run(node: Node) -> bool:
    if isinstance(node.op, ops.Reshaping):
        return node.output.rank <= 2 >= node.inputs[0].rank
    return isinstance(node.op, ops.Elementwise | ops.Softmax) and not isinstance(node.op, ops.Select | ops.Predicate)


def _spoils_run(node: Node) -> bool:
    if isinstance(node.op, ops.MatMul):
        return node.inputs[1].type.size == 1
    computed = [x for x in node.inputs if x and not is_stored(x)]
    return isinstance(node.op, ops.SoftPlus) or (_may_join_run(node) and len(computed) > 1)


def _fused_before(x: Value, fuses: Callable[[Node], bool]) -> list[Node]:
    """The fusible ops that lead to `x`, and the nodes that they start from."""
    found = [x.node]
    for node in found:
        if fuses(node) and not is_copy(node.output) and len(found) < _MOST_FUSED:
            found += [y.node for y in node.inputs if y.node not in found and not is_stored(y)]
    return found


def _run_after(product: Node) -> list[Node]:
    """The product, and the ops that may join its run. Some have several readers until the runtime merges those."""
    found = [product]
    for node in found:
        if len(found) < _MOST_FUSED:
            found += [user for user in node.output.users if _may_join_run(user) and user not in found]
    return found
