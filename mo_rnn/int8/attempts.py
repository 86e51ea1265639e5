"""Converts a model by a plan, runs it on the samples, and compares it with the IR in floats."""

from __future__ import annotations

import contextlib
import functools
import math
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .. import ops
from ..errors import ConversionError, OptionError
from ..graph.graph import Graph
from ..options import Int8Level, Int8Plan, Options
from ..registration.registry import Registry
from ..summary import recurrent_layers, usual_shapes
from ..verify.comparison import difference
from ..verify.compiled import Arrays, Compiled, Setting
from .samples import generated, given

_SETTING = Setting("f32", threads=1)
_MARGIN = 1.2  # widens a calibrated range, for inputs that go beyond the samples


class Attempt(NamedTuple):
    """The outcome of converting the model with one plan. `call` runs its IR once, for timing."""

    plan: Int8Plan
    error: float  # infinite if the runtime refuses it
    size: int = 0  # of the .bin
    computing: dict[str, str] = {}  # the form of each layer that computes in integers
    call: Callable[[], object] = lambda: None

    @property
    def runs(self) -> bool:
        return self.error < math.inf

    @property
    def has_dense_products(self) -> bool:
        return not self.runs or any(form not in ("int8_kernel", "int8_convolution") for form in self.computing.values())

    def form(self, name: str) -> str:
        return self.computing.get(name) or ("int8_weights" if dict(self.plan.levels)[name] else "floats")

    def level_reached(self, name: str) -> Int8Level:
        """The lowest level that gives this layer the form that it got, so that one level less really changes it."""
        level = dict(self.plan.levels)[name]
        if not self.runs:
            return level
        if name not in self.computing:
            return min(level, Int8Level.WEIGHTS)
        has_range = self.computing[name] == "int8_kernel" or self.plan.range_of(name)
        return level if has_range else min(level, Int8Level.PRODUCTS)


class Attempts:
    def __init__(
        self, graph: Graph, options: Options, registry: Registry, convert: Callable[[Options], Graph], folder: Path
    ) -> None:
        """`graph` is the model after the deploy phase."""
        self._options, self._registry, self._convert, self._folder = options, registry, convert, folder
        with self._compiled(Int8Plan()) as (finished, compiled, size):
            if options.calibration:
                self.samples = given(options.calibration, graph, compiled)
            else:
                self.samples = generated(graph, usual_shapes(finished), functools.partial(_takes, compiled))
            self._names = sorted(compiled.outputs)
            try:
                self._expected = list(self._outputs(compiled, self._names))
                self.floats = Attempt(Int8Plan(), 0.0, size, {}, self._timed_call(compiled))
            except ConversionError as error:
                cause = f"--compress_to_int8 cannot run the model on {self.samples.description}"
                raise OptionError(cause, hint="Give inputs that it takes with --calibration FILE.npz.") from error

    def run(self, plan: Int8Plan) -> Attempt:
        with contextlib.suppress(ConversionError), self._compiled(plan) as (graph, compiled, size):
            pairs = zip(self._outputs(compiled, self._names), self._expected)
            error = max(difference(name, got[name], wanted[name]).error for got, wanted in pairs for name in wanted)
            return Attempt(plan, error, size, _computing(graph), self._timed_call(compiled))
        return Attempt(plan, math.inf)

    def ranges(self, plan: Int8Plan) -> tuple[tuple[str, float, float], ...]:
        """The range of each layer's input on the user's samples.

        Empty without them, since generated ones are not real.
        """
        if not self._options.calibration:
            return ()
        with self._compiled(plan._replace(is_probing=True)) as (_, compiled, _):
            probes = {name: probe for name, _ in plan.levels if (probe := plan.probe_of(name)) in compiled.outputs}
            calls = list(self._outputs(compiled, list(probes.values())))
        ends = {name: [float(end) for call in calls for end in call[probe]] for name, probe in probes.items()}
        finite = {name: seen for name, seen in ends.items() if all(map(math.isfinite, seen)) and any(seen)}
        return tuple((name, _MARGIN * min(0, *seen), _MARGIN * max(0, *seen)) for name, seen in finite.items())

    def _outputs(self, compiled: Compiled, names: Sequence[str]) -> Iterator[Arrays]:
        for calls in self.samples.streams:
            yield from compiled.run(calls, names, self.samples.fed_back, _SETTING)

    def _timed_call(self, compiled: Compiled) -> Callable[[], object]:
        compiled.run(self.samples.streams[0][:1], [], {}, _SETTING)
        return compiled.latest_call(_SETTING)

    @contextlib.contextmanager
    def _compiled(self, plan: Int8Plan) -> Iterator[tuple[Graph, Compiled, int]]:
        """Converts and compiles with `plan`. Each IR gets its own folder, since the runtime maps the weights file."""
        computing = {name for name, level in plan.levels if level > Int8Level.WEIGHTS and not plan.is_probing}
        forms = [
            (name, form) for name, form in self._options.forms if name in computing or "int8" not in form or not name
        ]
        options = self._options.replace(int8_plan=plan, forms=tuple(forms))
        graph, xml = self._convert(options), Path(tempfile.mkdtemp(dir=self._folder), "model.xml")
        try:
            self._registry.emit(graph, xml, options)
            yield graph, Compiled(xml), xml.with_suffix(".bin").stat().st_size
        finally:
            shutil.rmtree(xml.parent, ignore_errors=True)


def _takes(compiled: Compiled, call: Arrays) -> bool:
    """Whether the IR runs on this call. An output that is all NaN means that the sizes failed a check in the IR."""
    with contextlib.suppress(ConversionError):
        (outputs,) = compiled.run([call], sorted(compiled.outputs), {}, _SETTING)
        return not any(array.size and np.isnan(array).all() for array in outputs.values())
    return False


def _computing(graph: Graph) -> dict[str, str]:
    """The form of each layer that computes in integers, by the layer's name."""
    nodes = graph.all_nodes()
    forms = {node.origin.name: "int8_product" for node in nodes if node.op.ir_type == "FakeQuantize"}
    for node in nodes:
        if node.origin.name in forms and isinstance(node.op, ops.Convolution) and node.inputs[1].shape[2:] != (1,):
            forms[node.origin.name] = "int8_convolution"
    for layer in recurrent_layers(graph):
        if taken := [form for form in (layer.form, layer.special_form) if form.startswith("int8")]:
            forms[layer.name] = taken[0]
    return forms
