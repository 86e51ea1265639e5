"""The recurrent ops. Every framework's layers become `RNNSequence`."""

from __future__ import annotations

from typing import Any, Generic, NamedTuple, TypeVar

from ..errors import ShapeError
from ..record import Record
from ..types import dims
from ..types.tensor_type import TensorType, common_dtype, show_shape
from .axis_map import Axis, AxisMap, Effect
from .base import Op
from .cell_kinds import CELL_KINDS, Activation, CellKind

T = TypeVar("T")


class Steps(NamedTuple):
    """A fixed-point grid: the multiples of `size`, from `low * size` to `high * size`."""

    size: float
    low: int
    high: int


class Cell(Record):
    """The settings of a recurrent cell. A clip of 0 means no clip."""

    kind: CellKind  # may be given as "lstm", "gru" or "rnn"
    hidden_size: int
    activations: tuple[Activation, ...]  # of the gates, the candidate and an LSTM's output; an RNN has just one
    clip: float = 0.0  # bounds what enters the gates' and the candidate's activations
    cell_clip: float = 0.0  # bounds an LSTM's new cell state
    projection_clip: float = 0.0
    input_forget: bool = False  # f = 1 - i; or i = 1 - f, if the gate order has no "i"
    linear_before_reset: bool = False  # a GRU resets h R + its bias, not h
    norm_epsilon: float = 0.0  # of the layer norm that `norm_scale` switches on
    input_clip: float = 0.0  # bounds x W plus the bias
    state_steps: tuple[Steps, ...] = ()  # an LSTM in fixed point rounds h and c to these at every step

    def __init__(self, kind: CellKind | str, *settings: Any, **named: Any) -> None:
        super().__init__(CELL_KINDS[kind] if isinstance(kind, str) else kind, *settings, **named)


class Ports(NamedTuple, Generic[T]):
    """The inputs of a recurrent op, for batch N, time T, D features, G gates of H units, and P outputs.

    P is H unless there is a projection. An input that is None counts as zero, or as absent.
    """

    x: T  # [N, T, D] or [T, N, D]; for a single step [N, D]
    w: T  # [G * H, D]
    r: T  # [G * H, P]
    bias: T | None = None  # [G * H]
    recurrent_bias: T | None = None  # [G * H]
    h0: T | None = None  # [N, P], or [1, P] for all rows
    c0: T | None = None  # [N, H], or [1, H]
    lengths: T | None = None  # [N] integers: the steps from a row's length on are masked
    mask: T | None = None  # bool, laid out as x without D: false steps are masked. Never together with lengths.
    peepholes: T | None = None  # [3, H], for the gates i, f and o
    projection: T | None = None  # [P, H]
    projection_bias: T | None = None  # [P]
    norm_scale: T | None = None  # [G * H]: each gate is normalised and scaled, and only then gets its bias


class Recurrent(Op):
    """The base of a layer and of a single step. `gate_order` names the weights' row blocks, by the kind's letters."""

    cell: Cell
    gate_order: str

    def state_types(self, ports: Ports[TensorType], batch: dims.Dim) -> tuple[TensorType, ...]:
        """Checks the inputs against each other, and gives the types of h and, for an LSTM, c."""
        units, rows = self.cell.hidden_size, self.cell.hidden_size * len(self.gate_order)
        outputs = ports.projection.shape[0] if ports.projection else units
        expected = {
            "w": (rows, ports.x.shape[-1]),
            "r": (rows, outputs),
            "bias": (rows,),
            "recurrent_bias": (rows,),
            "h0": (1 if ports.h0 and ports.h0.shape[:1] == (1,) else batch, outputs),
            "c0": (1 if ports.c0 and ports.c0.shape[:1] == (1,) else batch, units),
            "lengths": (batch,),
            "peepholes": (3, units),
            "projection": (outputs, units),
            "projection_bias": (outputs,),
            "norm_scale": (rows,),
        }
        for name, shape in expected.items():
            given = getattr(ports, name)
            if given is None or given.shape == shape:
                continue
            if given.rank != len(shape) or not all(map(dims.may_equal, given.shape, shape)):
                raise ShapeError(
                    f"{name} has shape {show_shape(given.shape)}, but hidden_size={units} "
                    f"and an input of {show_shape(ports.x.shape)} need {show_shape(shape)}"
                )
        dtype = common_dtype([x for x in ports._replace(lengths=None, mask=None) if x])
        h, c = TensorType(dtype, (batch, outputs)), TensorType(dtype, (batch, units))
        return (h, c)[: len(self.cell.kind.states)]


