"""A complex tensor, held as two real ones."""

from __future__ import annotations

from typing import NoReturn

from ..errors import UnsupportedError
from ..graph.builder import Builder
from ..graph.graph import Value
from .shaping import is_zeros


class Complex:
    __slots__ = ("imag", "real")

    def __init__(self, real: Value, imag: Value) -> None:
        self.real, self.imag = real, imag

    def __getattr__(self, name: str) -> NoReturn:
        """Reports an unsupported op. This is reached when an extractor treats a `Complex` as a `Value`."""
        raise UnsupportedError("this op is not supported on complex numbers")

    def __add__(self, other: Complex) -> Complex:
        return Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: Complex) -> Complex:
        return Complex(self.real - other.real, self.imag - other.imag)

    def __neg__(self) -> Complex:
        return Complex(-self.real, -self.imag)

    def __mul__(self, other: Complex) -> Complex:
        if is_zeros(other.imag):
            return Complex(self.real * other.real, self.imag * other.real)
        return Complex(self.real * other.real - self.imag * other.imag, self.real * other.imag + self.imag * other.real)

    def __truediv__(self, other: Complex) -> Complex:
        product, norm = self * Complex(other.real, -other.imag), other.norm()
        return Complex(product.real / norm, product.imag / norm)

    def norm(self) -> Value:
        """The square of the absolute value."""
        return self.real * self.real + self.imag * self.imag

    def paired(self, b: Builder) -> Value:
        """One real tensor with a last axis of 2, as the Fourier ops take it."""
        return b.stack([self.real, self.imag], -1)

    @staticmethod
    def of_pairs(b: Builder, pairs: Value) -> Complex:
        return Complex(*b.unstack(pairs, -1))
