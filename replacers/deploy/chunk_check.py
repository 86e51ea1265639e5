"""A backstop to the proof: evaluates a short sequence in chunks and whole, and compares them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from mo_rnn.plugin import ConversionError, Evaluator, Graph, dims, draw_inputs, refusal

_CHUNKS = (1, 2, 1, 3)
_TOLERANCE = 2e-2  # a lost state causes a far larger error, and a rounding difference a smaller one


def check_chunks(
    whole: Graph, streamed: Graph, time: Mapping[str, int], pairs: Mapping[str, str], shortest: int
) -> None:
    """Refuses the model if `streamed` on chunks differs from `whole` on the whole sequence.

    `time` gives the time axis of each input that has one. The outputs in `pairs` are fed back into their inputs.
    """
    chunks = [steps + shortest - 1 for steps in _CHUNKS]
    expected, inputs = _whole_answers(whole, time, pairs, sum(chunks))
    evaluate, answers, start = Evaluator(streamed), [], 0
    for steps in chunks if expected else ():
        call = inputs | {name: inputs[name].take(range(start, start + steps), axis) for name, axis in time.items()}
        answers.append(dict(zip(expected, evaluate(*call.values()))))
        inputs, start = inputs | {state: answers[-1][result] for state, result in pairs.items()}, start + steps
    for result, (name, wanted) in zip(whole.results, expected.items()):
        parts = [answer[name] for answer in answers]
        axes = [axis for axis, size in enumerate(wanted.shape) if size != parts[0].shape[axis]]
        is_comparable = wanted.dtype.kind == "f" and name not in pairs.values() and _has_own_axis(parts, axes, chunks)
        if is_comparable and _differ(np.concatenate(parts, axes[0]) if axes else parts[-1], wanted):
            raise refusal(result.inputs[0].node, "in a trial, chunks did not give what the whole sequence gave")


def _whole_answers(
    graph: Graph, time: Mapping[str, int], pairs: Mapping[str, str], steps: int
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The outputs and the inputs of one run, by name. Both are empty if generated inputs do not suit the model."""
    inputs = {node.op.name: node.output for node in graph.parameters}
    others = [x for name, x in inputs.items() if name not in time and name not in pairs]
    if any(x.dtype.kind != "f" for x in others):  # these may be lengths, which count within each chunk
        return {}, {}
    sizes = {
        symbol: int(min(max(2, symbol.low), symbol.high))
        for x in inputs.values()
        for dim in x.shape
        for symbol in dims.symbols(dim)
    }
    sizes |= {symbol: steps for name, axis in time.items() for symbol in dims.symbols(inputs[name].shape[axis])}
    arrays = dict(zip(inputs, draw_inputs(graph, sizes, seed=0)))
    try:
        outputs = Evaluator(graph)(*arrays.values())
    except (ConversionError, ValueError, IndexError):
        return {}, {}
    return {node.op.name: output for node, output in zip(graph.results, outputs)}, arrays


def _has_own_axis(parts: Sequence[np.ndarray], axes: Sequence[int], chunks: Sequence[int]) -> bool:
    return not axes or (len(axes) == 1 and [part.shape[axes[0]] for part in parts] == list(chunks))


def _differ(got: np.ndarray, wanted: np.ndarray) -> bool:
    scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
    return got.shape != wanted.shape or not np.allclose(got, wanted, 0, _TOLERANCE * scale, equal_nan=True)
