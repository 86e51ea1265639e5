"""Proves that the items of a TensorFlow or TFLite list have one shape, since `graph.lists` keeps them in one tensor.

TensorFlow checks that itself only when it stacks a list. A list that is concatenated, or read item by item, may hold
items of any shapes. Both front ends need this proof, and they cannot import each other.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from .. import ops
from ..errors import UnsupportedError
from ..graph.graph import Value
from ..types import dims
from ..types.dims import Shape
from ..types.tensor_type import show_shape
from .shaping import is_zeros


def from_tensor(tensor: Value) -> Value:
    """Marks `tensor` as a list of its rows, which have one shape however the tensor was made."""
    tensor.node.graph.folded[from_tensor, tensor] = (tensor,)
    return tensor


def _is_from_tensor(items: Value) -> bool:
    return (from_tensor, items) in items.node.graph.folded


def of_one_shape(items: Value) -> Value:
    """Returns `items`, or refuses the list if two items may differ in shape."""
    shapes = list(dict.fromkeys(_written_shapes(items)))
    if len(shapes) > 1 and items.shape[0] != 1:
        raise _refusal(*shapes[:2])
    return items


def written(items: Value, shape: Shape, write: Callable[[], Value]) -> Value:
    """Calls `write`, which puts an item of this `shape` into `items`, and returns the new list.

    If a loop's body has read the list already, the next iteration may read this item. So the shapes are checked now.
    """
    if any(isinstance(old, int) and isinstance(new, int) and old != new for old, new in zip(items.shape[1:], shape)):
        raise _refusal(items.shape[1:], shape)
    is_read = items.made_by(ops.Parameter) and any(isinstance(user.op, ops.Gather) for user in items.users)
    result = write()
    if result.constant:  # zeros that were written must not be taken for a blank list
        from_tensor(result)
    elif items.constant and _is_from_tensor(items) and result.made_by(ops.SetItem):
        from_tensor(result.node.inputs[0])  # a body has its own copy of a constant
    return of_one_shape(result) if is_read else result


def _refusal(first: Shape, second: Shape) -> UnsupportedError:
    return UnsupportedError(
        f"the items of a list must have one shape, but they are {show_shape(first)} and {show_shape(second)}",
        hint="If those are always equal, give the inputs fixed shapes with --input.",
    )


def _written_shapes(items: Value) -> Iterator[Shape]:
    """The shape of each write that leads to `items`."""
    pending, seen = [(items, False)], set()
    while pending:
        value, repeats = pending.pop()
        if value in seen:
            continue
        seen.add(value)
        earlier, shape = _last_write(value)
        loop = value.made_by(ops.Loop)
        pending += [(x, repeats or (loop is not None and x.node.graph is loop.body)) for x in earlier]
        is_carried = repeats and value.made_by(ops.Parameter)  # its writes are those before the loop and within it
        if shape is not None and not is_carried:
            yield shape
            if repeats:  # a size that a loop's body computes may change in the next iteration
                yield tuple(dim if dims.follows_from_inputs(dim) else dims.unknown() for dim in shape)


def _last_write(items: Value) -> tuple[list[Value], Shape | None]:
    """The lists that `items` was made from, and the shape of what was put in since."""
    node, graph, shape = items.node, items.node.graph, items.shape[1:]
    op, inputs = node.op, node.inputs
    if _is_from_tensor(items):
        return [], shape
    if items.shape[0] == 0 or items.type.unwritten or is_zeros(items):
        return [], None
    if items in graph.captures:
        return [graph.captures[items]], None
    if isinstance(op, ops.Loop) and items.index < op.states:
        return [inputs[2 + items.index], op.body.outputs[1 + items.index]], None
    if isinstance(op, ops.If):
        return [body.outputs[items.index] for body in op.bodies], None
    if isinstance(op, ops.Pad | ops.Slice | ops.Broadcast) and inputs[0].rank == items.rank:
        return [inputs[0]], None
    if isinstance(op, ops.SetItem | ops.ScatterND | ops.Concat):
        return [inputs[0]], inputs[-1].shape[inputs[-1].rank - len(shape) :]
    return [], shape
