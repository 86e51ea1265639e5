"""Builds small ONNX models, and compares their IR on OpenVINO with ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import openvino as ov
from onnx import helper, numpy_helper

from tests.helpers import assert_close, compile_file, compile_ir, run


def parse(text, opset=18, **weights):
    """A model from ONNX's text syntax. The keywords become initializers."""
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1, "com.microsoft" : 1]> model {text}'
    )
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(x), name) for name, x in weights.items())
    return model


def single(op_type, inputs, opset=18, outputs=1, free=False, **attributes):
    """A model of one node, and what to feed it. An array is fed, None is left out, and all else is a constant."""
    names = [f"in{index}" if x is not None else "" for index, x in enumerate(inputs)]
    fed = {name: x for name, x in zip(names, inputs) if isinstance(x, np.ndarray)}
    constants = {name: _constant(x) for name, x in zip(names, inputs) if name and name not in fed}
    model = parse("() => () {}", opset, **constants)
    domain, _, op_type = op_type.rpartition("::")
    results = [f"out{index}" for index in range(outputs)]
    model.graph.node.append(helper.make_node(op_type, names, results, domain=domain, **attributes))
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, results))
    for name, x in fed.items():
        shape = [None if free and name == "in0" else size for size in x.shape]
        model.graph.input.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), shape))
    return model, list(fed.values())


class Fixed:
    """Marks an array as a constant."""

    def __init__(self, array):
        self.array = array


def _constant(x):
    array = x.array if isinstance(x, Fixed) else np.asarray(x)
    return array.astype(np.float32) if array.dtype == np.float64 else array


def convert(model, folder, **options):
    onnx.save(model, folder / "model.onnx")
    return compile_file(folder / "model.onnx", folder, **options)


def answers(model, *inputs):
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.log_severity_level, settings.intra_op_num_threads = 3, 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), settings)
    return session.run(None, {port.name: np.asarray(x) for port, x in zip(session.get_inputs(), inputs, strict=True)})


def check(model, folder, *calls, tolerance=1e-4, **options):
    """Converts once, and compares for each list of inputs. Returns the compiled IR."""
    compiled = convert(model, folder, **options)
    for inputs in calls:
        assert_close(run(compiled, *map(np.asarray, inputs)), answers(model, *inputs), tolerance)
    return compiled


def check_at_fixed_shapes(model, folder, inputs):
    """Compares after the runtime's `reshape()` has fixed the IR's free sizes."""
    convert(model, folder)
    fixed = ov.Core().read_model(folder / "model.xml")
    fixed.reshape({index: list(x.shape) for index, x in enumerate(inputs)})
    assert_close(run(compile_ir(fixed), *inputs), answers(model, *inputs))
