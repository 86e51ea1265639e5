"""Chooses one rank for a tensor whose rank depends on a size, since the runtime needs every rank fixed.

An example is a Squeeze without axes, which drops a free axis only if its size is 1. The extractor calls `guess` for
such a question, and the model is extracted once for each combination of answers. One of these graphs is kept if it
gives the numbers of all the others, apart from axes of size 1. An answer that makes the model invalid, or that the file
rules out, needs no graph: the IR checks at run time that it does not occur.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import NamedTuple

from .. import ops
from ..errors import ConversionError, ShapeError, UnsupportedError
from ..types import dims
from ..types.dims import Dim
from . import control
from .builder import Builder
from .graph import Graph, Origin, Value, ancestors
from .likeness import Likeness
from .loop_view import all_of

MOST_ATTEMPTS = 100


class _Guess(NamedTuple):
    answer: bool
    condition: Value
    origin: Origin


class _Attempt:
    """One extraction. It takes the `answers` to the first questions, and True for the rest."""

    graph: Graph

    def __init__(self, answers: Sequence[bool], unchecked: Collection[int] | None = None) -> None:
        self.answers = answers
        self.unchecked = unchecked  # the places of the guesses that need no check; None until the answers are settled
        self.guesses: dict[Hashable, _Guess] = {}
        self.has_checks = False
        self.error: ConversionError | None = None

    def run(self, extract: Callable[[], Graph]) -> _Attempt:
        token = _attempt.set(self)
        try:
            self.graph = extract()
        except ConversionError as error:
            self.error = error
        finally:
            _attempt.reset(token)
        self.answers = [one.answer for one in self.guesses.values()]
        return self

    def parts_from(self, other: _Attempt) -> int:
        """The place of the first guess that the two answer differently."""
        return next(place for place, (own, others) in enumerate(zip(self.answers, other.answers)) if own != others)

    def guess_at(self, place: int) -> _Guess:
        return list(self.guesses.values())[place]


_attempt: ContextVar[_Attempt] = ContextVar("attempt")


def guess(b: Builder, question: Hashable, condition: Value) -> bool:
    """The value to assume for `condition`. An equal `question` gets the same answer.

    Pass what is built on the answer through `provided`.
    """
    if (attempt := _attempt.get(None)) is None:
        raise _unsettled(_Guess(True, condition, b.origin))
    answers, guesses = attempt.answers, attempt.guesses
    answer = answers[len(guesses)] if len(guesses) < len(answers) else True
    return guesses.setdefault(question, _Guess(answer, condition, b.origin)).answer


def has_guessed() -> bool:
    attempt = _attempt.get(None)
    return bool(attempt and attempt.guesses)


def provided(b: Builder, x: Value, condition: Value, answer: bool, question: Hashable = None) -> Value:
    """`x`, with a check that spoils the IR's outputs unless `condition` is `answer`. For a guess, give `question`."""
    attempt = _attempt.get(None)
    if attempt and question in attempt.guesses and list(attempt.guesses).index(question) in (attempt.unchecked or ()):
        return x
    flag = b.reshape(condition, [])
    is_met = flag if answer else b.add(ops.LogicalNot(), flag)
    if attempt:
        attempt.has_checks = True
        if attempt.unchecked is not None:
            control.keep_check(b, is_met)
    return b.add(ops.Require(), x, is_met)


def squeeze_ones(b: Builder, x: Value, among: Sequence[int] | None = None) -> Value:
    """Drops the axes of size 1, of all or `among` those given, guessing where a size is free."""
    ones = []
    for axis in range(x.rank) if among is None else among:
        size = x.shape[axis]
        is_one = size == 1
        if not isinstance(size, int) and dims.may_equal(size, 1):
            condition = b.add(ops.Equal(), b.dim(x, axis), 1)
            question = size if dims.follows_from_inputs(size) else (b.origin.name, axis)
            is_one = guess(b, question, condition)
            x = provided(b, x, condition, is_one, question)
        if is_one:
            ones.append(axis)
    return b.squeeze(x, ones)


def branch(
    b: Builder, condition: Value, then: control.Branch, otherwise: control.Branch, question: Hashable
) -> Sequence[Value]:
    """As `control.branch`. Where the branches give different ranks, or one does not fit, only one is taken."""
    traced = []

    def noted(trace: control.Branch) -> control.Branch:
        def run(b: Builder) -> Sequence[Value]:
            results = trace(b)
            traced.append(trace)
            return results

        return run

    try:
        return control.branch(b, condition, noted(then), noted(otherwise))
    except ShapeError:
        if len(traced) == 2:
            taken = guess(b, question, condition)
        elif has_guessed() or condition.scalar is not None:
            raise
        else:  # the source would fail in that branch too
            taken = then in traced
    return [provided(b, x, condition, taken, question) for x in (then if taken else otherwise)(b)]


