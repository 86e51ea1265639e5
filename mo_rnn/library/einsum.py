"""Einstein summation as transposes and matrix products, which the rewrites can see through."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .. import ops
from ..errors import ModelError, UnsupportedError
from ..graph.builder import Builder
from ..graph.graph import Value
from ..types import dims

_ELLIPSIS_LABELS = "0123456789"


class _Term(NamedTuple):
    value: Value
    labels: str

    def arranged(self, b: Builder, labels: str) -> Value:
        """The value with its axes in the order of `labels`, and summed over all other axes."""
        kept = [label for label in self.labels if label in labels]
        summed = b.reduce(ops.ReduceSum, self.value, [i for i, label in enumerate(self.labels) if label not in labels])
        return b.transpose(summed, map(kept.index, labels))

    def sizes(self, labels: str) -> list[dims.Dim]:
        return [self.value.shape[self.labels.index(label)] for label in labels]


def einsum(b: Builder, equation: str, operands: Sequence[Value]) -> Value:
    left, arrow, right = equation.replace(" ", "").partition("->")
    if left.count(",") + 1 != len(operands):
        raise ModelError(f"the equation {equation!r} does not have {len(operands)} inputs")
    terms = [_Term(x, _spelled_out(labels, x.rank)) for x, labels in zip(operands, left.split(","))]
    if any(len(term.labels) != term.value.rank for term in terms):
        raise ModelError(f"the equation {equation!r} does not fit the ranks of its inputs")
    if any(len(set(term.labels)) < len(term.labels) for term in terms):
        raise UnsupportedError(f"the equation {equation!r} takes a diagonal")
    used = "".join(term.labels for term in terms)
    if not arrow:
        right = "..." + "".join(sorted(label for label in used if label.isalpha() and used.count(label) == 1))
    wanted = right.replace("...", "".join(label for label in _ELLIPSIS_LABELS if label in used))
    while len(terms) > 1:
        first, second, *rest = terms
        terms = [_product(b, first, second, wanted + "".join(term.labels for term in rest)), *rest]
    return terms[0].arranged(b, wanted)


def _spelled_out(labels: str, rank: int) -> str:
    """Gives a label to each axis that "..." stands for. They line up from the right, as in broadcasting."""
    count = rank - len(labels.replace("...", ""))
    return labels.replace("...", _ELLIPSIS_LABELS[len(_ELLIPSIS_LABELS) - count :])


def _product(b: Builder, x: _Term, y: _Term, needed: str) -> _Term:
    """Multiplies two terms with one MatMul, and sums over the labels that are not `needed` later."""
    shared = [label for label in x.labels if label in y.labels]
    batch = "".join(label for label in shared if label in needed)
    inner = "".join(label for label in shared if label not in needed)
    rows = "".join(label for label in x.labels if label in needed and label not in shared)
    columns = "".join(label for label in y.labels if label in needed and label not in shared)

    x, y = _stretched(b, x, y, inner), _stretched(b, y, x, inner)

    def matrices(term: _Term, down: str, across: str) -> Value:
        shape = [*term.sizes(batch), dims.product(term.sizes(down)), dims.product(term.sizes(across))]
        return b.reshape(term.arranged(b, batch + down + across), shape, term.value)

    product = b.add(ops.MatMul(), matrices(x, rows, inner), matrices(y, inner, columns))
    shape = [*product.shape[:-2], *x.sizes(rows), *y.sizes(columns)]
    return _Term(b.reshape(product, shape, x.value, y.value), batch + rows + columns)


def _stretched(b: Builder, term: _Term, other: _Term, summed: str) -> _Term:
    """Broadcasts the `summed` axes of size 1 to the `other` term's sizes. Einsum does that, but MatMul does not."""
    pairs = zip(summed, term.sizes(summed), other.sizes(summed))
    sizes = {label: size for label, own, size in pairs if own != size and dims.may_equal(own, 1)}
    if not sizes:
        return term
    return term._replace(value=b.broadcast(term.value, [sizes.get(label, 1) for label in term.labels], other.value))
