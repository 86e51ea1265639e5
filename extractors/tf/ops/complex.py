"""The ops that make and take complex tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from mo_rnn.plugin import Builder, Complex, Value, formulas, fourier, ops, shaping

from ..attributes import ElementType
from . import tf_op


def on_each_part(function: Callable[..., Any]) -> Callable[..., Any]:
    """Lets an extractor that only moves elements take complex tensors too."""

    @functools.wraps(function)
    def extract(b: Builder, *inputs: Any, **attributes: Any) -> Any:
        if Complex not in map(type, inputs):
            return function(b, *inputs, **attributes)
        real, imag = (
            function(b, *(getattr(x, part) if isinstance(x, Complex) else x for x in inputs), **attributes)
            for part in ("real", "imag")
        )
        return list(map(Complex, real, imag)) if isinstance(real, tuple) else Complex(real, imag)

    return extract


@tf_op("Complex")
def make_complex(b: Builder, real: Value, imag: Value, *, Tout: ElementType = "") -> Complex:
    return Complex(b.broadcast(real, b.shape(imag)), b.broadcast(imag, b.shape(real)))


@tf_op("Real")
def real_part(b: Builder, z: Complex, *, Tout: ElementType = "") -> Value:
    return z.real


@tf_op("Imag")
def imaginary_part(b: Builder, z: Complex, *, Tout: ElementType = "") -> Value:
    return z.imag


@tf_op("Conj")
def conjugate(b: Builder, z: Complex) -> Complex:
    return Complex(z.real, -z.imag)


@tf_op("ComplexAbs")
def magnitude(b: Builder, z: Complex, *, Tout: ElementType = "") -> Value:
    return b.add(ops.Sqrt(), z.norm())


@tf_op("Angle")
def angle(b: Builder, z: Complex, *, Tout: ElementType = "") -> Value:
    return formulas.atan2(b, z.imag, z.real)


@tf_op("FFT")
def fft(b: Builder, z: Complex) -> Complex:
    return Complex.of_pairs(b, b.add(ops.DFT(z.real.rank - 1), z.paired(b)))


@tf_op("IFFT")
def ifft(b: Builder, z: Complex) -> Complex:
    return Complex.of_pairs(b, b.add(ops.IDFT(z.real.rank - 1), z.paired(b)))


@tf_op("RFFT")
def rfft(b: Builder, x: Value, length: Value) -> Complex:
    return Complex.of_pairs(b, b.add(ops.RDFT(x.rank - 1), shaping.fit(b, x, -1, b.scalar(length))))


@tf_op("IRFFT")
def irfft(b: Builder, z: Complex, length: Value) -> Value:
    return fourier.real_inverse(b, z.paired(b), z.real.rank - 1, b.scalar(length))
