"""What the IR is compared with: the source's own runtime where that can run it, else our evaluation."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..analysis.evaluation import Evaluator
from ..errors import ConversionError
from ..graph.graph import Graph
from ..registration.declarations import Runtime
from ..runtimes import last_line, without_telemetry
from .compiled import Arrays
from .file_model import FileModel, named_values
from .report import Remarks

_Call: TypeAlias = Callable[[Arrays], Arrays]


class Rejected(Exception):
    """The source gives no answer for these inputs."""


class Reference:
    """Runs the source. For a size that the file rules out, it frees the input's shape and changes nothing else."""

    def __init__(self, source: Any, file: FileModel, runtimes: Sequence[Runtime], remarks: Remarks) -> None:
        self._source, self.file, self._runtimes, self._remarks = source, file, list(runtimes), remarks
        self._started: dict[tuple[str, ...], _Call] = {}
        self._graphs: dict[tuple[Any, ...], Graph] = {}

    @property
    def is_independent(self) -> bool:
        return bool(self._runtimes)

    @property
    def name(self) -> str:
        return self._runtimes[0].name if self._runtimes else "our evaluation of the graph as extracted"

    def run(self, calls: Sequence[Arrays], names: Sequence[str], fed_back: Mapping[str, str] = {}) -> list[Arrays]:
        """The named tensors of consecutive calls. After the first, an input in `fed_back` gets that output."""
        wanted = tuple(dict.fromkeys([*self.file.outputs, *names]))
        while self._runtimes:
            try:
                call = (lambda x: self._start(wanted)(x)) if self.file.forgets_variables else self._start(wanted)
                return _in_turn(call, calls, names, fed_back)
            except ModuleNotFoundError:
                self.give_up("is not installed")
            except Exception as error:
                if len(wanted) > len(self.file.outputs):  # it may just be unable to show inner tensors
                    break
                raise Rejected(last_line(error)) from error
        return self._evaluate(calls, names, fed_back)

    def _start(self, names: tuple[str, ...]) -> _Call:
        runtime, frozen = self._runtimes[0], self.file.frozen_arrays()
        if runtime.keeps_state or names not in self._started:
            with without_telemetry():
                run = runtime.function(self._source, [*self.file.inputs, *frozen], list(names))
            self._started[names] = lambda arrays: dict(zip(names, map(np.asarray, run(arrays | frozen)), strict=True))
        return self._started[names]

    def give_up(self, why: str) -> None:
        """Goes on to the next runtime, or to our evaluation."""
        self._remarks.note(f"{self._runtimes.pop(0).name} {why.rstrip('.')}.")
        self._started.clear()

    def _evaluate(self, calls: Sequence[Arrays], names: Sequence[str], fed_back: Mapping[str, str]) -> list[Arrays]:
        variables: Arrays = {}

        def call(arrays: Arrays) -> Arrays:
            evaluator = Evaluator(graph := self._graph_for(arrays))
            evaluator.variables = variables
            evaluator(*(arrays[node.op.name] for node in graph.parameters))
            return {name: evaluator.values[value] for name, value in named_values(graph).items()}

        try:
            return _in_turn(call, calls, names, fed_back)
        except (ConversionError, ValueError, LookupError) as error:
            raise Rejected(error.cause if isinstance(error, ConversionError) else last_line(error)) from error

    def _graph_for(self, arrays: Arrays) -> Graph:
        types = {name: (arrays[name].dtype, arrays[name].shape) for name in self.file.inputs}
        if all(
            x.dtype == dtype and all(dim == size for dim, size in zip(x.shape, shape) if isinstance(dim, int))
            for x, (dtype, shape) in zip(self.file.inputs.values(), types.values())
        ):
            return self.file.graph
        if (key := tuple(types.values())) not in self._graphs:
            self._graphs[key] = self.file.with_inputs(types)
        return self._graphs[key]


def _in_turn(call: _Call, calls: Sequence[Arrays], names: Sequence[str], fed_back: Mapping[str, str]) -> list[Arrays]:
    results, states = [], dict[str, np.ndarray]()
    for arrays in calls:
        tensors = call(arrays | states)
        states = {name: tensors[output] for name, output in fed_back.items()}
        results.append({name: tensors[name] for name in names if name in tensors})
    return results
