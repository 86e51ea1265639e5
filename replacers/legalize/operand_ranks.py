"""Operands of different ranks, which the runtime misaligns when it moves a reshape past their op."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Node, Value, ops, replacer


@replacer(ops.Elementwise, phase="legalize")
def add_leading_axes_last(b: Builder, node: Node) -> Value | None:
    """OpenVINO 2026 moves the op before a reshape, and loses the leading axes that the constant would have added."""
    computed = [x for x in node.inputs if not x.constant]
    if len(computed) != 1 or len(node.inputs) != 2:
        return None
    added = range(node.output.rank - computed[0].rank)
    if not added or any(node.output.shape[axis] != 1 for axis in added):
        return None
    return b.unsqueeze(b.add(node.op, *(b.squeeze(x, added) if x.constant else x for x in node.inputs)), added)


@replacer(ops.Elementwise, phase="legalize")
def align_reshaped_operands(b: Builder, node: Node) -> Value | None:
    """OpenVINO 2026 squeezes each reshaped operand in place of the result, at the same axis whatever its rank."""
    rank = node.output.rank
    if len(node.inputs) != 2 or not all(x.made_by(ops.Reshaping) for x in node.inputs):
        return None
    if all(x.rank in (0, rank) for x in node.inputs) or not any(
        isinstance(y.op, ops.Reshaping) for y in node.output.users
    ):
        return None
    return b.add(node.op, *(b.unsqueeze(x, range(rank - x.rank)) for x in node.inputs))


@replacer(ops.Elementwise, phase="legalize")
def share_no_single_number(b: Builder, node: Node) -> Value | None:
    """To move an op before a reshape, OpenVINO 2024 makes a scalar of a one-element constant, for all its readers."""
    if len(node.inputs) != 2 or not any(x.rank == node.output.rank and not x.constant for x in node.inputs):
        return None

    def is_shared(x: Value) -> bool:
        is_single = x.constant and x.rank and x.type.size == 1
        return bool(is_single) and not all(isinstance(user.op, ops.Elementwise) for user in x.users)

    if not any(map(is_shared, node.inputs)):
        return None
    return b.add(node.op, *(b.reshape(x, []) if is_shared(x) else x for x in node.inputs))
