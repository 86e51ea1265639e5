"""Which tensors are the model's inputs and outputs, and what they are called."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Any

from mo_rnn.plugin import BOOL, OptionError, SourceInput, SourceNode

from .attributes import element_type, shape_of
from .nodes import ASSIGNMENTS, TensorNames, identity

_SOURCES = ("Placeholder", "PlaceholderV2", "IteratorGetNext", "QueueDequeueV2", "QueueDequeueManyV2")
_NO_RESULT = (*ASSIGNMENTS, "Assert", "Exit", "Switch", "NoOp", "Placeholder", "SaveV2", "MergeSummary")
_PREDICATES = ("Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual", "All", "Any", "IsNan", "Logical")
_TYPE_ATTRIBUTES = (
    "dtype",
    "DstT",
    "out_type",
    "output_type",
    "Tout",
    "output_types",
    "component_types",
    "Tparams",
    "T",
)


def signature_tensors(entries: Any) -> dict[str, str]:
    """The tensor behind each of a signature's keys, in the keys' order, with output_2 before output_10."""
    tensors = {entry.key: TensorNames().tensor(entry.value.name) for entry in entries if entry.value.name}
    return {key: tensors[key] for key in sorted(tensors, key=lambda key: re.sub(r"\d+", lambda n: n[0].zfill(9), key))}


def with_signature_names(
    nodes: list[SourceNode], inputs: dict[str, str], outputs: dict[str, str]
) -> tuple[list[SourceNode], dict[str, str], list[str]]:
    """Names tensors by their keys. Returns the nodes, each input's new name by its old, and the outputs' names."""
    taken = {name for node in nodes for name in node.outputs}

    def unique(key: str, tensor: str, suffix: str) -> str:
        while key in taken and key != tensor:
            key += suffix
        taken.add(key)
        return key

    renamed = {tensor: unique(key, tensor, "_input") for key, tensor in inputs.items()}
    names = {unique(key, tensor, "_output"): tensor for key, tensor in outputs.items()}
    nodes = [*nodes, *(identity(name, tensor, name) for name, tensor in names.items() if name != tensor)]
    for place, node in enumerate(nodes):
        if not renamed.keys().isdisjoint((*node.inputs, *node.outputs)):
            reads, writes = ([renamed.get(x, x) for x in tensors] for tensors in (node.inputs, node.outputs))  # type: ignore[arg-type]
            nodes[place] = node._replace(inputs=reads, outputs=writes)
    return nodes, renamed, list(names)


def default_outputs(nodes: Sequence[SourceNode], given: Collection[str]) -> list[str]:
    """The results that depend on an input and that nothing reads, which leaves out savers and initialisers."""
    readers: dict[Any, list[SourceNode]] = {}
    for node in nodes:
        for name in (*node.inputs, *node.after):
            readers.setdefault(name, []).append(node)
    pending = [name for node in nodes for name in node.outputs if node.op_type in _SOURCES or name in given]
    live = set(pending)
    while pending:
        fresh = [name for node in readers.get(pending.pop(), ()) for name in node.outputs if name not in live]
        live.update(fresh)
        pending += fresh
    ends = [
        node
        for node in nodes
        if node.op_type not in _NO_RESULT and node.outputs[0] in live and readers.keys().isdisjoint(node.outputs)
    ]
    if any(node.op_type.startswith(("Apply", "ResourceApply", "SparseApply")) for node in nodes):
        raise OptionError(
            "it is a training graph, so it does not tell which tensors are results", hint=_hint(nodes, ends)
        )
    return [name for node in ends for name in node.outputs if name]


def _hint(nodes: Sequence[SourceNode], ends: Sequence[SourceNode]) -> str:
    likely = [*ends, *(node for node in nodes if node.op_type in ("Softmax", "ArgMax"))]
    training = re.compile(r"(^|/)(gradients|save|report_uninit)|Summary")
    names = list(dict.fromkeys(node.name for node in likely if not training.search(node.name + node.op_type)))
    return "Name them with --output" + (f"; perhaps among {', '.join(names[:8])}." if names else ".")


def declared_input(node: SourceNode, tensor: str) -> SourceInput | None:
    """What the file says of a tensor that is to be an input; None if the IR has no tensors of its type."""
    definition, port = node.attributes.get("_definition"), node.outputs.index(tensor)
    given = {entry.key: entry.value for entry in definition.attr} if definition else {}
    dtype = shape = None
    for value in [given[key] for key in _TYPE_ATTRIBUTES if key in given][:1]:
        dtype = element_type(value.list.type[port] if port < len(value.list.type) else value.type)
    if node.op_type.startswith(_PREDICATES):
        dtype = BOOL
    for key in ("_output_shapes", "output_shapes"):
        if key in given and port < len(given[key].list.shape):
            shape = shape_of(given[key].list.shape[port])
    if node.op_type.startswith("Placeholder") and node.attributes.get("shape") is not None:
        shape = node.attributes["shape"]
    return None if isinstance(dtype, str) or (dtype and dtype.kind == "c") else SourceInput(tensor, dtype, shape)
