"""Builds graphs, converts them, and runs the IR on OpenVINO."""

from collections import Counter

import numpy as np
import openvino as ov

from mo_rnn import dims, pipeline
from mo_rnn.builder import Builder
from mo_rnn.evaluation import Evaluator
from mo_rnn.graph import Graph, Value
from mo_rnn.options import Options
from mo_rnn.registry import Registry
from mo_rnn.tensor_type import TensorType


def build(function, **inputs):
    """The graph of `function(b, **inputs)`. An input is a shape, or (dtype, shape); a string is a free dimension."""
    graph, free = Graph(), {}
    for name, spec in inputs.items():
        dtype, shape = spec if spec and isinstance(spec[-1], tuple | list) else (np.float32, spec)
        shape = tuple(free.setdefault(d, dims.unknown(d, of_input=True)) if isinstance(d, str) else d for d in shape)
        graph.add_input(TensorType(np.dtype(dtype), shape).with_unknown_content(), name)
    with Builder(graph) as b:
        results = function(b, *graph.inputs)
        for index, value in enumerate([results] if isinstance(results, Value) else results):
            graph.add_output(b.local(value), f"out{index}")
    graph.prune()
    return graph


def rewrite(graph, *phases, **options):
    """The graph after the given phases, or after all."""
    graph = pipeline.rewrite(graph, Options(**options), Registry(), *([phases] if phases else []))
    graph.verify()
    return graph


def evaluate(graph, *inputs):
    return Evaluator(graph)(*inputs)


def op_counts(graph):
    return Counter(type(node.op).__name__ for node in graph.all_nodes())


def compile_ir(xml, precision="f32"):
    return ov.Core().compile_model(xml, "CPU", {"INFERENCE_PRECISION_HINT": precision} if precision else {})


def compile_graph(graph, folder, **options):
    """Rewrites the graph in place, writes it into `folder` and compiles it."""
    Registry().emitter().function(rewrite(graph, **options), folder / "model.xml", Options(**options))
    return compile_ir(folder / "model.xml")


def compile_file(path, folder, **options):
    """Converts a model file into `folder` and compiles it. The options are fields of `Options`."""
    return compile_graph(pipeline.extract(path, Options(**options), Registry()), folder, **options)


def run(compiled, *inputs):
    """The outputs of one call, from a fresh state."""
    return list(compiled.create_infer_request().infer(list(inputs)).to_tuple())


def runtime_layers(compiled):
    return Counter(op.get_rt_info()["layerType"].astype(str) for op in compiled.get_runtime_model().get_ops())


def native_kernels(compiled):
    """How many RNN kernels the compiled model runs; 0 if it holds any interpreted loop."""
    layers = runtime_layers(compiled)
    return 0 if layers["TensorIterator"] else layers["RNNSeq"] + layers["RNNCell"]


def assert_close(got, expected, tolerance=1e-4):
    assert len(got) == len(expected)
    for actual, wanted in zip(got, expected):
        assert actual.shape == np.shape(wanted)
        np.testing.assert_allclose(actual, wanted, atol=tolerance, rtol=tolerance)


def floats(*shape, seed=None, scale=1.0):
    """Seeded noise; by default the seed follows from the shape."""
    return (np.random.default_rng([*shape, seed or 0]).standard_normal(shape) * scale).astype(np.float32)
