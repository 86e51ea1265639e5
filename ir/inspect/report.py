"""What `inspect` tells of an IR, as data that JSON can hold."""

from __future__ import annotations

import contextlib
from collections import Counter
from typing import Any, TypeAlias

from mo_rnn.plugin import ModelError

from ..constants import extent_of
from ..document import Port
from ..model import Model
from ..wiring import Node, Source, element_type, show_type
from .checks import check
from .recurrence import Recurrences

Report: TypeAlias = dict[str, Any]

_MOST_SHOWN_VALUES = 8


def summarise(model: Model) -> Report:
    """The whole model. Of the weights it reads only the few numbers that are lengths or trip counts."""
    results = [source for node in model.top.of_type("Result") for source in node.sources if source]
    return {
        "name": model.document.name,
        "version": model.document.version,
        "metadata": dict(model.document.metadata),
        "inputs": [_input(node, port) for node in model.top.of_type("Parameter") for port in node.layer.outputs],
        "outputs": [_tensor(*source) for source in results],
        "states": [_state(node, port) for node in model.top.of_type("ReadValue") for port in node.layer.outputs],
        "recurrent_layers": [layer._asdict() for layer in Recurrences(model).layers()],
        "ops": dict(Counter(node.type for node in model.layers).most_common()),
        "weight_bytes": _weight_bytes(model),
        "problems": [problem._asdict() for problem in check(model)],
    }


def tensor_name(node: Node, port: Port) -> str:
    """Of a tensor's names, the one to show."""
    return node.name if node.name in port.names else min(port.names, default=node.name)


def _tensor(node: Node, port: Port) -> Report:
    """A free dimension is None, and a bounded one a string such as "1..8"."""
    return {
        "name": tensor_name(node, port),
        "names": list(port.names),
        "type": element_type(port),
        "shape": [None if dim < 0 else dim for dim in port.dims],
    }


def _input(node: Node, port: Port) -> Report:
    tensor = _tensor(node, port)
    declared = [dim.strip() for dim in node.attributes.get("shape", "").split(",")]
    if len(declared) == len(port.dims):
        tensor["shape"] = [text if ".." in text else dim for text, dim in zip(declared, tensor["shape"])]
    return tensor


def _state(node: Node, port: Port) -> Report:
    return _tensor(node, port) | {"name": node.attributes.get("variable_id", node.name)}


def _weight_bytes(model: Model) -> dict[str, int]:
    """Constants that share their data count once."""
    stored = {}
    for node in model.layers:
        if node.type == "Const":
            with contextlib.suppress(ModelError):  # the checks report it
                extent = extent_of(node)
                stored[extent.offset, extent.size] = extent.element_type
    totals: Counter[str] = Counter()
    for (_, size), type in stored.items():
        totals[type] += size
    return dict(totals.most_common())


def outline(node: Node) -> Report:
    """One layer, as far as the XML tells."""
    return {
        "name": node.name,
        "type": node.type,
        "version": node.layer.version,
        "inside": node.scope.owner and node.scope.owner.name,
        "attributes": dict(node.attributes),
        "markers": list(node.layer.markers),
        "inputs": [_operand(port, source) for port, source in zip(node.layer.inputs, node.sources)],
        "outputs": [{"tensor": show_type(port), "names": list(port.names)} for port in node.layer.outputs],
        "users": list(dict.fromkeys(user.name for user in node.users)),
        "bodies": [dict(body.type_counts.most_common()) for body in node.bodies],
    }


def _operand(port: Port, source: Source | None) -> Report:
    return {"tensor": show_type(source.port if source else port), "from": source and source.node.name}


def describe(model: Model, name: str) -> Report:
    """One layer, with the statistics of the constants that it reads."""
    node = model.layer(name)
    inner = [x for body in node.bodies for scope in body.with_bodies() for x in scope.nodes]
    related = dict.fromkeys([node, *map(stored_form, node.producers()), *inner])
    return outline(node) | {"weights": [weight_report(model, x) for x in related if x.type == "Const"]}


def stored_form(node: Node) -> Node:
    """For a weight that is converted, shifted and scaled on its way, the constant as it is stored."""
    stored = node
    for step in (("Multiply",), ("Subtract", "Add"), ("Convert",)):
        if stored.type in step:
            stored = stored.producer(0) or stored
    return stored if any(user.type == "Convert" for user in stored.users) else node


def weight_report(model: Model, constant: Node) -> Report:
    report = {"name": constant.name, "tensor": ", ".join(map(show_type, constant.layer.outputs))}
    try:
        return report | _statistics(model, constant) if model.extent(constant).numpy_type else report
    except ModelError as error:
        return report | {"unreadable": error.cause}


def _statistics(model: Model, constant: Node) -> Report:
    """Of the finite elements. Each block is taken about its own mean, so that the deviation loses no digits."""
    import numpy as np

    tensor, blocks = model.elements(constant), []
    with np.errstate(all="ignore"):
        for block in tensor.blocks():
            finite = block[np.isfinite(block)].astype(np.float64)
            if finite.size:
                zeros = finite.size - np.count_nonzero(finite)
                blocks.append((finite.size, zeros, finite.min(), finite.max(), finite.mean(), finite.var()))
        sizes, zero_counts, lows, highs, means, variances = np.reshape(blocks, (-1, 6)).T
        report: Report = {"zeros": int(zero_counts.sum()), "not_finite": tensor.size - int(sizes.sum())}
        if blocks:
            mean = np.average(means, weights=sizes)
            std = np.sqrt(np.average(variances + (means - mean) ** 2, weights=sizes))
            numbers = {"min": lows.min(), "max": highs.max(), "mean": mean, "std": std}
            report = {key: float(number) for key, number in numbers.items() if np.isfinite(number)} | report
    if tensor.size <= _MOST_SHOWN_VALUES and not report["not_finite"]:
        report["values"] = tensor.array().tolist()
    return report
