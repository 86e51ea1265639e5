"""What the runtime's kernels need around them to load and to be right."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mo_rnn.plugin import Builder, Node, TensorType, Value, dims, ops, replacer

from ..back.kernels import Kernel, StepKernel
from .copies import copy_of
from .loop_buffers import WORK_IN_PLACE, may_be_view

_TIME_MAJOR = ops.Transpose((1, 0, 2))


class StatedSizes(ops.Op, ir="opset1", ir_type="Reshape"):
    """A Reshape that changes nothing, and that no builder drops. Inputs: data, and its sizes with 0 for a free one."""

    special_zero: bool = True

    def infer(self, data: TensorType, sizes: TensorType) -> TensorType:
        return data.with_unknown_content()  # or a few known integers would fold back into a constant

    def evaluate(self, data: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return data


@replacer(Kernel, StepKernel, phase="legalize")
def state_fixed_batch(b: Builder, node: Node) -> Sequence[Value] | None:
    """The runtime may have lost a size that is known here, and it refuses fixed states beside a free batch."""
    x, *others = node.inputs
    has_free_sizes = not all(value.type.is_static for value in (x, *b.graph.inputs))
    states = others[: len(node.op.cell.kind.states)]
    batch = max((value.shape[0] for value in (x, *states)), key=dims.knowledge)
    if not has_free_sizes or not isinstance(batch, int) or x.made_by(StatedSizes) or x.constant:
        return None
    sizes = [size if isinstance(size, int) else 0 for size in (batch, *x.shape[1:])]
    return b.add_all(node.op, b.add(StatedSizes(), x, sizes), *others)


@replacer(StepKernel, phase="legalize")
def tell_steps_apart(b: Builder, node: Node) -> Sequence[Value] | None:
    """OpenVINO 2024 and 2026 fuse a chain of equal steps into a sequence, even if one's input needs an earlier one.

    That makes a cycle. So every second step is marked, which costs nothing when it runs.
    """
    if node.inputs[1].behind(ops.Reshaping).node.op != node.op:
        return None
    return b.add_all(node.op.replace(is_marked=not node.op.is_marked), *node.inputs)


@replacer(Kernel, phase="legalize")
def copy_shared_steps(b: Builder, node: Node) -> Sequence[Value] | None:
    """OpenVINO 2024 and 2026 let a kernel of fixed shapes read time-major steps in place, past their Transpose.

    It reads the wrong buffer if the steps are also written in place: by an op such as a Scatter, into a Concat, or into
    an output through a view. Free shapes are no safer, since a user may fix them afterwards.
    """
    x, *others = node.inputs
    turned = x.behind(ops.Reshaping | ops.Convert | StatedSizes)
    if not turned.made_by(ops.Transpose) or 1 in x.shape[:2]:
        return None
    steps = turned.node.inputs[0]
    if not _is_written_elsewhere(steps):
        return None
    copied = b.cast(b.add(turned.node.op, copy_of(b, steps)), x.dtype)
    return b.add_all(node.op, b.reshape(copied, x.shape), *others)


@replacer(Kernel, phase="legalize")
def spare_shared_transpose(b: Builder, node: Node) -> Sequence[Value] | None:
    """Between two Transposes, OpenVINO 2026 runs a kernel time major and makes reshapes of them, for all readers."""
    x, *others = node.inputs
    is_turned_back = any(user.op == ops.Transpose((2, 1, 0, 3)) for user in node.output.users)
    turned = x.node.inputs[0] if x.made_by(StatedSizes) else x
    if not is_turned_back or not turned.made_by(ops.Transpose):
        return None
    is_shared = len(x.uses) > 1 or len(turned.uses) > 1 or _may_get_twin(turned.node)
    return b.add_all(node.op, copy_of(b, x), *others) if is_shared else None


def _may_get_twin(transpose: Node) -> bool:
    """Once a user has fixed the shapes, a broadcast may vanish. The runtime then merges the Transposes on its sides."""
    views = [transpose.inputs[0].behind(ops.Reshaping)]
    for view in views:
        views += [user.output for user, port in view.uses if port == 0 and isinstance(user.op, ops.Reshaping)]
    neighbours = [views[0].node, *(user for view in views for user in view.users)]
    return any(isinstance(near.op, ops.Broadcast | ops.Select) for near in neighbours)


def _is_written_elsewhere(x: Value) -> bool:
    views = [x.behind(ops.Reshaping | ops.Slice)]
    for view in views:
        for user, port in view.uses:
            if isinstance(user.op, ops.Concat) and dims.product(view.shape[: user.op.axis]) == 1:
                return True
            if port == 0 and isinstance(user.op, WORK_IN_PLACE):
                return True
            if isinstance(user.op, ops.Result | ops.Assign) and not (view is x is views[0]):
                return True
            if port == 0 and may_be_view(user) and not _reorders(user):
                views.append(user.output)
    return False


def _reorders(node: Node) -> bool:
    if not isinstance(node.op, ops.Transpose):
        return False
    order = [axis for axis in node.op.order if node.inputs[0].shape[axis] != 1]
    return order != sorted(order)


@replacer(Kernel, phase="legalize", target="cpu")
def turn_steps_at_once(b: Builder, node: Node) -> dict[Value, Value] | None:
    """Between these two Transposes, the runtime drops both and runs the kernel on time-major steps.

    It drops the first for its other readers too, once a user has fixed the IR's shapes.
    """
    x, y = node.inputs[0], node.output
    if x.node.op != _TIME_MAJOR or isinstance(x.shape[0], int):
        return None
    if x.users != [node] or _may_get_twin(x.node) or [user.op for user in y.users] != [ops.Squeeze((1,))]:
        return None
    turned, *others = y.users[0].output.users
    if others or turned.op != _TIME_MAJOR:
        return None
    return {turned.output: b.squeeze(b.transpose(y, (2, 1, 0, 3)), 1)}
