"""Small ONNX files for the tests of plugins and of verification."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import mo_rnn
from tests.helpers import compile_ir, floats

ROOT = Path(__file__).parents[2]
W, R, BIAS = floats(6, 4), floats(6, 3), floats(6)


def node(op, inputs, output, **attributes):
    """The op is "OP" or "DOMAIN.OP", and the node is named after its output."""
    domain, _, op_type = op.rpartition("::")
    return helper.make_node(
        op_type, inputs.split(), output.split(), f"{output.split()[0]}_node", domain=domain, **attributes
    )


def save_model(folder, nodes, inputs=None, outputs=("y",), **constants):
    """An input is a shape, or (element type, shape)."""
    specs = {
        name: x if isinstance(x, tuple) else (onnx.TensorProto.FLOAT, x)
        for name, x in (inputs or {"x": ["n", 4]}).items()
    }
    graph = helper.make_graph(
        nodes,
        "net",
        [helper.make_tensor_value_info(name, *spec) for name, spec in specs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.example", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), folder / "source.onnx")
    return folder / "source.onnx"


def minimal_gated_unit(x):
    h, steps = np.zeros((len(x), 3)), []
    for step in x.transpose(1, 0, 2):
        f = 1 / (1 + np.exp(-(step @ W[:3].T + h @ R[:3].T + BIAS[:3])))
        h = (1 - f) * h + f * np.tanh(step @ W[3:].T + (f * h) @ R[3:].T + BIAS[3:])
        steps.append(h)
    return np.stack(steps, 1)


def compiled(source, **keywords):
    return compile_ir(mo_rnn.convert_model(source, **keywords).save(source.parent / "model.xml"))
