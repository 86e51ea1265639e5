"""`--compress_to_int8`: finds how far each layer can go to 8 bits while the outputs stay within a tolerance.

An `Int8Plan` gives each layer a level. The search converts the model with one plan after another, and compares each IR
on OpenVINO with the IR in floats. The final plan goes into the options, and the back phase carries it out.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .. import ops, pipeline
from ..graph.graph import Graph
from ..library.quantized import Layer, layers_with_weights
from ..options import Int8Level, Int8Plan, Options
from ..registration.registry import Registry
from ..tuning import timing
from .attempts import Attempt, Attempts
from .report import Compression, LayerReport

__all__ = ["Compression", "compress"]

MOST_LAYERS = 64  # each is measured in a conversion of its own; only the largest are compressed


def compress(
    source: Any,
    options: Options,
    registry: Registry,
    convert: Callable[[Options], Graph],
    progress: Callable[[str, float], None],
) -> Compression:
    """Searches for the plan. `convert` must convert `source` with the options that it is given."""
    progress("int8: run in floats", 0)
    graph = pipeline.convert(pipeline.load(source, options, registry), options, registry, lambda _: None, "deploy")
    layers = layers_with_weights(graph)
    sizes = {name: sum(weights.size for weights in layer.weights) for name, layer in layers.items()}
    largest = sorted(sizes, key=lambda name: -sizes[name])[:MOST_LAYERS]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        attempts = Attempts(graph, options, registry, convert, Path(folder))
        search = _Search(attempts, [name for name in sizes if name in largest], options.int8_tolerance, progress)
        return search.result(sizes, _in_branches(graph, layers))


def _in_branches(graph: Graph, layers: Mapping[str, Layer]) -> set[str]:
    """The names of the layers that lie wholly inside the branches of an If."""
    bodies = (body for node in graph.all_nodes() if isinstance(node.op, ops.If) for body in node.op.bodies)
    inner = {node for body in bodies for node in body.all_nodes()}
    return {name for name, layer in layers.items() if inner.issuperset(layer.nodes)}


class _Search:
    def __init__(
        self, attempts: Attempts, names: list[str], tolerance: float, progress: Callable[[str, float], None]
    ) -> None:
        self._attempts, self._tolerance, self._progress = attempts, tolerance, progress
        self._plan = Int8Plan(tuple((name, Int8Level.KERNEL) for name in names))
        self._plan = self._plan._replace(ranges=attempts.ranges(self._plan))
        self._errors: dict[str, float] = {}  # for each layer, the model's error when only it has 8 bits

    def result(self, sizes: Mapping[str, int], in_branches: set[str]) -> Compression:
        floats = self._attempts.floats
        first = self._with_faster_products()
        for index, (name, _) in enumerate(self._plan.levels):
            self._progress(f"int8: measure {name}", 0.2 + 0.6 * index / len(self._plan.levels))
            self._measure(name)
        # A layer in a branch that no sample takes shows no error, so it cannot be judged and stays in floats.
        if unreached := [name for name, error in self._errors.items() if name in in_branches and not error]:
            first = self._lowered(dict.fromkeys(unreached, Int8Level.FLOATS))
        best = self._within_tolerance(first)
        gain = timing.typical(timing.gains(floats.call, best.call))
        if gain < 1 and best.computing:
            stored = self._within_tolerance(self._lowered(dict.fromkeys(best.computing, Int8Level.WEIGHTS)))
            best, gain = stored, timing.typical(timing.gains(floats.call, stored.call))
        layers = [LayerReport(name, sizes[name], best.form(name), self._errors[name]) for name in self._errors]
        seconds = timing.seconds_a_call(floats.call)
        return Compression(
            self._plan,
            layers,
            best.error,
            self._tolerance,
            (floats.size, best.size),
            (seconds, seconds / gain),
            self._attempts.samples.description,
        )

    def _with_faster_products(self) -> Attempt:
        """Times the plan with products as 1x1 convolutions and as MatMuls, and keeps the faster."""
        self._progress("int8: time the products", 0.1)
        first = self._attempts.run(self._plan)
        if first.has_dense_products:
            second = self._attempts.run(self._plan._replace(by_matmul=True))
            if second.runs and (not first.runs or timing.typical(timing.gains(first.call, second.call)) > 1):
                self._plan, first = second.plan, second
        return first

    def _within_tolerance(self, attempt: Attempt) -> Attempt:
        """Keeps lowering the level of the layer with the largest error, until the model is within tolerance."""
        while attempt.error > self._tolerance:
            rounded = [name for name, level in self._plan.levels if level > Int8Level.FLOATS]
            if not rounded:
                break
            worst = max(rounded, key=self._errors.__getitem__)
            self._progress(f"int8: spare {worst}", 0.8)
            attempt = self._lowered({worst: Int8Level(attempt.level_reached(worst) - 1)})
        return attempt

    def _lowered(self, levels: Mapping[str, Int8Level]) -> Attempt:
        self._plan = self._plan._replace(levels=tuple((dict(self._plan.levels) | dict(levels)).items()))
        for name in levels:
            self._measure(name)
        return self._attempts.run(self._plan)

    def _measure(self, name: str) -> None:
        level = dict(self._plan.levels)[name]
        self._errors[name] = self._attempts.run(self._plan._replace(levels=((name, level),))).error if level else 0.0
