"""TensorFlow's BlockLSTM as an op. The middle phase replaces it, once it shows which of the outputs are read.

The op is defined with the builder, which `mo_rnn.ops` cannot import. That is why it lies here.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from ..errors import ShapeError
from ..graph import control
from ..graph.builder import Builder
from ..graph.graph import Value
from ..ops import LSTM, Axis, AxisMap, Effect, Op
from ..ops.elementwise import Less, Tanh
from ..ops.recurrent import Cell, CellStep, Ports
from ..types import dims
from ..types.tensor_type import TensorType
from . import cells

T = TypeVar("T")


class BlockOutputs(NamedTuple, Generic[T]):
    i: T
    cs: T  # the cell state
    f: T
    o: T
    ci: T  # the candidate
    co: T  # tanh(cs)
    h: T


class BlockLSTM(Op):
    """Runs the first `steps` steps of x [T, N, D], and gives `BlockOutputs` of [T, N, H] that are zero past them.

    Inputs: steps, x, c0, h0, weights [D + H, 4 * H], the peepholes of i, f and o, and the bias.
    """

    gate_order: str
    forget_bias: float
    cell_clip: float  # there is no clip unless this is positive
    use_peephole: bool

    def infer(self, steps: TensorType, x: TensorType, c0: TensorType, h0: TensorType, *rest: TensorType) -> Any:
        weights, _, _, _, bias = rest
        units = bias.static_shape[0] // 4
        if x.rank != 3 or weights.rank != 2 or not dims.may_equal(weights.shape[0], x.shape[2] + units):
            raise ShapeError(f"weights of {weights} do not fit an input of {x} and {units} units")
        return tuple([x.with_dim(2, units)] * len(BlockOutputs._fields))

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        outputs = range(len(BlockOutputs._fields))
        rows = Axis({1: 1, 2: 0, 3: 0}, dict.fromkeys(outputs, 1))
        return [rows, Axis({1: 0}, dict.fromkeys(outputs, 0), Effect.FORWARD)]

    def as_cell(self, b: Builder, x: Value, c0: Value, h0: Value, *rest: Value) -> tuple[CellStep, Ports[Any]]:
        """Restates the op as a `CellStep` and its inputs. The weights are split, and `forget_bias` joins the bias."""
        weights, *peepholes, bias = rest
        units = bias.type.static_shape[0] // 4
        cell = Cell(LSTM, units, LSTM.activations, cell_clip=max(self.cell_clip, 0.0))
        w, r = b.split(b.transpose(weights), [-1, units], 1)
        if self.forget_bias:
            bias += b.const(
                np.repeat([self.forget_bias * (gate == "f") for gate in self.gate_order], units), bias.dtype
            )
        ports = Ports(x, w, r, bias, h0=h0, c0=c0, peepholes=b.stack(peepholes, 0) if self.use_peephole else None)
        return CellStep(cell, self.gate_order), ports

    @staticmethod
    def step_outputs(
        b: Builder, step: CellStep, ports: Ports[Value], from_input: Value, states: Sequence[Value]
    ) -> BlockOutputs[Value]:
        (h, c), gates = cells.step_with_gates(b, step, ports, from_input, states)
        return BlockOutputs(gates["i"], c, gates["f"], gates["o"], gates["c"], b.add(Tanh(), c), h)

    def as_loop(self, b: Builder, steps: Value, x: Value, *rest: Value) -> list[Value]:
        """Builds all outputs with a plain loop, which is the op's definition."""
        step, ports = _in_usual_order(b, *self.as_cell(b, x, *rest))

        def one_step(b: Builder, iteration: Value, states: Sequence[Value], slices: Sequence[Value]) -> control.Step:
            outputs = self.step_outputs(b, step, ports, slices[0], states)
            return control.Step([outputs.h, outputs.cs], outputs)

        initial = cells.initial_states(b, step, ports, b.dim(x, 1))
        stacks = control.loop(b, one_step, initial, [cells.input_product(b, step, ports)]).stacks
        return [self.zero_past(b, steps, stack) for stack in stacks]

    @staticmethod
    def zero_past(b: Builder, steps: Value, stack: Value) -> Value:
        """Sets `stack` to zero from step `steps` on."""
        if steps.scalar == stack.shape[0]:
            return stack
        return b.where(b.unsqueeze(b.add(Less(), b.arange(b.dim(stack, 0)), b.scalar(steps)), [1, 2]), stack, 0)


def _in_usual_order(b: Builder, step: CellStep, ports: Ports[Any]) -> tuple[CellStep, Ports[Any]]:
    """A recognised cell takes its gates in that order. In any other, each step would reorder its input."""

    def reordered(stacked: Value) -> Value:
        rows = cells.gate_rows(b, step, stacked)
        return b.concat([rows[gate] for gate in LSTM.gate_order], 0)

    usual = ports._replace(w=reordered(ports.w), r=reordered(ports.r), bias=ports.bias and reordered(ports.bias))
    return step.replace(gate_order=LSTM.gate_order), usual
