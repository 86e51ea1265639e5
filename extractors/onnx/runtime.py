"""Runs a model on ONNX Runtime, for `--verify`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mo_rnn.plugin import runtime


@runtime("onnx", "ONNX Runtime")
def start(source: Any, inputs: Sequence[str], outputs: Sequence[str]) -> Callable[[Mapping[str, np.ndarray]], Any]:
    import onnx
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 4
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if isinstance(source, Path):
        model = onnx.load(source, "protobuf", load_external_data=False)
        settings.add_session_config_entry("session.model_external_initializers_file_folder_path", str(source.parent))
    else:
        model = onnx.ModelProto.FromString(source.SerializeToString())
    session = None

    def run(arrays: Mapping[str, np.ndarray]) -> Any:
        nonlocal session
        if session is None:  # only the arrays tell the types of inputs that the user has cut at
            _cut(model.graph, arrays, outputs)
            session = onnxruntime.InferenceSession(model.SerializeToString(), settings, ["CPUExecutionProvider"])
        return session.run(outputs, arrays)

    return run


def _cut(graph: Any, inputs: Mapping[str, np.ndarray], outputs: Sequence[str]) -> None:
    """Leaves the nodes between the given tensors. The model's own inputs keep their declared shapes."""
    from onnx import helper

    needed, kept = set(outputs), []
    for node in reversed(graph.node):
        if any(name in needed and name not in inputs for name in node.output):
            node.output[:] = [f"{name}/cut" if name in inputs else name for name in node.output]
            kept.append(node)
            needed.update(_names_read(node))
    declared = {value.name: value for value in graph.input}
    cut_at = {
        name: helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), None)
        for name, array in inputs.items()
    }
    constants = [declared[x.name] for x in graph.initializer if x.name in declared and x.name not in inputs]
    for field, items in [
        (graph.node, kept[::-1]),
        (graph.input, [declared.get(name, value) for name, value in cut_at.items()] + constants),
        (graph.output, [helper.make_empty_tensor_value_info(name) for name in outputs]),
        (graph.value_info, []),
    ]:
        del field[:]
        field.extend(items)


def _names_read(node: Any) -> list[str]:
    bodies = [attribute.g for attribute in node.attribute]
    inner = [name for body in bodies for inner_node in body.node for name in _names_read(inner_node)]
    return [*node.input, *inner, *(value.name for body in bodies for value in body.output)]
