"""Symbolic dimensions: integer polynomials over symbols and a few functions of them.

A `Dim` is an `int` or an `Expr`. An expression that reduces to a number is always an `int`, so `==` means "provably
equal", and `!=` only "not known to be equal". Order is asked with `at_most`.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from ..errors import ShapeError

_serials = itertools.count()
_DEEPEST_CALL = 10  # past it an expression is as good as unknown, and slow to compare
_DEEPEST_PROOF = 4
_LONGEST_PROOF = 500  # steps; a sum of many calls has too many cases to try them all


class Symbol:
    """One unknown integer. `of_input` marks a free dimension of a model input, which any graph may refer to."""

    __slots__ = ("high", "key", "low", "name", "of_input", "serial")
    depth = 0

    def __init__(self, name: str = "", low: float = 0, high: float = math.inf, of_input: bool = False) -> None:
        self.serial = next(_serials)
        self.name, self.low, self.high, self.of_input = name, low, high, of_input
        self.key: tuple[Any, ...] = ("", self.serial)

    def __repr__(self) -> str:
        return self.name or f"?{self.serial}"


class Call:
    """`floordiv`, `min`, `max` or `broadcast` of dimensions, where it does not reduce to a polynomial."""

    __slots__ = ("args", "depth", "function", "high", "key", "low")

    def __init__(self, function: str, args: tuple[Dim, ...], low: float, high: float) -> None:
        self.function, self.args, self.low, self.high = function, args, low, high
        self.key: tuple[Any, ...] = (function, tuple(map(_sort_key, args)))
        self.depth: int = 1 + max(atom.depth for arg in args for atom in _atoms(arg))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Call) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return f"{self.function}({', '.join(map(str, self.args))})"


Atom: TypeAlias = Symbol | Call
Monomial: TypeAlias = tuple[Atom, ...]


class Expr:
    """A sum of `terms`, each a product of atoms with an integer coefficient."""

    __slots__ = ("_hash", "terms")

    def __init__(self, terms: dict[Monomial, int]) -> None:
        self.terms = terms
        self._hash = hash(frozenset(terms.items()))

    def __add__(self, other: Dim) -> Dim:
        return self if other == 0 else _polynomial([*self.terms.items(), *_terms(other).items()])

    def __mul__(self, other: Dim) -> Dim:
        if other == 1:
            return self
        return _polynomial(
            (tuple(sorted(left + right, key=lambda atom: atom.key)), a * b)
            for left, a in self.terms.items()
            for right, b in _terms(other).items()
        )

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return _floordiv(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return _floordiv(other, self)

    def __mod__(self, other: Dim) -> Dim:
        return self - self // other * other

    def __rmod__(self, other: Dim) -> Dim:
        return other - other // self * self

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Expr) and self.terms == other.terms)

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        products = (
            [str(factor)] * (factor != 1 or not atoms) + [*map(repr, atoms)] for atoms, factor in self.terms.items()
        )
        return "+".join("*".join(product) for product in products).replace("+-", "-")


Dim: TypeAlias = int | Expr
Shape: TypeAlias = tuple[Dim, ...]


def unknown(name: str = "", low: float = 0, high: float = math.inf, of_input: bool = False) -> Expr:
    """A new symbol, equal to nothing else. By default it is a size, so not negative."""
    return Expr({(Symbol(name, low, high, of_input),): 1})


def unknown_up_to(size: Dim) -> Dim:
    """A new size that cannot exceed `size`."""
    _, high = bounds(size)
    return unknown(high=high) if high else 0


def next_serial() -> int:
    """Symbols made from now on have a greater serial than this."""
    return next(_serials)


def as_atom(dim: Dim) -> Atom | None:
    if isinstance(dim, Expr) and len(dim.terms) == 1:
        ((atoms, factor),) = dim.terms.items()
        if factor == 1 and len(atoms) == 1:
            return atoms[0]
    return None


class Ratio(NamedTuple):
    """(size * factor + offset) // divisor"""

    size: Expr
    factor: int
    offset: int
    divisor: int


def as_ratio(atom: Atom | None) -> Ratio | None:
    if not isinstance(atom, Call) or atom.function != "floordiv":
        return None
    dividend, divisor = atom.args
    terms = dict(_terms(dividend))
    offset = terms.pop((), 0)
    if len(terms) != 1 or not isinstance(divisor, int) or divisor < 1:
        return None
    ((atoms, factor),) = terms.items()
    return Ratio(Expr({atoms: 1}), factor, offset, divisor)


