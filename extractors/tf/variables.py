"""Variables as plain values: each starts from what the checkpoint restores, and each assignment makes a new one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from mo_rnn.plugin import SourceNode

from .checkpoint import Checkpoint
from .nodes import ASSIGNMENTS, UNTRACKED_ASSIGNMENT, executed, origin

VARIABLES = ("VariableV2", "VarHandleOp")


class _Version(NamedTuple):
    order: int
    tensor: Any


def thread_variables(nodes: list[SourceNode], variables: Iterable[str]) -> tuple[list[SourceNode], dict[str, str]]:
    """Makes each node read the newest value that it waits for. Also returns each assigned variable's last value."""
    if not any(map(_writes, nodes)):
        return nodes, {}
    owners = {variable: variable for variable in variables}  # the variable that each handle stands for
    references = {node.outputs[0] for node in nodes if node.op_type == "VariableV2"}  # an Identity reads these
    in_frames: set[Any] = set()
    awaited: dict[Any, Mapping[str, _Version]] = {}
    last: dict[str, _Version] = {}
    threaded = []
    for order, node in enumerate(nodes):
        versions = _newest([awaited[name] for name in (*node.inputs, *node.after) if name in awaited])
        inputs: list[Any] = list(node.inputs)
        handles = {port: owners[name] for port, name in enumerate(inputs) if name in owners}
        for port, variable in handles.items():
            inputs[port] = versions[variable].tensor if variable in versions else inputs[port]
        if 0 in handles and node.op_type in ("Enter", "Switch", "_SwitchN", "Identity"):
            if node.op_type != "Identity" or handles[0] not in references:
                owners.update(dict.fromkeys(filter(None, node.outputs), handles[0]))
            if node.op_type != "Identity" or node.inputs[0] in in_frames:
                in_frames.update(node.outputs)
        writes = _writes(node)
        if any(port not in handles or node.inputs[port] in in_frames for port, _ in writes):
            node, inputs, writes = node._replace(op_type=UNTRACKED_ASSIGNMENT, attributes={}), [], []
            node = node._replace(after=[*node.after, *node.inputs])  # type: ignore[list-item]
        for port, output in writes:
            variable = owners[node.outputs[output]] = handles[port]  # type: ignore[index]
            inputs[port] = last[variable].tensor if variable in last else variable
            last[variable] = _Version(order, node.outputs[output])
            versions = {**versions, variable: last[variable]}
        if versions:
            awaited.update(dict.fromkeys(node.outputs, versions))
        threaded.append(
            node._replace(inputs=inputs, after=[*node.after, *(node.inputs[port] for port in handles if inputs)])
        )  # type: ignore[list-item]
    return threaded, {variable: version.tensor for variable, version in last.items()}


def _writes(node: SourceNode) -> Sequence[tuple[int, int]]:
    """Pairs of an input that is an assigned variable, and the output that is its new value."""
    return [(0, 0)] if node.op_type in ASSIGNMENTS else node.attributes.get("_writes", ())


def _newest(awaited: Sequence[Mapping[str, _Version]]) -> Mapping[str, _Version]:
    if all(versions is awaited[0] for versions in awaited):
        return awaited[0] if awaited else {}
    return dict(sorted((item for versions in awaited for item in versions.items()), key=lambda item: item[1].order))


def with_saved_values(nodes: list[SourceNode], restore_op: str, checkpoint: Checkpoint | None) -> list[SourceNode]:
    """Gives each variable, as its input, what the graph's own restore op assigns it; else the tensor of its name.

    A variable with neither gets its initialiser, and the note "_unsaved".
    """
    if not any(node.op_type in VARIABLES for node in nodes):
        return nodes
    producers = {name: node for node in nodes for name in node.outputs if name}
    saved = checkpoint if checkpoint and checkpoint.exists else None
    restoring = executed(nodes, [f"{restore_op}:0"]) if saved else []
    restored = _assigned_values(producers, restoring)
    initial = _assigned_values(producers, [node for node in nodes if node.name.rpartition("/")[2] == "Assign"])
    result = [
        part for node in restoring if node.op_type == "RestoreV2" for part in _saved_tensors(producers, node, saved)
    ]
    replaced = {node.name for node in result}
    for node in nodes:
        if node.op_type in VARIABLES:
            value, notes = restored.get(node.outputs[0]), {}
            key = node.attributes.get("shared_name") or node.name
            if value is None and saved and key in saved:
                value = f"{node.name}:saved"
                result.append(SourceNode(node.name, "_SavedTensor", [], [value], {"checkpoint": saved, "key": key}))
            elif value is None:
                value, notes = initial.get(node.outputs[0]), {"_unsaved": True}
            node = node._replace(inputs=[value] if value else [], attributes={**node.attributes, **notes})
        if node.name not in replaced:
            result.append(node)
    return result


def _assigned_values(producers: Mapping[str, SourceNode], nodes: Iterable[SourceNode]) -> dict[Any, str]:
    assignments = (node.inputs for node in nodes if node.op_type in ("Assign", "AssignVariableOp"))
    return {origin(producers, variable): origin(producers, value) for variable, value in assignments}


def _saved_tensors(producers: Mapping[str, SourceNode], restore: SourceNode, saved: Any) -> list[SourceNode]:
    """A node for each of the tensors that a RestoreV2 reads, so that only those in use are read."""
    keys, parts = (producers[origin(producers, x)].attributes["value"].proto.string_val for x in restore.inputs[1:])
    parts = [*parts, *parts[-1:] * len(keys)] or [b""] * len(keys)  # a constant leaves off repeats of its last element
    return [
        SourceNode(
            restore.name,
            "_SavedTensor",
            [],
            [output],
            {"checkpoint": saved, "key": key.decode(), "part": part.decode()},
        )
        for output, key, part in zip(restore.outputs, keys, parts)
    ]


def with_state(
    nodes: list[SourceNode], assigned: Mapping[str, str], checkpoint: Checkpoint | None
) -> tuple[list[SourceNode], list[tuple[str, str]]]:
    """Makes the assigned variables state that lasts from call to call. Returns the nodes and the graph's effects."""
    result, effects = [], []
    for node in nodes:
        if node.op_type in VARIABLES:
            variable, attributes = f"{node.name}:0", {"shape": node.attributes.get("shape")}
            if "_unsaved" in node.attributes and not (variable in assigned and node.inputs):
                node = SourceNode(node.name, "_UnsavedVariable", [], node.outputs, {"checkpoint": checkpoint})
            elif variable in assigned:
                node = node._replace(op_type="_State", attributes=attributes)
                result.append(SourceNode(node.name, "_Store", [variable, assigned[variable]], [f"{node.name}:stored"]))
                effects.append((variable, f"{node.name}:stored"))
            else:
                node = node._replace(attributes=attributes)
        result.append(node)
    return result, effects
