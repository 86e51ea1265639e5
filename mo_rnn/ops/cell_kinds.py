"""The kinds of recurrent cell. Each has its states, its equations and its kernel; a plugin can add another."""

from __future__ import annotations

from typing import Any, ClassVar

from ..record import Record


class Activation(Record):
    """A function of `mo_rnn.library.activations`, by name."""

    name: str
    alpha: float = 0.0
    beta: float = 0.0


SIGMOID, TANH, RELU = Activation("sigmoid"), Activation("tanh"), Activation("relu")


class CellKind(Record):
    """A kind of recurrent cell. A subclass sets these attributes, and gives the equations of one step."""

    name: ClassVar[str]
    gate_order: ClassVar[str]  # a letter for each row block of the weights, in the order that the kernel takes
    candidates: ClassVar[str] = ""  # the letters of the blocks that are candidates, not gates
    activations: ClassVar[tuple[Activation, ...]]  # the defaults, starting with that of the gates
    states: ClassVar[tuple[str, ...]] = ("h",)  # h, or h and c
    kernel: ClassVar[str | None] = None  # "LSTM" means that the IR's LSTMSequence and LSTMCell compute it
    other_kernel_activations: ClassVar[tuple[tuple[Activation, ...], ...]] = ()  # further ones that the kernel takes

    def step(self, cell: Any, from_input: Any, *states: Any) -> list[Any]:
        """Builds the next states. `cell` is a `library.cells.Equations`, and `from_input` is x W plus the bias."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self.name)


class _RNN(CellKind):
    name, gate_order, candidates, kernel = "rnn", "h", "h", "RNN"
    activations, other_kernel_activations = (TANH,), ((SIGMOID,), (RELU,))

    def step(self, cell: Any, from_input: Any, *states: Any) -> list[Any]:
        return [cell.gate("h", from_input + cell.linear(states[0], cell.ports.r), 0)]


class _GRU(CellKind):
    name, gate_order, candidates, kernel = "gru", "zrh", "h", "GRU"
    activations = (SIGMOID, TANH)

    def step(self, cell: Any, from_input: Any, *states: Any) -> list[Any]:
        (h,), b, ports = states, cell.b, cell.ports
        x = cell.by_gate(from_input)
        if cell.settings.linear_before_reset:
            past = cell.by_gate(cell.linear(h, ports.r, ports.recurrent_bias))
            recalled = cell.gate("r", x["r"] + past["r"], 0) * past["h"]
        else:
            r = cell.by_gate(ports.r, axis=0)
            past = dict(zip("zr", b.split(cell.linear(h, b.concat([r["z"], r["r"]], 0)), 2, -1)))
            recalled = cell.linear(cell.gate("r", x["r"] + past["r"], 0) * h, r["h"])
        z = cell.gate("z", x["z"] + past["z"], 0)
        return [(1 - z) * cell.gate("h", x["h"] + recalled, 1) + z * h]


class _LSTM(CellKind):
    name, gate_order, candidates, kernel = "lstm", "fico", "c", "LSTM"
    activations, states = (SIGMOID, TANH, TANH), ("h", "c")

    def step(self, cell: Any, from_input: Any, *states: Any) -> list[Any]:
        (h, c), settings, ports = states, cell.settings, cell.ports
        sums = cell.by_gate(from_input + cell.linear(h, ports.r))

        def gate(name: str, cell_state: Any) -> Any:
            peephole = ports.peepholes and cell.b.gather(ports.peepholes, "ifo".index(name))
            return cell.gate(name, sums[name] + peephole * cell_state if peephole else sums[name], 0)

        if not settings.input_forget:
            i, f = gate("i", c), gate("f", c)
        elif "i" in sums:
            f = 1 - (i := gate("i", c))
        else:
            i = 1 - (f := gate("f", c))
        kept, added = (cell.rounded(part, "c") for part in (f * c, i * cell.gate("c", sums["c"], 1)))
        c = cell.clipped(kept + added, settings.cell_clip)
        h = gate("o", c) * cell.activate(c, 2)
        if ports.projection:
            h = cell.clipped(cell.linear(h, ports.projection, ports.projection_bias), settings.projection_clip)
        return [cell.rounded(h, "h"), c]


RNN, GRU, LSTM = _RNN(), _GRU(), _LSTM()
CELL_KINDS = {kind.name: kind for kind in (RNN, GRU, LSTM)}
DEFAULT_ACTIVATIONS = {name: kind.activations for name, kind in CELL_KINDS.items()}
