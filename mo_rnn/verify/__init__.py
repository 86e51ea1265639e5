"""Checks an IR on OpenVINO against its source, and finds the first tensor at which they part.

The IR is a black box. Nothing here uses what the converter decided about batch, time or state, since a wrong decision
would then confirm itself. `trials` makes the calls, and `references` runs the source for the expected answers.
`resizing` does that at a changed batch or length, and `streaming` for consecutive calls.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import ConversionError
from ..options import Options
from ..registration.registry import Registry
from .comparison import Answer, Difference, difference, has_varied, holds_class_scores
from .compiled import Compiled, Setting
from .file_model import FileModel
from .given_arrays import read_given
from .references import Reference, Rejected
from .report import Remarks, Report
from .sensitivity import rounding_effects
from .trials import Trial, Trials

__all__ = ["Report", "verify"]

TOLERANCE = 1e-3
ROUNDED_TOLERANCE = 5e-2  # for float16 or quantised numbers, which each runtime rounds in its own way
_EXPLAINED = 0.1  # rounding explains an error if it alone makes this share of it


class _Compared(NamedTuple):
    got: np.ndarray
    expected: np.ndarray
    difference: Difference


def verify(
    source: Any, xml: Path, options: Options, registry: Registry, progress: Callable[[str, float], None]
) -> Report:
    """Runs the IR at `xml`, which `options` made of `source`, on seeded inputs or on those of `--verify_with`."""
    progress("verify: load", 0)
    check = _Check(source, xml, options, registry)
    trials: list[Trial] = []
    progress("verify: run the source", 0.1)
    for trial in check.trials():
        trials.append(trial)
        progress("verify: run the source", 0.1 + 0.15 * len(trials))
    return check.report(trials, lambda done: progress("verify: run the IR", 0.6 + 0.4 * done))


class _Check:
    def __init__(self, source: Any, xml: Path, options: Options, registry: Registry) -> None:
        self._xml, self._options, self._remarks = xml, options, Remarks()
        self._compiled = compiled = Compiled(xml)
        self._file = file = FileModel(source, options, registry)
        self._reference = Reference(source, file, registry.runtimes(file.model.format), self._remarks)
        self._answers_file = ""
        takes_halves = any(compiled.dtype(name).name == "float16" for name in compiled.inputs)
        usual = ROUNDED_TOLERANCE if options.compress_to_fp16 or takes_halves or file.is_rounded() else TOLERANCE
        usual = max(ROUNDED_TOLERANCE, options.int8_tolerance) if options.compress_to_int8 else usual
        self._tolerance = usual if options.verify_tolerance is None else options.verify_tolerance

    def trials(self) -> Iterator[Trial]:
        compiled, remarks, path = self._compiled, self._remarks, self._options.verify_with
        call, expected = read_given(path, self._file, compiled, remarks) if path else ({}, {})
        if path and (compiled.states or self._options.stateful or self._options.expose_states):
            remarks.not_checked(f"a stream's calls after the first, since {path.name} holds one call")
        if path and expected:
            self._answers_file = path.name
            for name in self._file.outputs.keys() & compiled.outputs - expected.keys():
                remarks.not_checked(f"the output {name!r}, for which {path.name} has no array")
            yield Trial([call], [{name: Answer([array]) for name, array in expected.items()}])
            return
        trials = Trials(self._reference, compiled, self._options, self._tolerance, remarks, call)
        yield from trials.for_given() if path else trials.seeded()
        if not self._reference.is_independent:
            remarks.not_checked(
                "the front end, which our evaluation shares with the IR; give the source's answers with --verify_with"
            )

    def report(self, trials: Sequence[Trial], progress: Callable[[float], None]) -> Report:
        settings = (Setting(), Setting(threads=1))
        results: list[tuple[Trial, Setting, list[_Compared]]] = []
        for setting in settings:
            for trial in trials:
                progress(len(results) / (len(settings) * len(trials)))
                results.append((trial, setting, list(self._compare(trial, setting))))
        counted = [result for result in results if self._counts(*result)]
        on_default = [x for _, setting, found in counted if not setting.threads for x in found]
        report = Report(
            self._answers_file or self._reference.name,
            [trial.title for trial, setting, found in counted if found and not setting.threads],
            max((x.difference.error for *_, found in counted for x in found), default=0.0),
            self._tolerance,
            self._remarks.notes,
            unchecked=self._remarks.unchecked,
            is_strict=self._options.verify_strict,
        )
        for trial, setting, found in counted:
            if wrong := self._wrong(found):
                if setting.threads:
                    self._remarks.note("It differs only when OpenVINO runs on one thread.")
                first = self._first_inner_divergence(trial, setting) or wrong[0]
                return report._replace(divergence=first, node=self._file.node_of(first.tensor))
        if on_default and (precision := self._compiled.default_precision()) != "f32":
            agreeing = (trial for trial, setting, _ in counted if not setting.threads)
            errors = (x.difference.error for trial in agreeing for x in self._compare(trial, Setting(precision)))
            report = report._replace(default_precision=(precision, max(errors)))
        return self._with_outputs_described(report, on_default)

    def _compare(self, trial: Trial, setting: Setting) -> Iterator[_Compared]:
        names = list(dict.fromkeys(name for answers in trial.expected for name in answers))
        results = self._compiled.run(trial.calls, names, trial.fed_back, setting)
        if trial.is_one_sequence:
            results = [{name: x.from_chunks([got[name] for got in results]) for name, x in trial.expected[0].items()}]
        for got, answers in zip(results, trial.expected):
            for name, answer in answers.items():
                if name in self._file.outputs and answer.is_merged_beside_a_one(got[name].shape):
                    self._remarks.not_checked(f"which axis of the output {name!r} is the batch")
                if (expected := answer.joined_like(got[name])) is not None:
                    yield _Compared(got[name], expected, difference(name, got[name], expected))
                elif name in self._file.outputs:
                    self._remarks.not_checked(f"the output {name!r}, whose shape differs from row to row")

    def _wrong(self, found: Sequence[_Compared]) -> list[Difference]:
        return [x.difference for x in found if x.difference.error > self._tolerance]

    def _counts(self, trial: Trial, setting: Setting, found: Sequence[_Compared]) -> bool:
        """Whether the trial counts.

        A mismatch does not if the source may have been misread, or rounding explains it; it is noted as not checked.
        """
        wrong = self._wrong(found)
        if wrong and (doubt := trial.doubt or self._blame_on_rounding(trial, setting, wrong)):
            self._remarks.not_checked(f'the output "{wrong[0].tensor}", which differs from the source; {doubt}')
            return False
        return True

    def _blame_on_rounding(self, trial: Trial, setting: Setting, wrong: Sequence[Difference]) -> str:
        names = list(dict.fromkeys(x.tensor for x in wrong))
        effects = rounding_effects(self._xml, trial.calls, names, trial.fed_back, setting)
        if all(_EXPLAINED * x.error <= effects[x.tensor] < math.inf for x in wrong):
            return f"on {trial.title.partition(';')[0]}, a change in the last bits of the weights moves it too"
        return ""

    def _first_inner_divergence(self, trial: Trial, setting: Setting) -> Difference | None:
        """The earliest tensor that differs, among those that the IR still has or the user gave arrays for."""
        order = {name: place for place, name in enumerate(self._file.tensors) if name in self._compiled.tensors}
        with contextlib.suppress(Rejected, ConversionError):
            if trial.inner:
                trial = trial._replace(calls=trial.calls[:1], expected=trial.inner(list(order)))
            wrong = self._wrong(list(self._compare(trial, setting)))
            return min(wrong, key=lambda found: order.get(found.tensor, len(order)), default=None)
        return None

    def _with_outputs_described(self, report: Report, compared: Sequence[_Compared]) -> Report:
        unvaried, labels = [], {}
        for name in self._file.outputs:
            own = [x for x in compared if x.difference.tensor == name]
            if own and not has_varied([x.expected for x in own]):
                unvaried.append(name)
            if own and all(holds_class_scores(x.expected) for x in own):
                agreeing = np.concatenate([(x.got.argmax(-1) == x.expected.argmax(-1)).ravel() for x in own])
                labels[name] = (int(agreeing.sum()), agreeing.size)
        return report._replace(unvaried=unvaried, labels=labels)
