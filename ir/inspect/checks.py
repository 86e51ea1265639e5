"""Checks an IR: for damage, and for the forms that OpenVINO's CPU runtime is known to get wrong without a word."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import networkx as nx

from mo_rnn.plugin import ModelError

from ..model import Model
from ..wiring import Node, Scope
from .recurrence import (
    CELLS,
    LOOPS,
    RESHAPES,
    SEQUENCES,
    Recurrences,
    activations,
    directions,
    input_dims,
    is_sole_cell,
    lengths_port,
)

_IN_PLACE = ("Add", "Subtract", "Multiply", "Divide", "Maximum", "Minimum", "Tanh", "Sigmoid", "ReLU", "Relu")


class Problem(NamedTuple):
    """An "error" is damage that stops the IR from loading. With a "warning" it loads, but may compute wrongly.

    `layer_index` is the place of its layer in `Model.layers`, or None if it concerns the whole model.
    """

    severity: str
    layer: str
    code: str
    message: str
    layer_index: int | None = None


_Error: TypeAlias = tuple[Node | None, str, str]  # the layer at fault, a code and a message


def check(model: Model) -> list[Problem]:
    errors = [*_weight_errors(model), *_variable_errors(model)]
    if not model.top.of_type("Result"):
        errors.append((None, "no-outputs", "the model has no outputs"))
    for scope in model.top.with_bodies():
        errors += [*_wiring_errors(scope), *_link_errors(scope)]
    recurrences = Recurrences(model)
    warnings = [(node, *trap) for node in model.layers for trap in _traps(node, recurrences)]
    return [
        Problem(severity, node.name if node else "", code, message, model.indices[node] if node else None)
        for severity, found in (("error", errors), ("warning", warnings))
        for node, code, message in found
    ]


def _weight_errors(model: Model) -> Iterator[_Error]:
    constants = [node for node in model.layers if node.type == "Const"]
    if constants and model.bin_size is None:
        yield None, "missing-weights", f"{model.bin_path.name}, which holds the weights, is missing"
        return
    for constant in constants:
        try:
            model.extent(constant)
        except ModelError as error:
            yield constant, "bad-constant", error.cause


def _variable_errors(model: Model) -> Iterator[_Error]:
    read = {node.attributes.get("variable_id") for node in model.layers if node.type == "ReadValue"}
    for node in model.top.of_type("Assign"):
        if node.attributes.get("variable_id") not in read:
            yield node, "unread-variable", "no ReadValue reads the variable that it assigns"


def _wiring_errors(scope: Scope) -> Iterator[_Error]:
    for edge in scope.loose_edges:
        cause = "the edge from layer {} port {} to layer {} port {} lacks an end, or is not that input's only one"
        end = scope.by_id.get(edge.to_layer) or scope.by_id.get(edge.from_layer)
        yield end or scope.owner, "dangling-edge", cause.format(*edge)
    for node in scope.nodes:
        if scope.by_id[node.layer.id] is not node:
            yield node, "duplicate-id", f"another layer also has the id {node.layer.id}"
        elif None in node.sources:
            yield node, "loose-input", f"no edge leads to its input {node.sources.index(None)}"
    for cycle in cycles(scope):
        yield cycle[0], "cycle", f"it depends on itself, through a cycle of length {len(cycle)}"


def cycles(scope: Scope) -> list[list[Node]]:
    """The groups of layers that depend on each other, in the file's order."""
    ordered = set(scope.ordered)
    places = {node: place for place, node in enumerate(scope.nodes) if node not in ordered}
    graph = nx.DiGraph([(node, user) for node in places for user in node.users])
    groups = [sorted(group, key=places.__getitem__) for group in nx.strongly_connected_components(graph)]
    return [group for group in groups if len(group) > 1 or group[0] in group[0].users]


