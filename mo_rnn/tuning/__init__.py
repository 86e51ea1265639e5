"""`--tune`: converts a model in several ways, times each IR on this machine, and keeps the fastest options.

It tries one change at a time on top of the best options so far. It changes nothing but options, so the flags that it
prints give the same IR without timing.
"""

from __future__ import annotations

import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import ConversionError, OptionError
from ..graph.graph import Graph
from ..options import Options
from ..registration.registry import Registry
from ..runtimes import last_line
from ..summary import RecurrentLayer, recurrent_layers, usual_shapes
from ..verify import ROUNDED_TOLERANCE, TOLERANCE
from ..verify.comparison import is_near
from ..verify.compiled import Arrays, Compiled, Setting
from . import changes, timing
from .changes import Change
from .inputs import timed_call
from .report import Finding, Tuning

__all__ = ["Tuning", "tune"]

MOST_SECONDS = 300  # after these, no further change is tried


class _Contender(NamedTuple):
    """One way to convert the model, ready to be timed."""

    options: Options
    layers: Sequence[RecurrentLayer]
    xml: Path
    outputs: Sequence[Arrays]  # of two calls, so that a state is read as well
    call: Callable[[], object]


def tune(
    source: Any,
    options: Options,
    registry: Registry,
    convert: Callable[[Options], Graph],
    progress: Callable[[str, float], None],
) -> Tuning:
    """Runs the search. `convert` converts the `source` with the options that it is given."""
    deadline = time.monotonic() + MOST_SECONDS
    progress("tune: convert", 0)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        search = _Search(source, options, registry, convert, Path(folder))

        def attempt(listed: Sequence[Change], start: float) -> None:
            for index, change in enumerate(listed):
                progress(f"tune: {change.title}", start + index / len(listed) / 2)
                if time.monotonic() < deadline:
                    search.attempt(change)
                else:
                    search.findings.append(Finding(change.title, problem="not tried, since the time was up"))

        attempt(changes.of_rewrites(options, search.has_usual_body), 0)  # these decide which layers exist
        attempt(changes.of_forms(options, search.best.layers), 0.5)
        return search.result()


class _Search:
    def __init__(
        self, source: Any, options: Options, registry: Registry, convert: Callable[[Options], Graph], folder: Path
    ) -> None:
        self._registry, self._convert, self._folder = registry, convert, folder
        self._setting = Setting(options.tune_precision, options.tune_threads)
        self.findings: list[Finding] = []

        graph = convert(options)
        xml = self._written(graph, options)
        compiled, usual = Compiled(xml), usual_shapes(graph)
        self.has_usual_body = bool(usual)
        self._call = timed_call(source, options, registry, compiled, usual)
        try:
            self.best = self._contender(options, graph, xml, compiled)
        except ConversionError as error:
            hint = "Give inputs that the model takes with --tune_with FILE.npz."
            raise OptionError(f"--tune cannot run the IR on {self._shapes()}: {_why(error)}", hint=hint) from error
        self._in_effect = compiled.in_effect(self._setting)
        if options.tune_precision not in (None, self._in_effect.precision):
            raise OptionError(f"--tune_precision: OpenVINO has no {options.tune_precision} on this machine")
        is_exact = self._in_effect.precision == "f32" and not options.compress_to_fp16
        self._tolerance = TOLERANCE if is_exact else ROUNDED_TOLERANCE
        self._expected, self._seconds = self.best.outputs, timing.seconds_a_call(self.best.call)

    def attempt(self, change: Change) -> None:
        options = change.applied_to(self.best.options)
        try:
            graph = self._convert(options)
            xml = self._written(graph, options)
            if xml.read_bytes() != self.best.xml.read_bytes():
                self.findings.append(self._judged(change, self._contender(options, graph, xml, Compiled(xml))))
        except OptionError:  # the layers cannot take that form in every body that they have
            pass
        except ConversionError as error:
            self.findings.append(Finding(change.title, problem=f"fails: {_why(error)}"))
        for loser in set(self._folder.iterdir()) - {self.best.xml.parent}:
            shutil.rmtree(loser, ignore_errors=True)

    def result(self) -> Tuning:
        return Tuning(self.best.options, self._in_effect, self._shapes(), self._seconds, self.findings)

    def _judged(self, change: Change, challenger: _Contender) -> Finding:
        """Compares the challenger's outputs and speed with the best so far, and keeps it if it clearly wins."""
        calls = zip(challenger.outputs, self._expected)
        if not all(is_near(got[name], wanted[name], self._tolerance) for got, wanted in calls for name in wanted):
            return Finding(change.title, problem="gives other outputs")
        gains = timing.gains(self.best.call, challenger.call)
        if is_kept := timing.is_clear_win(gains):
            self.best = challenger
        return Finding(change.title, timing.typical(gains), is_kept)

    def _written(self, graph: Graph, options: Options) -> Path:
        """Writes the IR to a new folder. The runtime maps a .bin that it has read, so none may be overwritten."""
        xml = Path(tempfile.mkdtemp(dir=self._folder), "model.xml")
        self._registry.emit(graph, xml, options)
        return xml

    def _contender(self, options: Options, graph: Graph, xml: Path, compiled: Compiled) -> _Contender:
        outputs = compiled.run([self._call] * 2, sorted(compiled.outputs), {}, self._setting)
        return _Contender(options, recurrent_layers(graph), xml, outputs, compiled.latest_call(self._setting))

    def _shapes(self) -> str:
        return ", ".join(f"{name}{list(array.shape)}" for name, array in self._call.items())


def _why(error: ConversionError) -> str:
    return last_line(error.__cause__) if isinstance(error.__cause__, RuntimeError) else error.cause
