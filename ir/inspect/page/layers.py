"""All that the page tells of each layer."""

from __future__ import annotations

from collections.abc import Mapping

from ...model import Model
from ...wiring import Node, Scope, show_type
from ..recorded import RecordedLayer, recorded_layers, recorded_shapes
from ..recurrence import CELLS, LOOPS, SEQUENCES
from ..report import Report, stored_form
from .port_names import port_names
from .states import back_edges, variable_edges
from .ties import ties
from .values import Values

_KERNEL_REASON = "OpenVINO's CPU runtime has a native kernel for it"
_USUAL_SHAPE = (
    'The IR holds the model twice. "then" is a faster copy for inputs of the usual shape, {}. "else" takes any other.'
)


def describe_layers(model: Model, scopes: Mapping[Scope, int], summary: Report) -> list[Report]:
    """In the order of `model.layers`."""
    indices, values = model.indices, Values(model)
    layers = {node: _layer(model, node, scopes) for node in model.layers}
    for node in model.layers:
        if node.type == "Const":
            layers[node]["constant"] = values.of(node)
    for write, read in [*variable_edges(model.layers), *(edge for scope in scopes for edge in back_edges(scope))]:
        layers[write].setdefault("readAt", []).append(indices[read])
        layers[read].setdefault("writtenAt", []).append(indices[write])
    for node, form in _forms(model, summary):
        layers[node].setdefault("forms", []).append(form)
    for node in model.top.of_type("If") if (shapes := recorded_shapes(model)) else ():
        if node.name == "usual_shape":
            layers[node]["note"] = _USUAL_SHAPE.format(" and ".join(str(list(shape)) for shape in shapes.values()))
    return list(layers.values())


def _layer(model: Model, node: Node, scopes: Mapping[Scope, int]) -> Report:
    indices, (input_names, output_names) = model.indices, port_names(node)
    inputs: list[Report] = []
    for name, port, source in zip(input_names, node.layer.inputs, node.sources):
        inputs.append({"role": name, "tensor": show_type(source.port if source else port), "from": None})
        if source:
            inputs[-1] |= {"from": indices[source.node], "output": source.node.layer.outputs.index(source.port)}
            if (stored := stored_form(source.node)).type == "Const":
                inputs[-1]["stored"] = indices[stored]
    outputs = zip(output_names, node.layer.outputs)
    return {
        "name": node.name,
        "type": node.type,
        "id": str(node.layer.id),
        "version": node.layer.version,
        "scope": scopes[node.scope],
        "look": _look(node),
        "attributes": [*node.attributes.items(), *(("rt_info", marker) for marker in node.layer.markers)],
        "variable": node.attributes.get("variable_id"),
        "inputs": inputs,
        "outputs": [{"role": name, "tensor": show_type(port), "names": port.names} for name, port in outputs],
        "bodies": [{"scope": scopes[body], "ties": _ties(model, body)} for body in node.bodies],
    }


def _look(node: Node) -> str:
    if node.type in (*SEQUENCES, *CELLS, *LOOPS):
        return "recurrent"
    is_carried = any(node.layer.id in edge for edge in node.scope.body.back_edges)
    if node.type in ("ReadValue", "Assign") or is_carried:
        return "state"
    return "boundary" if node.type in ("Parameter", "Result") else "plain"


def _ties(model: Model, body: Scope) -> list[Report]:
    return [tie._asdict() | {"inner": model.indices[tie.inner] if tie.inner else None} for tie in ties(body)]


def _forms(model: Model, summary: Report) -> list[tuple[Node, Report]]:
    """The recurrent layer that each layer is, or is a part of. What the converter recorded goes before the XML."""
    forms = [
        (node, _recorded_form(layer))
        for layer in recorded_layers(model)
        for node in layer.members
        if node.type not in SEQUENCES or node.attributes.get("direction") in (layer.direction, "bidirectional")
    ]
    described = {node for node, _ in forms}
    for x in summary["recurrent_layers"]:
        if x["layer_index"] is not None and (node := model.layers[x["layer_index"]]) not in described:
            reason = _KERNEL_REASON if x["native"] else x["why"] or "its body holds no LSTM, GRU or RNN cell op"
            forms.append((node, _form(x["name"], x["kind"], x["hidden_size"], x["direction"], x["form"], reason)))
    return forms


def _recorded_form(layer: RecordedLayer) -> Report:
    form = layer.form
    if layer.special_form not in ("", form):
        form += f" ({layer.special_form} in the body for one row)"
    return _form(layer.name, layer.kind, layer.size, layer.direction, form, layer.reason or _KERNEL_REASON)


def _form(name: str, kind: str, size: int | None, direction: str, form: str, reason: str) -> Report:
    return {"name": name, "kind": spell_kind(kind, size, direction), "form": form, "reason": reason}


def spell_kind(kind: str, size: int | None, direction: str) -> str:
    return ", ".join(filter(None, (f"{kind} of {size}" if size else kind, direction)))
