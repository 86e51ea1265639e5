"""Builds graphs, converts them, and runs the IR on OpenVINO."""

from collections import Counter

import numpy as np
import openvino as ov

from mo_rnn import pipeline
from mo_rnn.options import Options
from mo_rnn.registration.registry import Registry
from mo_rnn.testing import build, evaluate, op_counts  # noqa: F401


def rewrite(graph, *phases, **options):
    """The graph after the given phases, or after all."""
    graph = pipeline.rewrite(graph, Options(**options), Registry(), *([phases] if phases else []))
    graph.verify()
    return graph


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
