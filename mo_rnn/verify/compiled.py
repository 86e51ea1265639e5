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
        raise OptionError("this needs OpenVINO", hint='Install it with pip install "mo_rnn[verify]".') from None
    return openvino


def last_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[-1][:300]


class Compiled:
    def __init__(self, xml: Path, precision: str = "f32") -> None:
        self._core, self._precision = require_openvino().Core(), precision
        self._by_outputs: dict[tuple[str, ...], Any] = {}
        with _runtime_errors("read"):
            self._model = self._core.read_model(xml)
        self.inputs = {name: port for port in self._model.inputs for name in sorted(port.names)}
        self.outputs = {name for port in self._model.outputs for name in port.names}
        self.tensors = {name for op in self._model.get_ops() for port in op.outputs() for name in port.names}
        self.has_state = bool(self._model.get_variables())

    def default_precision(self) -> str:
        return self._core.get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()

    def run(self, calls: Sequence[Arrays], names: Sequence[str]) -> list[Arrays]:
        """The named tensors of consecutive calls, from a fresh state. Arrays that are no input are ignored."""
        request = self._compile(tuple(name for name in names if name not in self.outputs)).create_infer_request()
        results = []
        for arrays in calls:
            with _runtime_errors("run"):
                outputs = request.infer({name: array for name, array in arrays.items() if name in self.inputs})
            results.append({name: outputs[name] for name in names})
        return results

    def _compile(self, inner: tuple[str, ...]) -> Any:
        if inner not in self._by_outputs:
            with _runtime_errors("compile"):
                model = self._model.clone()
                model.add_outputs(list(inner))
                config = {"INFERENCE_PRECISION_HINT": self._precision}
                self._by_outputs[inner] = self._core.compile_model(model, "CPU", config)
        return self._by_outputs[inner]


@contextlib.contextmanager
def _runtime_errors(verb: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise ConversionError(f"verification failed: OpenVINO cannot {verb} the IR: {last_line(error)}") from error
