"""Complex numbers: the ops that make and take them, and what the other ops do on them."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from mo_rnn.plugin import (
    Builder,
    Complex,
    UnsupportedError,
    Value,
    einsum,
    extractor_table,
    formulas,
    layers,
    ops,
    shaping,
)

from ..dtypes import SCALAR_TYPES
from .promotion import as_float
from .shapes import broadcast_tensors

_COMPLEX_CODES = [kind.code for kind in SCALAR_TYPES if kind.name.startswith("complex")]

# These take a `Complex` as it is.
_OWN = {"real", "imag", "view_as_real", "angle", "fft_fft", "fft_ifft", "fft_irfft", "_fft_c2r", "_fft_c2c", "istft"}
# These move or add up elements, so they apply to each part alone.
_LINEAR = frozenset(
    """alias cat chunk clone contiguous copy cpu cumsum detach dropout expand expand_as flatten flip index index_select
    lift_fresh_copy mean mT narrow neg new_zeros pad permute repeat reshape resolve_conj resolve_neg roll select
    select_scatter slice slice_scatter split split_with_sizes squeeze stack sum t to _to_copy transpose unbind unflatten
    unsqueeze view _unsafe_view zeros zeros_like empty empty_like constant_pad_nd""".split()
)
_OF_SHAPE = {"size", "sym_size", "numel", "sym_numel"}


def as_complex(b: Builder, x: Any) -> Complex:
    if isinstance(x, Complex):
        return x
    if isinstance(x, complex):
        return Complex(as_float(b, x.real), as_float(b, x.imag))
    return Complex(as_float(b, x), shaping.zeros_like(b, as_float(b, x)))


def _polar(b: Builder, size: Value, angle: Value) -> Complex:
    return Complex(size * b.add(ops.Cos(), angle), size * b.add(ops.Sin(), angle))


def _angle(b: Builder, z: Any) -> Value:
    z = as_complex(b, z)
    return formulas.atan2(b, z.imag, z.real)


def _magnitude(b: Builder, z: Complex) -> Value:
    return b.add(ops.Sqrt(), z.norm())


def _conjugate(b: Builder, z: Any) -> Any:
    return Complex(z.real, -z.imag) if isinstance(z, Complex) else z


def _product(x: Any, y: Any, times: Callable[[Value, Value], Value]) -> Complex:
    if isinstance(x, Value):
        return Complex(times(x, y.real), times(x, y.imag))
    if isinstance(y, Value):
        return Complex(times(x.real, y), times(x.imag, y))
    return Complex(times(x.real, y.real) - times(x.imag, y.imag), times(x.real, y.imag) + times(x.imag, y.real))


def _multiply(b: Builder, *factors: Any) -> Complex:
    x, y = (as_complex(b, x) if isinstance(x, Complex | complex) else as_float(b, x) for x in factors)
    return _product(x, y, operator.mul)


def _einsum(b: Builder, equation: str, tensors: list[Any], *, path: Any = None) -> Complex:
    first = next(index for index, x in enumerate(tensors) if isinstance(x, Complex))

    def summed(part: Value) -> Complex:
        others = [*tensors[:first], part, *tensors[first + 1 :]]
        has_more = any(isinstance(x, Complex) for x in others)
        return _einsum(b, equation, others) if has_more else as_complex(b, einsum(b, equation, others))

    real, imag = summed(tensors[first].real), summed(tensors[first].imag)
    return Complex(real.real - imag.imag, real.imag + imag.real)


def _exp(b: Builder, z: Complex) -> Complex:
    return _polar(b, b.add(ops.Exp(), z.real), z.imag)


def _log(b: Builder, z: Complex) -> Complex:
    return Complex(b.add(ops.Log(), _magnitude(b, z)), _angle(b, z))


def _power(b: Builder, z: Complex, exponent: Any) -> Complex:
    if isinstance(exponent, Complex | complex):
        return _exp(b, _multiply(b, _log(b, as_complex(b, z)), exponent))
    degree = as_float(b, exponent)
    return _polar(b, b.add(ops.Power(), _magnitude(b, z), degree), _angle(b, z) * degree)


def _linear(b: Builder, x: Any, weight: Any, bias: Any = None) -> Complex:
    product = _product(x, weight, lambda x, weight: layers.linear(b, x, weight))
    return product if bias is None else product + as_complex(b, bias)


def _binary(combine: Callable[[Complex, Complex], Complex]) -> Callable[..., Complex]:
    return lambda b, x, y: combine(as_complex(b, x), as_complex(b, y))


_FORMULAS: dict[str, Callable[..., Any]] = {
    "abs": _magnitude,
    "add": _binary(operator.add),
    "sub": _binary(operator.sub),
    "rsub": _binary(lambda x, y: y - x),
    "div": _binary(operator.truediv),
    "reciprocal": lambda b, z: as_complex(b, 1) / z,
    "mul": _multiply,
    "exp": _exp,
    "log": _log,
    "pow": _power,
    "linear": _linear,
    "einsum": _einsum,
    **dict.fromkeys(("conj", "_conj", "conj_physical"), _conjugate),
    **dict.fromkeys(("matmul", "mm", "bmm"), lambda b, x, y: _product(x, y, operator.matmul)),
}

extractor_table(
    "torch",
    {
        "complex": lambda b, real, imag: Complex(*broadcast_tensors(b, [real, imag])),
        "polar": _polar,
        "view_as_complex": Complex.of_pairs,
        "view_as_real": lambda b, z: z.paired(b),
        "real": lambda b, z: as_complex(b, z).real,
        "imag": lambda b, z: z.imag,
        "angle": _angle,
        "conj _conj conj_physical": _conjugate,
    },
)


def _code(name: str, arguments: list[Any], keywords: dict[str, Any]) -> int | None:
    """The element type that the op is asked for."""
    codes = [x for x in arguments[1:] if type(x) is int] if name == "to" else []
    return codes[0] if codes else keywords.get("dtype")


def is_complex(name: str, arguments: list[Any], keywords: dict[str, Any]) -> bool:
    """Whether a call needs `on_complex`."""
    items = (item for x in arguments for item in (x if isinstance(x, list) else [x]))
    has_complex = any(isinstance(item, Complex | complex) for item in items)
    return name not in _OWN and (has_complex or _code(name, arguments, keywords) in _COMPLEX_CODES)


def on_complex(
    b: Builder, name: str, function: Callable[..., Any], arguments: list[Any], keywords: dict[str, Any]
) -> Any:
    """Calls an op that has complex operands, or is asked for a complex result."""
    code = _code(name, arguments, keywords)
    if name in _FORMULAS:
        return _FORMULAS[name](b, *arguments, **keywords)
    if name in _OF_SHAPE:
        return function(b, arguments[0].real, *arguments[1:], **keywords)
    is_cast = name in ("to", "_to_copy", "type_as")
    if is_cast and code in _COMPLEX_CODES:
        return as_complex(b, arguments[0])
    takes_real = code not in (None, *_COMPLEX_CODES) or (is_cast and any(isinstance(x, Value) for x in arguments))
    has_fill = name in ("pad", "constant_pad_nd") and any(isinstance(x, int | float) and x for x in arguments[2:])
    if name not in _LINEAR or takes_real or has_fill or (name == "copy" and isinstance(arguments[0], Value)):
        raise UnsupportedError("this op is not supported on complex numbers")
    if name in ("cat", "stack"):
        arguments = [[as_complex(b, x) for x in arguments[0]], *arguments[1:]]
    elif name in ("copy", "select_scatter", "slice_scatter"):
        arguments = [*(as_complex(b, x) for x in arguments[:2]), *arguments[2:]]
    keywords = {key: value for key, value in keywords.items() if key != "dtype"}
    real, imag = (function(b, *_parts(arguments, part), **keywords) for part in ("real", "imag"))
    return list(map(Complex, real, imag)) if isinstance(real, list) else Complex(real, imag)


def _parts(x: Any, part: str) -> Any:
    if isinstance(x, list):
        return [_parts(item, part) for item in x]
    return getattr(x, part) if isinstance(x, Complex) else x
