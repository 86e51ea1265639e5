"""What ONNX Runtime computes: on a whole input, row by row, or call by call."""

import copy
import threading

import numpy as np
import onnxruntime
from onnx import numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as native

from .case import Run

PATIENCE = 2  # seconds for one model
SHAKE, MOST_GAIN = 1e-6, 100  # a relative change of the floats, and how much the results may magnify it
SHAKES = 3  # one may leave a large sum rounded as it was
RUNTIME_ERRORS = (
    native.Fail,
    native.InvalidArgument,
    native.InvalidGraph,
    native.NotImplemented,
    native.RuntimeException,
)


def session(proto):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(proto.SerializeToString(), options)


def runner(net):
    """A function from inputs to outputs, both by name."""
    run, names = session(net.proto).run, list(net.outputs)
    return lambda feed: dict(zip(names, run(names, feed)))


def single_calls(proto, feeds):
    """A run for each feed. There are none if the model fails, or magnifies rounding errors as chaos does."""
    answers = _answers(proto, feeds)
    if not answers or not all(_is_steady(proto, feeds, answers, seed) for seed in range(SHAKES)):
        return []
    return [Run(f"run {number}", [feed], [answer]) for number, (feed, answer) in enumerate(zip(feeds, answers))]


def _is_steady(proto, feeds, answers, seed):
    shaken = copy.deepcopy(proto)
    for tensor in shaken.graph.initializer:
        if tensor.dims and tensor.data_type == tensor.FLOAT:
            tensor.CopyFrom(numpy_helper.from_array(_shaken(numpy_helper.to_array(tensor), seed), tensor.name))
    others = _answers(shaken, [{name: _shaken(x, seed) for name, x in feed.items()} for feed in feeds])
    return others and all(_is_near(x, other[name]) for one, other in zip(answers, others) for name, x in one.items())


def _shaken(x, seed):
    if x.dtype.kind != "f":
        return x
    return np.asarray(x * np.random.default_rng(seed).uniform(1 - SHAKE, 1 + SHAKE, x.shape), x.dtype)


def _is_near(x, other):
    error = np.abs(np.subtract(x, other, dtype=float)).max(initial=0) if x.shape == other.shape else np.inf
    return error <= MOST_GAIN * SHAKE * np.abs(x).max(initial=1)


def _answers(proto, feeds):
    """None if the model is refused, fails on a feed, or gives anything but finite tensors."""
    names = [port.name for port in proto.graph.output]
    settings = onnxruntime.RunOptions()
    alarm = threading.Timer(PATIENCE, setattr, (settings, "terminate", True))  # shrinking can make a loop endless
    alarm.start()
    try:
        run = session(proto).run
        answers = [dict(zip(names, run(names, feed, settings))) for feed in feeds]
    except RUNTIME_ERRORS:
        return None
    finally:
        alarm.cancel()
    results = [x for answer in answers for x in answer.values()]
    return answers if all(isinstance(x, np.ndarray) and np.isfinite(x).all() for x in results) else None


def cut(net, feed, axis, start, stop):
    """A part of "n" or "t" from each input that has that axis."""
    part = dict(feed)
    for name, port in net.inputs.items():
        if axis in port.axes:
            part[name] = feed[name].take(range(start, stop), port.axes.index(axis))
    return part


def join(results, joins):
    """Several calls' results as one. An output with no axis to join along has its last value."""
    return {
        name: results[-1][name] if axis is None else np.concatenate([result[name] for result in results], axis)
        for name, axis in joins.items()
    }


def row_by_row(net, feed, batch):
    run = runner(net)
    results = [run(cut(net, feed, "n", row, row + 1)) for row in range(batch)]
    return join(results, {name: layout.index("n") for name, layout in net.outputs.items()})


def call_by_call(net, calls, joins):
    """With the model's own states fed back."""
    run, states, results = runner(net), {}, []
    for call in calls:
        results.append(run(call | states))
        states = {state: results[-1][following] for state, following in net.pairs.items()}
    return join(results, joins)
