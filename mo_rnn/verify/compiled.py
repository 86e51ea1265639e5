"""The IR, on OpenVINO's CPU runtime."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..errors import ConversionError
from ..runtimes import last_line, require_openvino

Arrays: TypeAlias = dict[str, np.ndarray]


class Setting(NamedTuple):
    precision: str | None = "f32"  # None is the runtime's own
    threads: int = 0  # the runtime's default


class Compiled:
    def __init__(self, xml: Path) -> None:
        self._core = require_openvino().Core()
        self._latest: tuple[Any, Any] = (None, None)  # one compiled model at a time, since each holds the weights
        with _runtime_errors("read"):
            self._model = self._core.read_model(xml)
        self.inputs = {name: port for port in self._model.inputs for name in sorted(port.names)}
        self.outputs = {name for port in self._model.outputs for name in port.names}
        self.tensors = {name for op in self._model.get_ops() for port in op.outputs() for name in port.names}
        self._exposed = [name.removesuffix("/in") for name in self.inputs if self.is_exposed_state(name)]
        self._variables = {variable.info.variable_id: variable.info for variable in self._model.get_variables()}
        self.states = [*self._variables, *self._exposed]

    def is_exposed_state(self, name: str) -> bool:
        return name.endswith("/in") and f"{name.removesuffix('/in')}/out" in self.outputs

    def dtype(self, name: str) -> np.dtype[Any]:
        return np.dtype(self.inputs[name].element_type.to_dtype())

    def bounds(self, name: str) -> list[tuple[int, float]]:
        """The least and the greatest size of each axis of an input."""
        shape = self.inputs[name].partial_shape
        return [(size.min_length, math.inf if size.max_length < 0 else size.max_length) for size in shape]

    def variable_shape(self, names: Sequence[str]) -> list[int | None] | None:
        """The declared shape of the variable that has one of these names, if there is one."""
        return next((_sizes(self._variables[name].data_shape) for name in names if name in self._variables), None)

    def default_precision(self) -> str:
        return self._core.get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()

    def run(
        self, calls: Sequence[Arrays], names: Sequence[str], fed_back: Mapping[str, str], setting: Setting
    ) -> list[Arrays]:
        """The named tensors of consecutive calls, from a fresh state."""
        request = self._request(tuple(name for name in names if name not in self.outputs), setting)
        fed_back = {f"{name}/in": f"{name}/out" for name in self._exposed} | dict(fed_back)
        results, states = [], self._initial_states(request, calls[0])
        if self._variables:
            request.reset_state()
        for arrays in calls:
            outputs = self._infer(request, arrays | states)
            states = {name: outputs[output] for name, output in fed_back.items()}
            results.append({name: outputs[name] for name in names})
        return results

    def latest_call(self, setting: Setting) -> Callable[[], object]:
        """A function that repeats the last call of `run`, for timing. Its tensors stay bound, so Python adds little."""
        return functools.partial(self._request((), setting).infer, share_outputs=True)

    def in_effect(self, setting: Setting) -> Setting:
        """The precision and the number of threads that the runtime really uses for `setting` on this machine."""
        read = self._request((), setting).get_compiled_model().get_property
        return Setting(read("INFERENCE_PRECISION_HINT").get_type_name(), read("INFERENCE_NUM_THREADS"))

    def _infer(self, request: Any, arrays: Arrays) -> Any:
        with _runtime_errors("run"):  # on one thread, a synchronous call would hide its errors
            request.start_async({name: array for name, array in arrays.items() if name in self.inputs})
            request.wait()
            return request.results

    def _initial_states(self, request: Any, call: Arrays) -> Arrays:
        """The first values of the exposed states: the output NAME/initial where there is one, and else zeros.

        For a free axis it tries the sizes in the call, then 1 and 0, until the state comes back in the same shape.
        """
        names = [name for name in self._exposed if f"{name}/in" not in call]
        sizes = [size for array in call.values() for size in array.shape]
        starts = []
        for size in dict.fromkeys([*sizes, 1, 0]) if names else ():
            zeros = {f"{name}/in": self._zeros(f"{name}/in", size) for name in names}
            with contextlib.suppress(ConversionError):
                outputs = self._infer(request, zeros | call)
                given = {
                    f"{name}/in": outputs[f"{name}/initial"] for name in names if f"{name}/initial" in self.outputs
                }
                if all(outputs[f"{name}/out"].shape == zeros[f"{name}/in"].shape for name in names):
                    return zeros | given
                starts.append(zeros | given)
        return starts[-1] if starts else {}

    def _zeros(self, name: str, free_size: int) -> np.ndarray:
        shape = [free_size if size is None else size for size in _sizes(self.inputs[name].partial_shape)]
        return np.zeros(shape, self.dtype(name))

    def _request(self, inner: tuple[str, ...], setting: Setting) -> Any:
        """The inference request, shared by all trials: a second one with another batch corrupts a stateful model."""
        if self._latest[0] != (inner, setting):
            self._latest = (None, None)
            with _runtime_errors("compile"):
                model = self._model.clone()
                model.add_outputs(list(inner))
                config: dict[str, Any] = {"INFERENCE_NUM_THREADS": setting.threads}
                config |= {"INFERENCE_PRECISION_HINT": setting.precision} if setting.precision else {}
                self._latest = ((inner, setting), self._core.compile_model(model, "CPU", config).create_infer_request())
        return self._latest[1]


def _sizes(shape: Any) -> list[int | None]:
    return [size.get_length() if size.is_static else None for size in shape]


@contextlib.contextmanager
def _runtime_errors(verb: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise ConversionError(f"verification failed: OpenVINO cannot {verb} the IR: {last_line(error)}") from error
