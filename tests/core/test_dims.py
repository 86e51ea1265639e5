import operator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mo_rnn.errors import ShapeError
from mo_rnn.types import dims

N, T = dims.unknown("N", of_input=True), dims.unknown("T", of_input=True)

FUNCTIONS = [
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (operator.mul, operator.mul),
    (dims.minimum, min),
    (dims.maximum, max),
    (lambda a, b: a // 3, lambda a, b: a // 3),
    (lambda a, b: a // -2, lambda a, b: a // -2),
    (lambda a, b: a % 2, lambda a, b: a % 2),
    (lambda a, b: a // (N + 1), None),
]
trees = st.recursive(
    st.sampled_from(["N", "T"]) | st.integers(-4, 6),
    lambda inner: st.tuples(st.sampled_from(FUNCTIONS), inner, inner),
    max_leaves=8,
)


def both(tree, n, t):
    """The expression, and its value by plain integer arithmetic."""
    if not isinstance(tree, tuple):
        return {"N": (N, n), "T": (T, t)}.get(tree, (tree, tree))
    (symbolic, plain), left, right = tree[0], both(tree[1], n, t), both(tree[2], n, t)
    return symbolic(left[0], right[0]), plain(left[1], right[1]) if plain else left[1] // (n + 1)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(trees, trees, st.integers(0, 9), st.integers(0, 9))
def test_expressions_agree_with_integer_arithmetic(first, second, n, t):
    (a, a_value), (b, b_value) = both(first, n, t), both(second, n, t)
    assert dims.substitute(a, {dims.as_atom(N): n, dims.as_atom(T): t}) == a_value
    low, high = dims.bounds(a)
    assert low <= a_value <= high
    assert a_value <= b_value or not dims.at_most(a, b)
    assert a_value != b_value or dims.may_equal(a, b)


def test_what_cancels_is_a_number_again():
    assert (N + 2) * T - N * T - 2 * T == 0
    assert N * T * 8 // (N * 4) == 2 * T
    assert dims.minimum(T, dims.maximum(T, 1)) == T


def test_two_free_dimensions_broadcast_to_neither():
    either = dims.broadcast(N, T)
    assert either not in (N, T)
    assert dims.broadcast(either, N) == either
    assert dims.broadcast(N, 5) == 5
    with pytest.raises(ShapeError):
        dims.broadcast(4, 5)


def test_a_length_rounded_up_is_at_least_the_length():
    assert dims.minimum(T, (T + 7) // 8 * 8) == T
    assert dims.at_most(T // 8 * 8, T)
    assert not dims.at_most(T, (T + 6) // 8 * 8)
    assert not dims.at_most((T + 1) // 8 * 8, T)


def test_a_sum_of_many_cuts_is_compared_without_trying_every_case():
    total = sum(dims.minimum(T, start + 1) - dims.minimum(T, start) for start in range(0, 30, 2))
    assert not dims.at_most(1, total) and not dims.at_most(total, 14)
