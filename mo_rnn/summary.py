"""Tells how a converted model runs: each recurrent layer, and in what precision."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from . import ops
from .graph.graph import Graph, Node, Origin
from .types.dims import Shape

_NO_CELL = "its body is no LSTM, GRU or RNN cell"


class RecurrentLayer(NamedTuple):
    """One direction of a layer, or a loop that holds no known cell: its kind is "loop", with no size or direction."""

    name: str  # of the source's node
    kind: str  # "LSTM", "GRU", "RNN" or "loop"
    size: int | None
    direction: str  # "forward", "reverse" or "bidirectional"
    reason: str = ""  # why it does not run on a native kernel
    form: str = "kernel"
    special_form: str = ""  # its form in a body of its own for one row, or for the model's usual shape
    other_forms: tuple[str, ...] = ()  # those that it could take as well
    is_linear: bool = False  # then `kind` names a linear recurrence, and `size` counts the elements of one row's state

    @classmethod
    def of_cell(cls, name: str, cell: ops.Cell, direction: str) -> RecurrentLayer:
        return cls(name, cell.kind.name.upper(), cell.hidden_size, direction)

    @classmethod
    def of_loop(cls, origin: Origin) -> RecurrentLayer:
        return cls(origin.name, "loop", None, "", origin.declined_because or _NO_CELL, "loop")

    @property
    def native(self) -> bool:
        return not self.reason

    def __str__(self) -> str:
        what = f"{self.kind} of {self.size}, " + f"{self.direction}, " * bool(self.direction) if self.size else ""
        how = "native" if self.form == "kernel" else self.form
        if self.special_form not in ("", self.form):
            how += f" ({self.special_form} for one row)"
        return f'"{self.name}": {what}{how}' + (f": {self.reason}" if self.reason else "")


class LayerOrigin(Origin):
    """The origin of the nodes that one layer was lowered to. It outlives them through later rewrites."""

    __slots__ = ("layer",)

    def __init__(self, source: Origin, layer: RecurrentLayer) -> None:
        super().__init__(source.name, source.op_type)
        self.layer, self.unrolled_steps = layer, source.unrolled_steps


class UsualShape(Origin):
    """The origin of the If whose first branch is the model again, for inputs of the fixed `shapes`."""

    __slots__ = ("shapes",)

    def __init__(self, shapes: Mapping[str, Shape]) -> None:
        super().__init__("usual_shape")
        self.shapes = shapes


def _usual_shape_test(graph: Graph) -> Node | None:
    return next((node for node in graph if isinstance(node.op, ops.If) and isinstance(node.origin, UsualShape)), None)


def recurrent_layers(graph: Graph) -> list[RecurrentLayer]:
    """The layers of a finished graph, in the order in which they run."""
    if test := _usual_shape_test(graph):
        special = {layer.name: layer.form for layer in recurrent_layers(test.op.then_body)}
        return [x._replace(special_form=special.get(x.name, "")) for x in recurrent_layers(test.op.else_body)]
    layers: dict[Origin, RecurrentLayer] = {}
    for node in graph.all_nodes():
        origin = node.origin
        if isinstance(origin, LayerOrigin):
            work = ops.NativeLayer if origin.layer.native else (ops.MatMul, ops.Convolution, ops.Loop)
            if origin.layer.kind == "loop" or origin.layer.is_linear or isinstance(node.op, work):
                layers[origin] = origin.layer
        elif isinstance(node.op, ops.RNNSequence):
            layer = RecurrentLayer.of_cell(origin.name, node.op.cell, node.op.direction)
            layers[Origin(origin.name)] = layer._replace(form="unchosen", reason="the emitter chooses how it runs")
        elif isinstance(node.op, ops.Loop):
            layers[origin] = RecurrentLayer.of_loop(origin)
    return list(layers.values())


def usual_shapes(graph: Graph) -> Mapping[str, Shape]:
    """The shapes of the inputs that have a body of their own, by name; empty if there is no such body."""
    test = _usual_shape_test(graph)
    origin = test and test.origin
    return origin.shapes if isinstance(origin, UsualShape) else {}


def notes(graph: Graph) -> list[str]:
    """The lines that follow the layers and the states."""
    return [*graph.remarks, *rolling_notes(graph), *shape_notes(graph), *precision_notes(graph)]


def shape_notes(graph: Graph) -> list[str]:
    """A line that names the shapes that have a body of their own."""
    shown = ",".join(f"{name}[{','.join(map(str, shape))}]" for name, shape in usual_shapes(graph).items())
    return [f"A call with {shown} takes a faster body of its own."] if shown else []


def rolling_notes(graph: Graph) -> list[str]:
    """A line that says so if the source is unrolled, since it may call its length free all the same."""
    counts = sorted({node.origin.unrolled_steps for node in graph.all_nodes()} - {0})
    steps = " and of ".join(map(str, counts))
    note = f"The file holds unrolled chains of {steps} steps. Only --input changes or frees their length."
    return [note] if counts else []


def precision_notes(graph: Graph) -> list[str]:
    """A line that says so if the source computes in float64."""
    values = (x for node in graph.all_nodes() if not isinstance(node.op, ops.Parameter) for x in node.outputs)
    if graph.has_float64 or any(x.dtype == np.float64 for x in values):
        return ["The model's float64 is computed in float32."]
    return []


def describe(layers: Sequence[RecurrentLayer], most: int = 20) -> list[str]:
    """A heading and a line a layer. Past `most` layers, those on native kernels are the first to be left out."""
    if not layers:
        return ["No recurrent layers."]
    native = sum(layer.native for layer in layers)
    shown = layers if len(layers) <= most else sorted(layers, key=lambda layer: layer.native)[:most]
    lines = [f"Recurrent layers: {native} of {len(layers)} on native kernels", *(f"  {layer}" for layer in shown)]
    return lines + [f"  and {len(layers) - most} more"] * (len(layers) > most)