def settled(extract: Callable[[], Graph], output_ranks: Mapping[str, int]) -> Graph:
    """The graph from `extract` that is right wherever the source is. It has the declared ranks, if any graph has."""
    attempts = list(_attempts(extract))
    fitting = [attempt for attempt in attempts if not attempt.error]
    if not fitting:
        raise max(attempts, key=lambda attempt: len(attempt.guesses)).error  # type: ignore[misc]  # it got furthest
    declared = [attempt for attempt in fitting if _has_ranks(attempt.graph, output_ranks)] or fitting
    likeness = Likeness()

    def is_ruled_out(other: _Attempt, chosen: _Attempt) -> bool:
        """Whether `other` cannot occur: it fails, or the file's output ranks hold only where the size is 1."""
        if other.error:
            return True
        fork = other not in declared and chosen.guess_at(chosen.parts_from(other))
        return bool(fork and fork.answer and _tested(fork))

    for chosen in declared[::-1]:  # the last keeps the most axes
        uncovered = [x for x in attempts if not is_ruled_out(x, chosen) and not _covers(chosen, x, likeness)]
        if not uncovered:
            break
    else:
        raise _unsettled(chosen.guess_at(chosen.parts_from(uncovered[0])))
    if not chosen.has_checks:
        return chosen.graph

    checked = {chosen.parts_from(other) for other in attempts if is_ruled_out(other, chosen)}
    final = _Attempt(chosen.answers, set(range(len(chosen.answers))) - checked).run(extract)
    if final.error:
        raise final.error
    return _with_checked_outputs(final.graph)


def _attempts(extract: Callable[[], Graph]) -> Iterator[_Attempt]:
    answers: list[bool] = []
    for _ in range(MOST_ATTEMPTS):
        attempt = _Attempt(answers).run(extract)
        yield attempt
        answers = list(attempt.answers)
        while answers and not answers[-1]:
            answers.pop()
        if not answers:
            return
        answers[-1] = False
    raise _unsettled(attempt.guess_at(0))


def _has_ranks(graph: Graph, ranks: Mapping[str, int]) -> bool:
    return all(ranks.get(node.op.name, value.rank) == value.rank for node, value in zip(graph.results, graph.outputs))


def _covers(general: _Attempt, special: _Attempt, likeness: Likeness) -> bool:
    """Whether one graph gives the other's numbers, on the inputs that the other was made for."""
    if general is special:
        return True
    if any(own.rank < others.rank for own, others in zip(general.graph.outputs, special.graph.outputs)):
        return False
    if not _taken(general) <= (taken := _taken(special)):  # it has dropped an axis that the other needs
        return False

    def numbers(attempt: _Attempt) -> tuple[int, ...]:
        ones = [size for one in attempt.guesses.values() if _key(one) in taken for size in _tested(one)]
        return likeness.of_outputs(attempt.graph, ones)

    return numbers(general) == numbers(special)


def _taken(attempt: _Attempt) -> set[Hashable]:
    return {_key(one) for one in attempt.guesses.values() if one.answer}


def _tested(one: _Guess) -> list[Dim]:
    """The size that a guess compares with 1, if that is its condition."""
    condition = one.condition
    while condition.made_by(ops.Reshaping):
        condition = condition.node.inputs[0]
    sides = [x.scalar for x in condition.node.inputs] if condition.made_by(ops.Equal) else []
    return [side for side in sides if isinstance(side, dims.Expr)] if 1 in sides else []


def _key(one: _Guess) -> Hashable:
    """Identifies a guess across attempts. It goes by names, since each attempt makes its own symbols."""
    sizes = [str(size) for size in _tested(one) if dims.follows_from_inputs(size)]
    if sizes:
        return sizes[0]
    picked = [x.node.inputs[1].scalar for x in one.condition.node.inputs if x.made_by(ops.Gather)]
    return one.origin.name, *picked


def _with_checked_outputs(graph: Graph) -> Graph:
    """Moves the checks onto the model's outputs. On a tensor of which only the shape is read, they would be pruned."""
    checks = [node for node in graph.results if node.op.name == control.CHECK]
    if checks:
        with Builder(graph, checks[0].inputs[0].node.origin) as b:
            is_met = all_of(b, list(dict.fromkeys(node.inputs[0] for node in checks)))
            for result in graph.results:
                if result not in checks:
                    graph.set_inputs(result, (b.add(ops.Require(), result.inputs[0], is_met),))
    for node in checks:
        graph.discard(node)
    return graph


def _unsettled(open_guess: _Guess) -> UnsupportedError:
    read = [
        dim for node in ancestors([open_guess.condition.node]) for x in node.outputs for dim in x.type.content or ()
    ]
    names = dict.fromkeys(symbol.name for dim in read for symbol in dims.symbols(dim) if symbol.of_input)
    places = [f"dimension {axis} of the input {name!r}" for name, _, axis in (name.rpartition(".") for name in names)]
    return UnsupportedError(
        f"the rank of its result depends on {' and '.join(places) or 'the data'}, and the runtime needs one rank",
        hint="Give its size with --input, or a range such as 2.. that leaves out 1."
        if places
        else "Freeze the input that decides it, or cut, with --input.",
        node=str(open_guess.origin),
    )
