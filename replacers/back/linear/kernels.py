"""Runs a recurrence with a matrix state on one of the two kernels that OpenVINO 2026 has for them."""

from __future__ import annotations

import math

from mo_rnn.plugin import Builder, Dim, TensorType, Value, dims, ops

from .. import costs
from .matrix_chunks import logarithm
from .op import Ports
from .stepping import padded

_LEAST_STEP_SIZE = 1e-12  # keeps the division by it finite; its decay still rounds to 1


class GatedDeltaNet(ops.Op):
    """S = exp(g) S; S += k (beta (v - k' S))'; y = q' S / sqrt(K). The last phase spells it as the runtime wants it.

    inputs    q, k [N, T, H, K], v [N, T, H, V], g, beta [N, T, H], S [N, H, K, V]
    outputs   y [N, T, H, V], S
    """

    def infer(self, *inputs: TensorType) -> tuple[TensorType, TensorType]:
        return inputs[2], inputs[5]


class SelectiveSSM(ops.Op, ir="extension"):
    """h = exp(A dt) h + dt x B'; y = h C. It is in no opset: only a Core that has loaded the CPU plugin reads it.

    inputs    A [H], dt [N, T, H], B [N, T, H or 1, K], x [N, T, H, V], C as B, h [N, H, V, K]
    outputs   y [N, T, H, V], h
    """

    def infer(self, *inputs: TensorType) -> tuple[TensorType, TensorType]:
        return inputs[3], inputs[5]


def run_gated_delta(b: Builder, ports: Ports[Value]) -> list[Value]:
    """Runs the delta rule as a `GatedDeltaNet`.

    Time is padded to at least one step, for runtimes that keep it a loop.
    """
    assert ports.strengths
    steps, heads = b.dim(ports.values, 1), ports.initial.shape[1]
    scaled = ports.queries * math.sqrt(costs.typical(ports.keys.shape[3]))
    vectors = [b.squeeze(x, axis) for x, axis in ((scaled, 3), (ports.keys, 4), (ports.values, 3))]
    numbers = [b.squeeze(x, (3, 4)) for x in (logarithm(b, ports.decays), ports.strengths)]
    length = b.add(ops.Maximum(), steps, 1)
    sequences = [padded(b, _spread(b, x, ports, heads), length) for x in (*vectors, *numbers)]
    y, state = b.add_all(GatedDeltaNet(), *sequences, ports.initial)
    return [b.unsqueeze(b.slice(y, 1, 0, steps), 3), state]


def run_selective_ssm(b: Builder, ports: Ports[Value]) -> list[Value]:
    """Runs linear attention as a `SelectiveSSM`.

    With A = -1, a step size of -log(decay) gives the decay. The kernel multiplies the values by the step size, so they
    are divided by it first.
    """
    heads, groups = ports.initial.shape[1], dims.broadcast(ports.keys.shape[2], ports.queries.shape[2])
    sizes = -b.squeeze(logarithm(b, ports.decays), (3, 4))
    sizes = b.where(b.add(ops.Less(), b.add(ops.Abs(), sizes), _LEAST_STEP_SIZE), _LEAST_STEP_SIZE, sizes)
    y, state = b.add_all(
        SelectiveSSM(),
        b.full([heads], -1, sizes.dtype),
        _spread(b, sizes, ports, heads),
        _spread(b, b.squeeze(ports.keys, 4), ports, groups),
        _spread(b, b.squeeze(ports.values, 3) / b.unsqueeze(sizes, 3), ports, heads),
        _spread(b, b.squeeze(ports.queries, 3), ports, groups),
        b.move_axis(ports.initial, 3, 2),
    )
    return [b.unsqueeze(y, 3), b.move_axis(state, 3, 2)]


def _spread(b: Builder, x: Value, ports: Ports[Value], heads: Dim) -> Value:
    """Broadcasts `x` to the full batch and to `heads`, since the kernels broadcast nothing themselves."""
    return b.broadcast(x, [ports.initial.shape[0], 1, heads, *[1] * (x.rank - 3)], ports.initial)