class Line(NamedTuple):
    """(size * factor + offset) / divisor, which leaves no remainder. The inputs' shapes determine the offset."""

    factor: int
    offset: Dim
    divisor: int


def in_terms_of(dim: Dim, size: Dim) -> Line | None:
    """How `dim` follows from a `size` that is a sum or a product, where both depend on the data."""
    for atoms, divisor in _terms(size).items() if not as_atom(size) else ():
        factor = _terms(dim).get(atoms)
        if factor and not follows_from_inputs(Expr({atoms: 1})):
            common = math.gcd(factor, divisor) * (1 if divisor > 0 else -1)
            factor, divisor = factor // common, divisor // common
            offset = dim * divisor - size * factor
            return Line(factor, offset, divisor) if follows_from_inputs(offset) else None
    return None


def symbols(dim: Dim) -> Iterator[Symbol]:
    for atom in _atoms(dim):
        if isinstance(atom, Symbol):
            yield atom
        else:
            for arg in atom.args:
                yield from symbols(arg)


def follows_from_inputs(dim: Dim) -> bool:
    """Whether the shapes of the model's inputs alone determine it."""
    return isinstance(dim, int) or all(symbol.of_input for symbol in symbols(dim))


def substitute(dim: Dim, values: Mapping[Symbol, Dim]) -> Dim:
    def value_of(atom: Atom) -> Dim:
        if isinstance(atom, Symbol):
            return values.get(atom, Expr({(atom,): 1}))
        return _FUNCTIONS[atom.function](*(substitute(arg, values) for arg in atom.args))

    return _rebuilt(dim, value_of)


def as_given_by(symbol: Symbol, dim: Dim) -> Dim:
    """`dim`, if the operands of each broadcast in it are equal. The operand that has `symbol` stands for them all."""

    def value_of(atom: Atom) -> Dim:
        if isinstance(atom, Symbol):
            return Expr({(atom,): 1})
        args = [as_given_by(symbol, arg) for arg in atom.args]
        own = [arg for arg in args if atom.function == "broadcast" and symbol in symbols(arg)]
        return own[0] if own else _FUNCTIONS[atom.function](*args)

    return _rebuilt(dim, value_of)


def _rebuilt(dim: Dim, value_of: Callable[[Atom], Dim]) -> Dim:
    return sum(factor * product(map(value_of, atoms)) for atoms, factor in _terms(dim).items())


def product(dims: Iterable[Dim]) -> Dim:
    result: Dim = 1
    for dim in dims:
        result = result * dim
    return result


def bounds(dim: Dim) -> tuple[float, float]:
    if isinstance(dim, int):
        return dim, dim
    low: float = 0
    high: float = 0
    for atoms, factor in dim.terms.items():
        ends: list[float] = [factor]
        for atom in atoms:
            ends = [a * b if a and b else 0 for a in (min(ends), max(ends)) for b in (atom.low, atom.high)]
        low, high = low + min(ends), high + max(ends)
    return low, high


def at_most(a: Dim, b: Dim) -> bool:
    """Whether a <= b is certain."""
    if isinstance(a, int) and isinstance(b, int):
        return a <= b
    return _never_negative(b - a, _DEEPEST_PROOF, itertools.count())


def minimum(a: Dim, b: Dim) -> Dim:
    if at_most(a, b):
        return a
    return b if at_most(b, a) else _call("min", _in_order([a, b]), *map(min, bounds(a), bounds(b)))


def maximum(a: Dim, b: Dim) -> Dim:
    if at_most(b, a):
        return a
    return b if at_most(a, b) else _call("max", _in_order([a, b]), *map(max, bounds(a), bounds(b)))


def broadcast(*dims: Dim) -> Dim:
    """The dimension that results when these broadcast against each other."""
    rest = [dim for dim in dict.fromkeys(dims) if dim != 1]
    if len(rest) <= 1:
        return rest[0] if rest else 1
    if numbers := [dim for dim in rest if isinstance(dim, int)]:
        if len(numbers) > 1:
            raise ShapeError(f"dimensions {numbers[0]} and {numbers[1]} do not broadcast")
        return numbers[0]
    parts: list[Dim] = []
    for dim in rest:
        atom = as_atom(dim)
        parts += atom.args if isinstance(atom, Call) and atom.function == "broadcast" else [dim]
    lows, highs = zip(*map(bounds, parts))
    return _call("broadcast", _in_order(parts), max(min(lows), 0), max(highs))


