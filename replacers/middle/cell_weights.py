"""Merges the gates' matrices and biases into the W, R and B of one cell."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Sequence

import numpy as np

from mo_rnn.plugin import Builder, DType, Region, Tensor, Value, as_matrix, ops, unwrapped

from .affine import Affine, Direct
from .cell_reading import Reading
from .common_rows import with_equal_rows


class IdentityMatrix(Tensor):
    """A stand-in for W, in a cell whose input is already x W. `absorb_input_product` replaces it if it finds W."""

    def __init__(self, size: int, dtype: DType) -> None:
        super().__init__(dtype, (size, size), ("identity", size, dtype))

    def read(self, region: Region) -> np.ndarray:
        rows, columns = (np.arange(span.start, span.stop) for span in region)
        return (rows[:, None] == columns).astype(self.dtype)


def cell_ports(b: Builder, reading: Reading, h: Value | None) -> ops.Ports[Value] | None:
    """The cell's inputs, given which tensor is h. Without an h, `r` is only a placeholder that repeats `w`."""
    width, forms = reading.cell.hidden_size, list(reading.gates.values())
    recurrent = [[p.matrix for p in form.products if unwrapped(p.source) is h] for form in forms]
    if h and (not all(recurrent) or any(unwrapped(d.source) is h for form in forms for d in form.directs)):
        return None
    others = [form._replace(products=tuple(p for p in form.products if unwrapped(p.source) is not h)) for form in forms]
    r = b.transpose(b.concat([total(matrices) for matrices in recurrent], 1)) if h else None
    h0 = as_matrix(b, h, r.shape[1]) if h and r else None
    inputs = _input_and_matrix(b, others, width, h0)
    if inputs is None:
        return None
    x, w = inputs

    def joined(vectors: Iterable[Sequence[Value]]) -> Value:
        return b.concat([total(parts) if parts else b.full([width], 0, x.dtype) for parts in vectors], 0)

    peepholes = [[reading.peepholes[name]] if name in reading.peepholes else [] for name in "ifo"]
    return ops.Ports(
        x,
        w,
        r or w,
        bias=joined(form.biases for form in forms),
        recurrent_bias=joined([*[()] * (len(forms) - 1), reading.recurrent_bias]) if reading.recurrent_bias else None,
        h0=h0,
        c0=reading.c and as_matrix(b, reading.c, width),
        peepholes=b.reshape(joined(peepholes), [3, width]) if reading.peepholes else None,
    )


def total(terms: Iterable[Value]) -> Value:
    return functools.reduce(operator.add, terms)


def _input_and_matrix(b: Builder, forms: list[Affine], width: int, h0: Value | None) -> tuple[Value, Value] | None:
    if any(form.directs for form in forms):
        if not all(form.directs or form.products for form in forms):
            return None
        x = _side_by_side(b, [_computed(b, form) for form in forms])
        return x, b.const(IdentityMatrix(width * len(forms), x.dtype))
    sources = {unwrapped(p.source): p.matrix for form in forms for p in form.products}
    if not sources:
        if h0 is None:
            return None
        return b.full([h0.shape[0], 1], 0, h0.dtype, h0), b.full([width * len(forms), 1], 0, h0.dtype)

    def block(form: Affine, source: Value) -> Value:
        matrices = [p.matrix for p in form.products if unwrapped(p.source) is source]
        return total(matrices) if matrices else b.full(sources[source].shape, 0, source.dtype)

    w = b.concat([b.concat([block(form, source) for form in forms], 1) for source in sources], 0)
    return _side_by_side(b, [as_matrix(b, x, matrix.shape[0]) for x, matrix in sources.items()]), b.transpose(w)


def _computed(b: Builder, form: Affine) -> Value:
    def features(direct: Direct) -> Value:
        part = b.slice(as_matrix(b, direct.source, direct.width), 1, direct.start, direct.stop)
        return part * direct.scale if direct.scale else part

    products = [as_matrix(b, p.source, p.matrix.shape[0]) @ p.matrix for p in form.products]
    return total([*map(features, form.directs), *products])


def _side_by_side(b: Builder, matrices: list[Value]) -> Value:
    return b.concat(with_equal_rows(b, matrices), 1)
