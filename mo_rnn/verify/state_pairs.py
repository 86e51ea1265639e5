"""Finds, by running the source, which output is the next value of which input."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np

from .comparison import is_near
from .compiled import Arrays
from .references import Rejected

# How strongly an output follows an input. The gaps let one strong link outweigh a few weak ones.
_FITS, _DEPENDS, _CARRIES = 100, 101, 110
_PUSH = 1e6  # added to an input to see which outputs follow; large enough to survive a few forget gates
_BOUNDED = 10  # a larger change in an output cannot have passed through a sigmoid or a tanh


class Pairing(NamedTuple):
    pairs: Mapping[str, str]  # an input, and the output that is fed back into it
    is_certain: bool = True  # no other pairing suits the source as well
    left_out: Sequence[str] = ()  # inputs taken for data, although an unpaired output could be their next value


def find_pairs(
    run: Callable[[Arrays], Arrays],
    call: Arrays,
    states: Collection[str],
    outputs: Collection[str],
    rivals: Collection[str],
) -> Pairing:
    """Pairs each of the `states` with the output that follows it most strongly.

    `rivals` are the inputs that are taken for data. If one suits an output equally well, the pairing is not certain.
    """
    answers = run(call)
    weights = {
        (name, output): weight
        for name in (*states, *rivals)
        for output, weight in _links(run, call, answers, name, outputs, name in states).items()
    }
    own = {link: weight for link, weight in weights.items() if link[0] in states}
    pairs, best = _best_matching(own)

    def is_contested(name: str, output: str) -> bool:
        """Whether a rival, or a pairing that gives this input a different value, scores as well."""
        others = {(x, y): w for (x, y), w in own.items() if x != name or not is_near(answers[y], answers[output], 0)}
        strongest_rival = max((weights.get((rival, output), 0) for rival in rivals), default=0)
        return _best_matching(others)[1] == best or strongest_rival >= own[name, output]

    unpaired = [output for output in outputs if output not in pairs.values()]
    least = _CARRIES if len(answers) - len(pairs) == 1 else _FITS  # a lone output is the model's result
    left_out = [name for name in rivals if any(weights.get((name, output), 0) >= least for output in unpaired)]
    return Pairing(pairs, not any(itertools.starmap(is_contested, pairs.items())), left_out)


def _links(
    run: Callable[[Arrays], Arrays], call: Arrays, answers: Arrays, name: str, outputs: Collection[str], may_grow: bool
) -> dict[str, int]:
    """For each output that could be fed back into the input, how strongly it follows a change of that."""
    x = call[name]
    typed = [output for output in outputs if (answers[output].dtype, answers[output].ndim) == (x.dtype, x.ndim)]
    links = {output: _FITS for output in typed if answers[output].shape == x.shape}
    if not links and may_grow:
        links = {output: _FITS for output in typed if _attempt(run, call | {name: answers[output]})}
    if not links or x.dtype.kind != "f":
        return links
    generator = np.random.default_rng(0)
    push = generator.choice([-_PUSH, _PUSH], x.shape)
    for sign in (1, -1):  # a gate that one push shuts, the other opens
        pushed = _attempt(run, call | {name: np.asarray(x + sign * push, x.dtype)}) or answers
        for output in links:
            if not is_near(pushed[output], answers[output]):
                is_alike = pushed[output].shape == answers[output].shape == x.shape
                with np.errstate(all="ignore"):
                    gains = (pushed[output] - answers[output]) * np.sign(sign * push) if is_alike else np.zeros(1)
                links[output] = max(links[output], _CARRIES if -gains.min() < _BOUNDED < gains.max() else _DEPENDS)
    return links


def _attempt(run: Callable[[Arrays], Arrays], call: Arrays) -> Arrays | None:
    try:
        return run(call)
    except Rejected:
        return None


def _best_matching(weights: Mapping[tuple[str, str], int]) -> tuple[dict[str, str], int]:
    graph: nx.Graph[tuple[str, str]] = nx.Graph()
    graph.add_weighted_edges_from((("in", name), ("out", output), weight) for (name, output), weight in weights.items())
    links = sorted((a[1], b[1]) for a, b in map(sorted, nx.max_weight_matching(graph)))
    return dict(links), sum(weights[link] for link in links)