def may_equal(a: Dim, b: Dim) -> bool:
    if a == b:
        return True
    low, high = bounds(a - b)
    return low <= 0 <= high


def divides(factor: Dim, multiple: Dim) -> bool:
    """Whether `multiple` is certainly `factor` times something."""
    leading = max(_terms(factor).items(), key=lambda term: len(term[0]))
    return multiple == 0 or (factor != 0 and _whole_quotient(multiple, _polynomial([leading])) * factor == multiple)


def knowledge(dim: Dim) -> int:
    """How well a dimension is known: 2 for a number, 1 if the input shapes determine it, and 0 otherwise."""
    return 2 if isinstance(dim, int) else int(follows_from_inputs(dim))


def _terms(dim: Dim) -> dict[Monomial, int]:
    return dim.terms if isinstance(dim, Expr) else {(): int(dim)}


def _atoms(dim: Dim) -> Iterator[Atom]:
    return itertools.chain.from_iterable(_terms(dim))


def _sort_key(dim: Dim) -> tuple[Any, ...]:
    return tuple(sorted((tuple(atom.key for atom in atoms), factor) for atoms, factor in _terms(dim).items()))


def _in_order(dims: list[Dim]) -> tuple[Dim, ...]:
    return tuple(sorted(dict.fromkeys(dims), key=_sort_key))


def _polynomial(terms: Iterable[tuple[Monomial, int]]) -> Dim:
    total: dict[Monomial, int] = {}
    for atoms, factor in terms:
        total[atoms] = total.get(atoms, 0) + factor
    total = {atoms: factor for atoms, factor in total.items() if factor}
    if len(total) > 32 or any(len(atoms) > 16 for atoms in total):
        return unknown("", *bounds(Expr(total)))
    return Expr(total) if any(total) else total.get((), 0)


def _call(function: str, args: tuple[Dim, ...], low: float, high: float) -> Dim:
    call = Call(function, args, low, high)
    return unknown("", low, high) if call.depth > _DEEPEST_CALL else Expr({(call,): 1})


def _never_negative(dim: Dim, depth: int, steps: Iterator[int]) -> bool:
    if bounds(dim)[0] >= 0:
        return True
    for atoms, factor in _terms(dim).items() if depth else ():
        if len(atoms) != 1 or not isinstance(call := atoms[0], Call):
            continue
        if next(steps) >= _LONGEST_PROOF:
            return False
        rest = dim - Expr({atoms: factor})
        if call.function in ("min", "max"):
            enough = all if (call.function == "min") == (factor > 0) else any
            if enough(_never_negative(rest + factor * arg, depth - 1, steps) for arg in call.args):
                return True
        elif call.function == "floordiv" and isinstance(divisor := call.args[1], int) and divisor > 0:
            dropped = divisor - 1 if factor > 0 else 0  # the remainder that makes the whole least
            if _never_negative(rest * divisor + factor * (call.args[0] - dropped), depth - 1, steps):
                return True
    return False


def _floordiv(a: Dim, b: Dim) -> Dim:
    if b == 0:
        raise ShapeError("a dimension is divided by zero")
    if isinstance(a, int) and isinstance(b, int):
        return a // b
    if a == b:
        return 1
    whole = _whole_quotient(a, b)
    rest = a - whole * b
    low, high = bounds(rest)
    if isinstance(rest, int) and (isinstance(b, int) or rest == 0):
        return whole + (rest // b if rest else 0)
    if isinstance(b, int) and b > 0:
        low, high = (end // b if math.isfinite(end) else end for end in (low, high))
    elif low >= 0 and at_most(0, b):
        low = 0
    else:
        low, high = -math.inf, math.inf
    return whole + _call("floordiv", (rest, b), low, high)


def _whole_quotient(a: Dim, b: Dim) -> Dim:
    """The terms of `a` that a one-term `b` divides, divided by it."""
    if len(_terms(b)) > 1:
        return 0
    ((divisors, divisor),) = _terms(b).items()
    quotient = []
    for atoms, factor in _terms(a).items():
        left = list(atoms)
        for atom in divisors:
            if atom in left:
                left.remove(atom)
        if len(left) == len(atoms) - len(divisors) and factor % divisor == 0:
            quotient.append((tuple(left), factor // divisor))
    return _polynomial(quotient)


_FUNCTIONS: dict[str, Callable[..., Dim]] = {
    "floordiv": _floordiv,
    "min": minimum,
    "max": maximum,
    "broadcast": broadcast,
}
