"""The IR, on OpenVINO's CPU runtime."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ..errors import ConversionError, OptionError

Arrays: TypeAlias = dict[str, np.ndarray]

_NO_TELEMETRY = ("OPENVINO_TELEMETRY_OPTOUT", "ORT_DISABLE_TELEMETRY")


@contextlib.contextmanager
def without_telemetry() -> Iterator[None]:
    """OpenVINO and ONNX Runtime report usage when they are imported, unless the environment says not to."""
    added = [name for name in _NO_TELEMETRY if name not in os.environ]
    os.environ.update(dict.fromkeys(added, "1"))
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


def require_openvino() -> Any:
    try:
        with without_telemetry():
            import openvino
    except ImportError:
        raise OptionError(
            "this needs OpenVINO", hint='Install the extra: pip install ".[verify]" in a clone.'
        ) from None
    return openvino


def last_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[-1][-200:]


class Compiled:
    def __init__(self, xml: Path, precision: str = "f32") -> None:
        self._core, self._precision = require_openvino().Core(), precision
        self._by_outputs: dict[tuple[str, ...], Any] = {}
        with _runtime_errors("read"):
            self._model = self._core.read_model(xml)
        self.inputs = {name: port for port in self._model.inputs for name in sorted(port.names)}
        self.outputs = {name for port in self._model.outputs for name in port.names}
        self.tensors = {name for op in self._model.get_ops() for port in op.outputs() for name in port.names}
        self._exposed = [name.removesuffix("/in") for name in self.inputs if self.is_exposed_state(name)]
        self.states = [variable.info.variable_id for variable in self._model.get_variables()] + self._exposed

    def is_exposed_state(self, name: str) -> bool:
        return name.endswith("/in") and f"{name.removesuffix('/in')}/out" in self.outputs

    def default_precision(self) -> str:
        return self._core.get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()

    def run(self, calls: Sequence[Arrays], names: Sequence[str]) -> list[Arrays]:
        """The named tensors of consecutive calls, from a fresh state."""
        request = self._compile(tuple(name for name in names if name not in self.outputs)).create_infer_request()
        results, states = [], self._initial_states(calls[0])
        for arrays in calls:
            outputs = self._infer(request, states | arrays)
            states = {f"{name}/in": outputs[f"{name}/out"] for name in self._exposed}
            results.append({name: outputs[name] for name in names})
        return results

    def states_after(self, call: Arrays) -> Arrays:
        request = self._compile(()).create_infer_request()
        self._infer(request, call)
        return {state.name: state.state.data.copy() for state in request.query_state()}

    def _infer(self, request: Any, arrays: Arrays) -> Any:
        with _runtime_errors("run"):
            return request.infer({name: array for name, array in arrays.items() if name in self.inputs})

    def _initial_states(self, call: Arrays) -> Arrays:
        """Zeros, or the output NAME/initial. A free dimension is the batch: the first of the call's sizes that fits."""
        ports = {name: self.inputs[f"{name}/in"] for name in self._exposed if f"{name}/in" not in call}
        for batch in dict.fromkeys(size for array in call.values() for size in array.shape) if ports else ():
            zeros = {f"{name}/in": _zeros(port, batch) for name, port in ports.items()}
            with contextlib.suppress(ConversionError):
                outputs = self._infer(self._compile(()).create_infer_request(), zeros | call)
                if all(outputs[f"{name}/out"].shape == zeros[f"{name}/in"].shape for name in ports):
                    given = [name for name in ports if f"{name}/initial" in self.outputs]
                    return zeros | {f"{name}/in": outputs[f"{name}/initial"] for name in given}
        return {}

    def _compile(self, inner: tuple[str, ...]) -> Any:
        if inner not in self._by_outputs:
            with _runtime_errors("compile"):
                model = self._model.clone()
                model.add_outputs(list(inner))
                config = {"INFERENCE_PRECISION_HINT": self._precision}
                self._by_outputs[inner] = self._core.compile_model(model, "CPU", config)
        return self._by_outputs[inner]


def _zeros(port: Any, free_size: int) -> np.ndarray:
    shape = [size.get_length() if size.is_static else free_size for size in port.partial_shape]
    return np.zeros(shape, port.element_type.to_dtype())


@contextlib.contextmanager
def _runtime_errors(verb: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise ConversionError(f"verification failed: OpenVINO cannot {verb} the IR: {last_line(error)}") from error
