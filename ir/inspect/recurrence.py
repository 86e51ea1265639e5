"""Finds an IR's recurrent layers, and tells how OpenVINO's CPU runtime will run each."""

from __future__ import annotations

import enum
import re
from typing import NamedTuple

from mo_rnn.plugin import ConversionError

from ..model import Model
from ..wiring import Node, Scope
from .recorded import RecordedLayer, recorded_layers

LOOPS = ("Loop", "TensorIterator")
SEQUENCES = ("LSTMSequence", "GRUSequence", "RNNSequence")
CELLS = ("LSTMCell", "GRUCell", "RNNCell")
RESHAPES = ("Reshape", "Squeeze", "Unsqueeze")

_REPEATING = (*RESHAPES, "Parameter", "Broadcast", "Tile", "Convert")
_KERNEL_ACTIVATIONS = {
    "LSTM": [["sigmoid", "tanh", "tanh"]],
    "GRU": [["sigmoid", "tanh"]],
    "RNN": [["tanh"], ["relu"], ["sigmoid"]],
}


class RecurrentLayer(NamedTuple):
    """`kind` is "LSTM", "GRU", "RNN", a linear recurrence's or, for another loop with no cell op, "custom".

    `why` says why it is not native. `form` is "kernel", "loop" or another that mo_rnn chose. A layer that is spelled in
    plain ops has its form for a `type`. `layer_index` is the place of its chief layer in `Model.layers`.
    """

    name: str
    type: str
    kind: str
    hidden_size: int | None
    direction: str
    native: bool
    why: str
    form: str
    layer_index: int | None


class Dependence(enum.IntEnum):
    """The most that a layer's outputs depend on."""

    CONSTANTS = 0
    SHAPES = 1
    DATA = 2


