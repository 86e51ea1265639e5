"""Extracts a model at a new length, once the user or the types have settled every doubt."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import networkx as nx

from ... import ops
from ...errors import ConversionError, OptionError, ShapeError
from ...graph.graph import Graph, Node
from ...graph.substitution import substituted
from ...library.block_lstm import BlockLSTM
from ...types import dims
from ...types.tensor_type import agree
from .doubts import Doubt
from .repair import Attempt
from .sizes import Resized

_MOST_SEARCHED = 4  # doubts that are tried both ways; each doubles the number of extractions
_MOST_LISTED = 40


class Reader(NamedTuple):
    """How to get the model's graph, and how to complete its types.

    `count_loops` rewrites a graph so that its loops' trip counts show, and with them the sizes of the loops' results.
    """

    extract: Callable[[Attempt], Graph]
    count_loops: Callable[[Graph], object]


class _Outcome(NamedTuple):
    attempt: Attempt
    graph: Graph | None
    open: dict[str, Doubt]  # the unanswered doubts, by the name of their node
    error: ConversionError | None


def at_new_lengths(reader: Reader, follow: Collection[str], keep: Collection[str]) -> Graph:
    """Returns the graph at the wanted lengths, or refuses it with a list of the doubts that are left.

    `follow` and `keep` are the node names in `--resize_follow` and `--resize_keep`.
    """
    first = _attempt(reader, dict.fromkeys(follow, True) | dict.fromkeys(keep, False))
    # A misspelt name must be an error: beside "*", its node would get the opposite answer.
    if first.graph and first.attempt.resized.declared:
        for flag, names in (("--resize_follow", follow), ("--resize_keep", keep)):
            if unknown := set(names) - first.attempt.names - {"*"}:
                raise OptionError(f"{flag}: no node that the outputs need is named {min(unknown)!r}")
    outcome = (_settled_by_types(reader, first) if first.open else None) or first
    if outcome.open and (outcome.error is None or any(doubt.followed for doubt in outcome.open.values())):
        raise _undecided(outcome)
    if outcome.error or outcome.graph is None:
        raise outcome.error or ConversionError("it cannot be extracted")
    wanted = outcome.attempt.resized.wanted
    return substituted(outcome.graph, wanted) if wanted else outcome.graph


def _attempt(reader: Reader, answers: dict[str, bool], must_double: bool = False) -> _Outcome:
    """Extracts the model with these `answers`. With `must_double`, it must also fit at twice the old length."""
    attempt, graph = Attempt(answers), None
    error: ConversionError | None = None
    try:
        graph = reader.extract(attempt)
        if attempt.resized.declared and not attempt.loop_bounds:
            _check_unpinned(reader, graph, attempt)
            if must_double:
                error = _misfit(reader, graph, attempt.resized, attempt.resized.doubled)
    except ConversionError as failure:
        error = failure
    if attempt.loop_bounds:
        return _attempt(reader, answers | dict.fromkeys(attempt.loop_bounds, True), must_double)
    nodes = graph.all_nodes() if graph and attempt.doubts else attempt.doubts  # a doubt in a pruned node does not count
    doubts = {node: attempt.doubts[node] for node in nodes if node in attempt.doubts and not _halves_a_sequence(node)}
    for node, doubt in doubts.items():
        if attempt.answers.get(node.origin.name) and not doubt.followed:
            raise OptionError(f"--resize_follow: {doubt.what} cannot follow the length", node=node.origin.label)
    unanswered = {
        node.origin.name: doubt
        for node, doubt in doubts.items()
        if attempt.answer(node.origin.name) is None or (attempt.answer(node.origin.name) and not doubt.followed)
    }
    return _Outcome(attempt, graph, unanswered, error)


def _halves_a_sequence(node: Node) -> bool:
    """Whether the node is a max pool of two steps ahead of a recurrence. Models do that at any length."""
    if not isinstance(node.op, ops.MaxPool) or max(node.op.kernel) > 2 or node not in node.graph:
        return False
    return any(isinstance(later.op, ops.Recurrent | ops.Loop | BlockLSTM) for later in nx.descendants(node.graph, node))


def _settled_by_types(reader: Reader, first: _Outcome) -> _Outcome | None:
    """Tries each doubt both ways. If the types fit for just one set of answers, that is what the file means.

    At a short length, wrong answers may fit by broadcasting. So each set must also fit at twice the old length.
    """
    if len(first.open) > _MOST_SEARCHED or not all(doubt.followed for doubt in first.open.values()):
        return None
    fitting = [] if first.error else [first]
    for choice in list(itertools.product((False, True), repeat=len(first.open)))[1:]:
        outcome = _attempt(reader, {**first.attempt.answers, **dict(zip(first.open, choice))}, must_double=True)
        if not outcome.error:
            fitting.append(outcome)
        if len(fitting) > 1:
            return None
    return fitting[0] if fitting and fitting[0] is not first else first._replace(open={})


def _check_unpinned(reader: Reader, graph: Graph, attempt: Attempt) -> None:
    """Refuses a graph that fits only the old length, by building it at other sizes.

    A free length must fit at twice the old one, or else at half of it, since a table of positions may limit it.
    """
    resized = attempt.resized
    for node in graph.all_nodes():
        if node in attempt.pinned:
            raise _pinned(node, resized, attempt.pinned[node])
    halved = {symbol: size // 2 if size > 3 else size + 1 for symbol, size in resized.declared.items()}
    # A wanted size of 1 proves nothing, because it broadcasts against any size.
    wanted = {symbol: size for symbol, size in resized.wanted.items() if size != 1}
    errors = []
    for sizes in [wanted] if len(wanted) == len(resized.declared) else [resized.doubled, halved]:
        if sizes | wanted != resized.declared:
            if (error := _misfit(reader, graph, resized, sizes | wanted)) is None:
                return
            errors.append(error)
    raise errors[0]


def _misfit(reader: Reader, graph: Graph, resized: Resized, sizes: Mapping[dims.Symbol, int]) -> OptionError | None:
    """The error that the graph gives at these `sizes`, or None if it fits them."""
    try:
        copy = substituted(graph, sizes)
        if any(isinstance(node.op, ops.Loop) for node in copy):
            reader.count_loops(copy)
    except ShapeError as error:
        node = next((node for node in graph.all_nodes() if node.origin.label == error.node), graph.results[0])
        return _pinned(node, resized, f"at another size, {error.cause}")
    for node in copy.ordered():
        if isinstance(node.op, ops.Require) and node.inputs[1].scalar == 0:
            return _pinned(node, resized, "it needs just that size")
        if isinstance(node.op, ops.Assign) and not agree(
            copy.reads[node.op.variable_id].output.type, node.inputs[0].type
        ):
            return _pinned(node, resized, f"at another size, its variable is assigned {node.inputs[0].type}")
    return None


def _pinned(node: Node, resized: Resized, why: str) -> OptionError:
    symbols = [symbol for x in node.inputs if x for dim in x.shape for symbol in resized.symbols_in(dim)]
    return OptionError(
        f"it pins {resized.describe(symbols or resized.declared)}: {why}",
        node=node.origin.label,
        hint="Keep that size, or export the model with the new one. If the axis is a batch, name it n in --layout.",
    )


def _undecided(outcome: _Outcome) -> OptionError:
    resized = outcome.attempt.resized
    lines = [
        f'"{name}": {doubt.what}' + ("" if doubt.followed else ", which can only stay")
        for name, doubt in itertools.islice(outcome.open.items(), _MOST_LISTED)
    ]
    lines += [f"and {len(outcome.open) - _MOST_LISTED} more"] * (len(outcome.open) > _MOST_LISTED)
    lines.append('Name each node in --resize_follow, or in --resize_keep if its number stays; "*" names all others.')
    return OptionError(
        f"the file fixes {resized.describe(resized.declared)}, and these numbers may have been computed from that",
        hint="\n  ".join(lines),
    )
