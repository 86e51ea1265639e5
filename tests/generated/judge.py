"""Converts a case, runs its IR on OpenVINO, and compares the results with the oracle's."""

import functools
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import openvino as ov

import mo_rnn

from .oracle import join

RIGHT, REFUSED, WRONG, FAILS = STATUSES = ("right", "refused", "wrong", "fails")
TOLERANCE = 2e-4


class Verdict(NamedTuple):
    status: str
    why: str = ""


_core = functools.cache(ov.Core)


def judge(case):
    with tempfile.TemporaryDirectory() as folder:
        try:
            model = mo_rnn.convert_model(case.proto, **case.options)
            xml = model.save(Path(folder, "model.xml"))
        except mo_rnn.ConversionError as error:
            return Verdict(REFUSED, _one_line(error)[:300])
        if fault := _input_fault(case, model.inputs):
            return Verdict(WRONG, fault)
        if case.options.get("target") == "static" and (found := not_static(xml)):
            return Verdict(WRONG, f"the IR is not static: it has {', '.join(found)}")
        if case.kinds is not None and case.kinds != (kinds := {layer.kind for layer in model.layers}):
            return Verdict(WRONG, f"its layers are {sorted(kinds)}, not {sorted(case.kinds)}")
        for threads in case.threads:
            settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
            try:
                fault = fault or _result_fault(case, _compiled(case, xml, settings), model.inputs)
            except RuntimeError as error:
                return Verdict(FAILS, _one_line(error)[-300:])
    if not fault:
        return Verdict(RIGHT)
    left = [port.name for port in model.inputs if port.name in case.states]
    return Verdict(WRONG, fault + (f"; the states {left} are still inputs" if left else ""))


def _compiled(case, xml, settings):
    if not case.reshapes:
        return _core().compile_model(xml, "CPU", settings)
    model, first = _core().read_model(xml), case.runs[0].calls[0]
    model.reshape({port: ov.PartialShape(first[port.any_name].shape) for port in model.inputs})
    return _core().compile_model(model, "CPU", settings)


def not_static(xml):
    """The types of the layers that have a body or a free size, as OpenVINO reads them."""
    layers = _core().read_model(xml).get_ops()
    free = {x.get_type_name() for x in layers if any(port.partial_shape.is_dynamic for port in x.outputs())}
    return sorted(free | {x.get_type_name() for x in layers} & {"If", "Loop", "TensorIterator"})


def _one_line(error):
    return " ".join(str(error).split())


def _input_fault(case, ports):
    names, given = {port.name for port in ports}, set(case.runs[0].calls[0])
    if lost := given - names - set(case.states):
        return f"the data inputs {sorted(lost)} have vanished"
    if added := names - given:
        return f"the IR has the new inputs {sorted(added)}"
    for call in (call for run in case.runs for call in run.calls):
        for port in ports:
            shape = call[port.name].shape
            if len(port.shape) != len(shape) or any(size not in (None, fed) for size, fed in zip(port.shape, shape)):
                return f"the input {port} does not take {list(shape)}"
    return ""


def _result_fault(case, compiled, inputs):
    if lost := set(case.joins).difference(*(port.get_names() for port in compiled.outputs)):
        return f"the outputs {sorted(lost)} have vanished"
    request = compiled.create_infer_request()  # one for all runs, so that resets and changes of size are tried too
    for run in case.runs:
        request.reset_state()
        results = []
        for call in run.calls:
            # A synchronous call on one thread swallows the runtime's errors.
            request.start_async({port.name: call[port.name] for port in inputs})
            request.wait()
            results.append({name: request.get_tensor(name).data.copy() for name in case.joins})
        try:
            got = join(results, case.joins)
        except ValueError:
            return f"{run.about}: the calls' results have shapes that cannot be joined"
        faults = [_difference(got, answer, case.loose_shapes) for answer in run.answers]
        if all(faults):
            return f"{run.about}: {faults[0]}"
    return ""


def _difference(results, answer, loose_shapes):
    for name, got in results.items():
        expected = answer[name]
        if not got.size and not expected.size:  # ONNX leaves the shape of a stack of no steps open
            continue
        if loose_shapes:
            got, expected = got.squeeze(), expected.squeeze()
        if got.shape != expected.shape:
            return f"{name} has the shape {list(got.shape)}, not {list(expected.shape)}"
        error = np.abs(np.subtract(got, expected, dtype=float)).max() / max(1, np.abs(expected).max())
        if not error <= TOLERANCE:
            return f"{name} is off by {error:.3g}"
    return ""
