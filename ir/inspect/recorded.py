"""What mo_rnn recorded of a conversion in the IR's `rt_info`. Another tool's IR has none of it."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import NamedTuple

from ..document import LAYERS_SECTION, SHAPES_SECTION
from ..model import Model
from ..wiring import Node

_COUNT = "[0-9]{1,19}"


class RecordedLayer(NamedTuple):
    """One direction of a recurrent layer, as the conversion's summary gave it. `members` are the layers made of it."""

    name: str
    kind: str
    size: int | None
    direction: str
    form: str
    special_form: str  # its form in the body for one row, if there is one
    reason: str  # why it is not native
    members: list[Node]


def is_from_mo_rnn(model: Model) -> bool:
    return "mo_rnn_version" in model.document.metadata


def recorded_layers(model: Model) -> list[RecordedLayer]:
    records: dict[str, dict[str, str]] = defaultdict(lambda: defaultdict(str))
    for key, text in model.document.metadata.items():
        if match := re.fullmatch(f"{LAYERS_SECTION}/([^/]+)/([^/]+)", key):
            records[match[1]][match[2]] = text
    members = _layers_by_source_node(model) if records else {}
    layers = [
        RecordedLayer(
            x["name"],
            x["kind"],
            int(x["size"]) if re.fullmatch(_COUNT, x["size"]) else None,
            x["direction"],
            x["form"],
            x["special_form"],
            x["reason"],
            members.get(x["name"], []),
        )
        for x in records.values()
    ]
    return [_with_own_loops(layer, layers) for layer in layers]


def _with_own_loops(layer: RecordedLayer, layers: list[RecordedLayer]) -> RecordedLayer:
    """The two directions of a layer share a name. Where both are loops, each body has them in the records' order."""
    directions = [x.direction for x in layers if (x.name, x.form) == (layer.name, "loop")]
    loops = [node for node in layer.members if node.type == "Loop"]
    if layer.form != "loop" or len(set(directions)) != 2 or len(directions) != 2 or len(loops) % 2:
        return layer
    others = loops[1 - directions.index(layer.direction) :: 2]
    foreign = {*others, *(node for loop in others for body in loop.bodies for node in body.nodes)}
    return layer._replace(members=[node for node in layer.members if node not in foreign])


def _layers_by_source_node(model: Model) -> dict[str, list[Node]]:
    """A layer that mo_rnn made of the source node NAME is called NAME, NAME/Type or NAME/Type_3."""
    layers: dict[str, list[Node]] = defaultdict(list)
    for node in model.layers:
        layers[node.name].append(node)
        source, _, last = node.name.rpartition("/")
        if re.sub("_[0-9]+$", "", last) == node.type:
            layers[source].append(node)
    return layers


def recorded_shapes(model: Model) -> dict[int, tuple[int, ...]]:
    """The shapes that the IR has a faster body for, by the position of their input."""
    shapes = {}
    for key, text in model.document.metadata.items():
        match = re.fullmatch(f"{SHAPES_SECTION}/input({_COUNT})", key)
        if match and re.fullmatch(f"{_COUNT}(,{_COUNT})*", text):
            shapes[int(match[1])] = tuple(map(int, text.split(",")))
    return shapes