def _link_errors(scope: Scope) -> Iterator[_Error]:
    if (owner := scope.owner) is None:
        return
    body = scope.body
    ends = [(link.layer, "Parameter") for link in body.inputs] + [(link.layer, "Result") for link in body.outputs]
    ends += [end for edge in body.back_edges for end in zip(edge, ("Result", "Parameter"))]
    causes = [
        f"its port map or a back edge names layer {id}, which is no {type} of its body"
        for id, type in ends
        if id not in scope.by_id or scope.by_id[id].type != type
    ]
    causes += [
        f"its port map names the input {x.port}, which it lacks" for x in body.inputs if x.port >= len(owner.sources)
    ]
    yield from ((owner, "bad-port-map", cause) for cause in causes)


def _traps(node: Node, recurrences: Recurrences) -> Iterator[tuple[str, str]]:
    if node.type in SEQUENCES:
        yield from _length_traps(node, recurrences)
    if node.type in (*SEQUENCES, *CELLS):
        yield from _activation_traps(node)
    if node.type in LOOPS and node.bodies:
        yield from _loop_traps(node, node.bodies[0], recurrences)
        yield from _aliasing_traps(node.bodies[0])
    if node.type == "ReadValue" and not node.sources and any(-1 in port.dims for port in node.layer.outputs):
        yield "state-without-initial-value", "a state with a free dimension and no initial value gives empty outputs"


def _length_traps(sequence: Node, recurrences: Recurrences) -> Iterator[tuple[str, str]]:
    x_dims = input_dims(sequence, 0)
    if -1 not in x_dims[:2] or not recurrences.describe(sequence).native:
        return
    if recurrences.has_real_lengths(sequence):
        yield (
            "ignored-lengths",
            "its sequence lengths are ignored, because batch or time is free: padded rows are wrong",
        )
    if x_dims[0] == -1 and input_dims(sequence, lengths_port(sequence)) == (1,):
        yield "one-length", "its batch is free but it has just one length, so a batch of more than 1 gives garbage"


def _activation_traps(node: Node) -> Iterator[tuple[str, str]]:
    if unknown := [name for name in activations(node) if name not in ("sigmoid", "tanh", "relu")]:
        yield "unknown-activation", f"the runtime refuses to compile the activation {unknown[0]}"
    if node.attributes.get("activations_alpha") or node.attributes.get("activations_beta"):
        yield "ignored-activation-parameters", "the runtime ignores its activations_alpha and activations_beta"


def _loop_traps(loop: Node, body: Scope, recurrences: Recurrences) -> Iterator[tuple[str, str]]:
    sliced = any("axis" in link.attributes for link in body.body.inputs)
    if loop.type == "Loop" and sliced and recurrences.filled_with(loop.producer(0)) == {-1}:
        conditions = [body.by_id.get(link.layer) for link in body.body.outputs if "purpose" in link.attributes]
        if all(result and recurrences.filled_with(result.producer(0)) == {True} for result in conditions):
            yield "no-trip-count", "with a trip count of -1 it runs no step over its sliced inputs"
    if (
        loop.type == "TensorIterator"
        and len(set(directions(body))) > 1
        and any(map(is_sole_cell, body.of_type(*CELLS)))
    ):
        yield "opposite-strides", "it cuts and joins in opposite directions, which is lost when it becomes a kernel"


def _aliasing_traps(body: Scope) -> Iterator[tuple[str, str]]:
    """The runtime lets a body's inputs share their buffers with layers that overwrite them."""
    parameters = body.of_type("Parameter")
    if all(-1 not in port.dims for node in parameters for port in node.layer.outputs):
        views = [user for node in parameters if body.varies(node) for user in node.users if user.type in RESHAPES]
        for view in views:
            if any(user.type in _IN_PLACE for user in view.users):
                yield "reshaped-body-input", f'its static body reshapes an input in "{view.name}", and may overwrite it'
    for parameter, result in body.carried.items():
        source = body.by_id[result].producer(0) if result in body.by_id else None
        if source and source.type == "Parameter" and source.layer.id != parameter and body.varies(source):
            yield (
                "input-on-back-edge",
                f'its body passes "{source.name}" straight to another state, which may garble it',
            )