def _numbered(**axes: int) -> dict[int, int]:
    """Turns axes by port name into axes by port number."""
    return {Ports._fields.index(name): axis for name, axis in axes.items()}


def _rows_of(ports: Ports[TensorType], batch: dims.Dim, **axes: int) -> dict[int, int]:
    """The batch axis of each input that has one, by port. It is axis 0, unless `axes` gives another."""
    axes = {"x": 0, "h0": 0, "c0": 0, "lengths": 0, "mask": 0} | axes
    given = {name: x for name in axes if (x := getattr(ports, name))}
    return _numbered(**{name: axes[name] for name, x in given.items() if x.shape[axes[name]] != 1 or batch == 1})


class RNNSequence(Recurrent):
    """One direction of one layer. Inputs: `Ports`. Outputs: y, laid out as x; the last h; for an LSTM the last c.

    A masked step keeps the state, and outputs zero, or with `masked_output` "state" the h that it keeps. A reverse
    layer starts at the last step and writes y in the input's order, so with lengths each row reverses within its own.
    A bidirectional layer is two of these, as it is in the runtime.
    """

    batch_dim: int
    sequence_dim: int
    direction: str = "forward"  # or "reverse"
    masked_output: str = "zero"
    may_swap: bool = False  # see `CellStep`
    has_all_rows: bool = False  # see `CellStep`

    def infer(self, *inputs: Any) -> tuple[TensorType, ...]:
        ports: Ports[TensorType] = Ports(*inputs)
        if ports.x.rank != 3:
            raise ShapeError(f"a recurrent layer needs an input of rank 3, not {ports.x}")
        states = self.state_types(ports, ports.x.shape[self.batch_dim])
        return (ports.x.with_dim(2, states[0].shape[1]), *states)

    def axis_map(self, result: TensorType, *inputs: Any) -> AxisMap:
        ports: Ports[TensorType] = Ports(*inputs)
        batch, time = self.batch_dim, self.sequence_dim
        states = dict.fromkeys(range(1, 1 + len(self.cell.kind.states)), 0)
        rows = Axis(_rows_of(ports, result.shape[batch], x=batch, mask=batch), {0: batch} | states)
        steps = _numbered(x=time, mask=time) if ports.mask else _numbered(x=time)
        return [rows, Axis(steps, {0: time}, Effect.FORWARD if self.direction == "forward" else Effect.BACKWARD)]


class CellStep(Recurrent):
    """One step, on its way to becoming part of an `RNNSequence`. Inputs: `Ports`. Outputs: h; for an LSTM also c."""

    may_swap: bool = False  # it is a single step in which either h0 or a part of x may be the real state
    has_all_rows: bool = False  # the source does not broadcast states, so each has as many rows as x

    def infer(self, *inputs: Any) -> tuple[TensorType, ...]:
        ports: Ports[TensorType] = Ports(*inputs)
        if ports.x.rank != 2:
            raise ShapeError(f"a recurrent cell needs an input of rank 2, not {ports.x}")
        return self.state_types(ports, dims.broadcast(*(x.shape[0] for x in (ports.x, ports.h0, ports.c0) if x)))

    def axis_map(self, result: TensorType, *inputs: Any) -> AxisMap:
        return [Axis(_rows_of(Ports(*inputs), result.shape[0]), dict.fromkeys(range(len(self.cell.kind.states)), 0))]


class NativeLayer(Op):
    """The base of the ops by which a runtime runs a layer on a kernel of its own."""

    cell: Cell


class NativeSequence(NativeLayer):
    """A native layer that runs a whole sequence, as opposed to one step."""
