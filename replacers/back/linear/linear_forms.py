"""The forms of a linear recurrence, each with its precondition and its cost."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from mo_rnn.plugin import F32, Builder, Dim, Options, Value, ops

from .. import costs
from ..forms import Form, Sizes
from . import elementwise_chunks, kernels, matrix_chunks, stepping
from .op import Kind, LinearRecurrence, Parts, Ports
from .signs import is_never_negative

GATED_DELTA, SSM = "gated_delta_net", "selective_ssm"

_PASS = 0.00015  # microseconds for each element that an elementwise op writes
_KERNEL_ELEMENT = 0.0003  # microseconds for each element of the state, in each step
_MOST_UNROLLED_STEPS = 16
_MOST_ELEMENTS_AN_ITERATION = 1 << 18  # the state's size times the steps of one iteration


class Recurrence(NamedTuple):
    op: LinearRecurrence
    inputs: Sequence[Any]
    read: Sequence[int]  # the indices of the outputs that the model uses; a form returns just those
    is_tuned: bool  # whether the target is the CPU

    @property
    def ports(self) -> Ports[Value]:
        return Ports(*self.inputs)

    @property
    def parts(self) -> Parts[Value]:
        return Parts.of(self.op.kind, self.inputs)

    @property
    def time(self) -> Dim:
        return (self.ports.values if self.op.kind.has_matrix else self.parts.values[0]).shape[1]

    @property
    def state_size(self) -> int:
        """The number of state elements for one row of the batch."""
        return math.prod(self.inputs[0].shape[1:]) * (2 if self.op.kind is Kind.ROTATION else 1)

    def only_read(self, outputs: Sequence[Value]) -> list[Value]:
        return [outputs[index] for index in self.read]


def _steps_per_iteration(layer: Recurrence, rows: int) -> int:
    if not layer.is_tuned:
        return 1
    most = (8 if rows == 1 else 4) * (1 if layer.op.kind.has_matrix else 2)  # more take longer to load, for little
    return max(1, min(most, costs.typical(layer.time, most), _MOST_ELEMENTS_AN_ITERATION // (rows * layer.state_size)))


def _step_by_step(b: Builder, layer: Recurrence, steps: int) -> Sequence[Value]:
    if layer.op.kind.has_matrix:
        return layer.only_read(stepping.run_matrix(b, layer.op, layer.ports, steps))
    return stepping.run_elementwise(b, layer.op.kind, layer.parts, steps, layer.read)


def _loop(b: Builder, layer: Recurrence) -> Sequence[Value]:
    return _step_by_step(
        b, layer, _steps_per_iteration(layer, costs.typical(layer.inputs[0].shape[0], costs.SEVERAL_ROWS))
    )


def _unrolled(b: Builder, layer: Recurrence) -> Sequence[Value]:
    return _step_by_step(b, layer, costs.typical(layer.time))


def _chunks(b: Builder, layer: Recurrence) -> Sequence[Value]:
    if layer.op.kind.has_matrix:
        return layer.only_read(matrix_chunks.run(b, layer.op, layer.ports))
    return layer.only_read(elementwise_chunks.run(b, layer.op.kind, layer.parts))


def _unrolled_cost(layer: Recurrence, sizes: Sizes) -> float:
    passes = 3 if layer.op.kind is Kind.DELTA else 2
    count = 3 * passes if layer.op.kind.has_matrix else 2 * len(layer.parts.initial)
    return sizes.steps * (count * sizes.op + passes * sizes.rows * layer.state_size * _PASS)


def _loop_cost(layer: Recurrence, sizes: Sizes) -> float:
    iterations = -(-sizes.steps // _steps_per_iteration(layer, sizes.rows))
    # Elementwise states are as large as the sequences, which are padded, transposed, cut and stacked on the way.
    copies = 0 if layer.op.kind.has_matrix else 5 * sizes.steps * sizes.rows * layer.state_size * _PASS
    return costs.LOOP + iterations * costs.ITERATION + copies + _unrolled_cost(layer, sizes)


def _chunks_cost(layer: Recurrence, sizes: Sizes) -> float:
    elements = sizes.rows * layer.state_size
    if not layer.op.kind.has_matrix:
        length = elementwise_chunks.chunk_length(layer.parts)
        count = -(-sizes.steps // length)
        op = costs.FIXED_OP if sizes.has_fixed_rows and sizes.has_fixed_steps else costs.FREE_OP
        passes = 5 * length
        return (
            costs.LOOP + passes * op * len(layer.parts.initial) + count * (costs.ITERATION + passes * elements * _PASS)
        )
    length = matrix_chunks.chunk_length(layer.ports)
    _, heads, keys, columns = map(costs.typical, layer.ports.initial.shape)
    pairs = sizes.rows * heads * length**2
    products = costs.product(length, 2 * elements) + costs.product(1, pairs * (keys + columns)) / 2
    decays = pairs * costs.typical(layer.ports.decays.shape[3]) * 8 * _PASS
    chunk = costs.ITERATION + 40 * sizes.op + products + decays
    return costs.LOOP + -(-sizes.steps // length) * chunk * (1.6 if layer.op.kind is Kind.DELTA else 1)


def _chunks_obstacle(layer: Recurrence, options: Options) -> str:
    if layer.op.kind is Kind.SELECTIVE:
        return "each element of its state has a decay of its own"
    if layer.op.kind.has_matrix and not is_never_negative(layer.ports.decays):
        return "its decays may be negative"
    return ""


def _unrolling_obstacle(layer: Recurrence, options: Options) -> str:
    if not isinstance(layer.time, int):
        return "its number of steps is free"
    return f"it has more than {_MOST_UNROLLED_STEPS} steps" if layer.time > _MOST_UNROLLED_STEPS else ""


def _kernel_cost(layer: Recurrence, sizes: Sizes) -> float:
    return costs.KERNEL + 12 * sizes.op + sizes.steps * sizes.rows * layer.state_size * _KERNEL_ELEMENT


def _kernel_obstacle(layer: Recurrence, options: Options, kind: Kind) -> str:
    if layer.op.kind is not kind or layer.op.reads_before or layer.ports.decays.shape[3] != 1:
        return f"it is for a {kind.value} with one decay for each head, read after the step"
    if options.target != "cpu" or layer.ports.values.dtype != F32:
        return "it is for float32 on the CPU"
    return _chunks_obstacle(layer, options)


def _delta_obstacle(layer: Recurrence, options: Options) -> str:
    if obstacle := _kernel_obstacle(layer, options, Kind.DELTA):
        return obstacle
    erasers, keys = (x and x.behind(ops.Reshaping) for x in (layer.ports.erasers, layer.ports.keys))
    return "" if erasers is keys else "the vectors that erase from its state are not its keys"


def _ssm_obstacle(layer: Recurrence, options: Options) -> str:
    if SSM not in dict(options.forms).values():
        return "only --forms chooses it, since OpenVINO's read_model may fail on the IR"
    if options.compress_to_fp16:
        return "its constants do not fit float16"
    return _kernel_obstacle(layer, options, Kind.ATTENTION)


def _gated_delta(b: Builder, layer: Recurrence) -> Sequence[Value]:
    return layer.only_read(kernels.run_gated_delta(b, layer.ports))


def _selective_ssm(b: Builder, layer: Recurrence) -> Sequence[Value]:
    return layer.only_read(kernels.run_selective_ssm(b, layer.ports))


LINEAR_FORMS: tuple[Form[Recurrence], ...] = (
    Form("unrolled", _unrolled, _unrolled_cost, _unrolling_obstacle, is_plain=True),
    Form("chunks", _chunks, _chunks_cost, _chunks_obstacle, is_plain=True),
    Form(GATED_DELTA, _gated_delta, _kernel_cost, _delta_obstacle),
    Form(SSM, _selective_ssm, lambda layer, sizes: math.inf, _ssm_obstacle),
    Form("loop", _loop, _loop_cost, lambda layer, options: "", is_plain=True),
)
