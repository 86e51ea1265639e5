"""Tiles, reshapes and pads that the runtime refuses or gets wrong, spelled around that."""

from __future__ import annotations

from mo_rnn.plugin import F32, Builder, Node, Shape, Value, dims, ops, replacer

from .copies import is_copy, on_copies


@replacer(ops.Broadcast, ops.Tile, ops.Concat, phase="legalize")
def repeat_own_copy_of_channels(b: Builder, node: Node) -> Value | None:
    """Channels at one position may be stored channels last for another reader. OpenVINO 2026 then repeats them wrongly.

    It takes a Concat of one tensor with itself for such a repeat too.
    """
    x = node.inputs[0]
    is_one_position = x.rank > 2 and x.shape[1] != 1 and all(dims.may_equal(size, 1) for size in x.shape[2:])
    if not is_one_position or x.constant or not _repeats(node, x):
        return None
    has_other_reader = any(not _repeats(user, x) and not any(map(is_copy, user.outputs)) for user in x.users)
    return on_copies(b, node, lambda operand: operand is x) if has_other_reader else None


def _repeats(node: Node, x: Value) -> bool:
    return set(node.inputs) == {x} if isinstance(node.op, ops.Concat) else isinstance(node.op, ops.Broadcast | ops.Tile)


@replacer(ops.Tile, phase="legalize")
def tile_by_broadcast(b: Builder, node: Node) -> Value | None:
    """The runtime's Tile can give the right shape and the wrong elements.

    It does so with repeats that are computed, and on a free shape that has one channel or several repeated axes.
    """
    x, repeats = node.inputs
    counts = b.unstack(repeats, 0)
    has_one_channel = x.rank in (4, 5) and x.shape[1] == 1
    is_plain = not has_one_channel and sum(count.scalar != 1 for count in counts) < 2
    if repeats.constant and (x.type.is_static or is_plain):
        return None
    if all(size == 1 or count.scalar == 1 for size, count in zip(x.shape, counts)):
        return b.broadcast(x, repeats)
    for axis, count in enumerate(counts):  # one at a time, since it also broadcasts wrongly above rank 6
        if count.scalar != 1:
            spread = b.broadcast(b.unsqueeze(x, axis), [count, *[1] * (x.rank - axis)])
            x = b.reshape(spread, b.shape(x) * b.vector([count if i == axis else 1 for i in range(x.rank)]))
    return x


@replacer(ops.Reshape, phase="legalize")
def hide_from_shuffle_fusion(b: Builder, node: Node) -> Value | None:
    """After rank 4, OpenVINO 2024 and 2026 look for a shuffle of channels, and fail if its groups have a free size."""
    x, shape = node.inputs[0], node.output.shape
    if x.rank != 4 or not _is_static(x.shape[1:]) or _is_static(shape[1:]):
        return None
    if any(isinstance(user.op, ops.Transpose) for user in node.output.users):
        return b.add(node.op, b.unsqueeze(x, 4), node.inputs[1])
    return None


def _is_static(shape: Shape) -> bool:
    return all(isinstance(dim, int) for dim in shape)


@replacer(ops.Pad, phase="legalize")
def pad_with_computed_fill(b: Builder, node: Node) -> Value | None:
    """Unless the fill is constant, OpenVINO 2024 and 2026 pad with 0. A constant one goes through float32."""
    x, before, after, *fill = node.inputs
    if not fill or (fill[0].constant and (x.dtype.kind == "f" or _is_a_float(fill[0].constant.array().item()))):
        return None
    inside = b.pad(b.full(b.shape(x), True), before, after)
    return b.where(inside, b.pad(x, before, after), fill[0])


def _is_a_float(number: int) -> bool:
    return int(F32.type(number)) == number