class Recurrences:
    def __init__(self, model: Model) -> None:
        self._model, self._indices = model, model.indices
        self._dependence: dict[Node, Dependence] = {}
        self._repeats: dict[Node, Node] = {}  # for a layer that only repeats a constant's elements, that constant
        for node in (node for scope in model.top.with_bodies() for node in scope.ordered):
            self._learn(node)

    def _learn(self, node: Node) -> None:
        argument = node.scope.argument(node) if node.type == "Parameter" else None
        producers = [argument] if argument else node.producers()
        dependence = max(map(self.dependence, producers), default=Dependence.CONSTANTS)
        if node.type == "ShapeOf":
            dependence = min(dependence, Dependence.SHAPES)
        elif node.type == "ReadValue" or (node.type == "Parameter" and not argument):
            dependence = Dependence.DATA
        self._dependence[node] = dependence
        if node.type == "Const":
            self._repeats[node] = node
        elif node.type in _REPEATING and producers and producers[0] in self._repeats:
            self._repeats[node] = self._repeats[producers[0]]

    def dependence(self, node: Node | None) -> Dependence:
        return self._dependence.get(node, Dependence.DATA) if node else Dependence.DATA

    def filled_with(self, node: Node | None) -> set[float] | None:
        """The numbers in a layer's output, if they all come from one constant."""
        try:
            constant = self._repeats.get(node) if node else None
            tensor = constant and self._model.elements(constant)
        except ConversionError:  # the checks report it
            return None
        return set(tensor.array().tolist()) if tensor and tensor.size <= 1 << 16 else None

    def has_real_lengths(self, sequence: Node) -> bool:
        """Whether a Sequence op's lengths may be other than its number of steps."""
        lengths = sequence.producer(lengths_port(sequence))
        if self.dependence(lengths) is Dependence.DATA:
            return True
        numbers = self.filled_with(lengths)
        return numbers is not None and numbers != set(input_dims(sequence, 0)[1:2])

    def layers(self) -> list[RecurrentLayer]:
        """A loop around a single cell op counts as one layer."""
        spelled_out = [layer for layer in recorded_layers(self._model) if layer.reason]
        found = [self._spelled_out(layer) for layer in spelled_out]
        listed = {node for layer in spelled_out for node in layer.members}
        for node in self._model.layers:
            if node.type in LOOPS and node.bodies and node not in listed:
                found.append(self._loop(node))
            elif node.type in SEQUENCES or (node.type in CELLS and not is_sole_cell(node)):
                found.append(self.describe(node))
        return sorted(found, key=lambda layer: layer.layer_index or 0)

    def _spelled_out(self, layer: RecordedLayer) -> RecurrentLayer:
        """Of a layer that mo_rnn wrote as plain ops or as a loop."""
        loops = [node for node in layer.members if node.type in LOOPS and node.bodies]
        chiefs = loops or [node for node in layer.members if node.name == layer.name] or layer.members
        index = self._indices[chiefs[0]] if chiefs else None
        if layer.kind == "loop" and loops:
            return self._loop(loops[0])._replace(name=layer.name, why=layer.reason)
        kind = "custom" if layer.kind == "loop" else layer.kind
        return RecurrentLayer(
            layer.name, layer.form, kind, layer.size, layer.direction, False, layer.reason, layer.form, index
        )

    def describe(self, node: Node) -> RecurrentLayer:
        """Of a Sequence or a Cell op."""
        size, why = node.attributes.get("hidden_size", ""), self._obstacle(node)
        hidden_size = int(size) if re.fullmatch("[0-9]{1,19}", size) else None
        direction = node.attributes.get("direction", "one step").lower()
        form, index = "loop" if why else "kernel", self._indices[node]
        return RecurrentLayer(node.name, node.type, _kind(node), hidden_size, direction, not why, why, form, index)

    def _obstacle(self, node: Node) -> str:
        known = _KERNEL_ACTIVATIONS[_kind(node)]
        if activations(node)[: len(known[0])] not in [[], *known]:  # any further ones are not read
            return "the kernel lacks its activations"
        if not re.fullmatch(r"0*\.?0*|inf", node.attributes.get("clip", "")):
            return "the kernel has no clip"
        if any(self.dependence(weight) is Dependence.DATA for weight in node.producers()[-3:]):
            return "its weights are not constant"
        if node.type in SEQUENCES and -1 not in input_dims(node, 0) and self.has_real_lengths(node):
            return "the kernel takes no sequence lengths"
        return ""

    def _loop(self, node: Node) -> RecurrentLayer:
        body, index = node.bodies[0], self._indices[node]
        direction = "reverse" if "reverse" in directions(body)[:1] else "forward"
        cells = [cell for cell in body.of_type(*CELLS) if is_sole_cell(cell)]
        if not cells:
            return RecurrentLayer(
                node.name, node.type, "custom", _state_width(body), direction, False, "", "loop", index
            )
        cell = self.describe(cells[0])
        plumbing = ("Parameter", "Result", "Const", "Convert", *RESHAPES)
        fused = node.type == "TensorIterator" and len(body.of_type(*plumbing)) == len(body.nodes) - 1
        why = cell.why or ("" if fused else "its cell runs one step at a time")
        form = "loop" if why else "kernel"
        return RecurrentLayer(node.name, node.type, cell.kind, cell.hidden_size, direction, not why, why, form, index)


def is_sole_cell(cell: Node) -> bool:
    owner = cell.scope.owner
    return owner is not None and owner.type in LOOPS and sum(cell.scope.type_counts[type] for type in CELLS) == 1


def directions(body: Scope) -> list[str]:
    """For each sequence that a loop cuts, and then for each that it joins, the way that it goes."""
    links = [link.attributes for link in (*body.body.inputs, *body.body.outputs) if "axis" in link.attributes]
    return ["reverse" if link.get("stride", "").startswith("-") else "forward" for link in links]


def activations(node: Node) -> list[str]:
    return re.findall(r"[^\s,]+", node.attributes.get("activations", "").lower())


def lengths_port(sequence: Node) -> int:
    return 3 if sequence.type == "LSTMSequence" else 2


def input_dims(node: Node, index: int) -> tuple[int, ...]:
    return node.layer.inputs[index].dims if index < len(node.layer.inputs) else ()


def _kind(node: Node) -> str:
    return node.type.removesuffix("Sequence").removesuffix("Cell")


def _state_width(body: Scope) -> int | None:
    ports = [port for node in body.nodes if node.layer.id in body.carried for port in node.layer.outputs]
    return max((port.dims[-1] for port in ports if len(port.dims) > 1 and port.dims[-1] > 0), default=None)
