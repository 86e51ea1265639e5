"""Which ops give a view of their input, and how a write through each reaches that input."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from mo_rnn.plugin import Builder, Complex, Value

from .aten import shapes, slicing
from .aten.dispatch import Call
from .aten.indexing import transposed_back, with_picked
from .aten.promotion import plain


def _reshaped(b: Builder, x: Value, new: Value, *arguments: Any) -> Value:
    return shapes.reshape_as(b, new, x)


def _narrowed(b: Builder, x: Value, new: Value, dim: int, start: Any, length: Any) -> Value:
    first = slicing.from_start(b, x, dim, start)
    return slicing.with_slice(b, x, new, dim, first, plain(b.scalar(first) + b.scalar(length)))


def _permuted(b: Builder, x: Value, new: Value, dims: list[int]) -> Value:
    return transposed_back(b, new, [axis % x.rank for axis in dims])


# Each takes the input, the view's new value, and the view's other arguments.
_WRITES: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(("view", "view_as", "_unsafe_view", "squeeze", "unsqueeze", "unflatten"), _reshaped),
    **dict.fromkeys(("transpose", "swapaxes", "swapdims", "mT"), lambda b, x, *view: shapes.transpose(b, *view)),
    **dict.fromkeys(("t", "numpy_T"), lambda b, x, new: b.transpose(new)),
    "permute": _permuted,
    "select": slicing.with_selected,
    "slice": slicing.with_slice,
    "narrow": _narrowed,
}
SPLITS = {"unbind", "split", "split_with_sizes", "chunk", "tensor_split"}
SPLITS |= {"unsafe_split", "unsafe_split_with_sizes", "unsafe_chunk"}
VIEWS = {*_WRITES, *SPLITS, "expand", "expand_as", "broadcast_to", "movedim", "moveaxis", "unfold", "diagonal"}
# These return the very tensor that they get. `ALIASES` return a second one, so reshaping it in place spares the first.
ALIASES = {"alias", "detach"}
SAME = {*ALIASES, "cpu", "cuda", "lift_fresh", "positive", "resolve_conj", "resolve_neg"}
SAME |= {"dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout"}
# Whether these share memory depends on strides or widths, which the graph does not have; or they take complex apart.
MAYBE_VIEWS = {"reshape", "reshape_as", "flatten", "ravel", "contiguous", "to", "type_as", "as_tensor"}
MAYBE_VIEWS |= {"real", "imag", "view_as_real", "view_as_complex", "conj", "_conj", "broadcast_tensors", "meshgrid"}


def may_be_view(name: str, operands: int) -> bool:
    """An einsum of one operand may only move its axes."""
    return name in MAYBE_VIEWS or (name, operands) == ("einsum", 1)


class View(NamedTuple):
    """A `call` without its first argument. `part` tells which of a split's results it is."""

    call: Call
    part: int | None = None

    def of(self, b: Builder, x: Any) -> Any:
        result = self._on(b, x)
        return result if self.part is None else result[self.part]

    def _on(self, b: Builder, x: Any) -> Any:
        return self.call._replace(arguments=[x, *self.call.arguments]).compute(b)

    def written(self, b: Builder, x: Any, new: Any) -> Any:
        """`x`, after this view of it has become `new`."""
        if isinstance(x, Complex):
            return Complex(self.written(b, x.real, new.real), self.written(b, x.imag, new.imag))
        name, _, arguments, _ = self.call
        if name in _WRITES:
            return _WRITES[name](b, x, new, *arguments)
        if self.part is not None:
            parts = self._on(b, x)
            parts[self.part] = new
            return b.stack(parts, [*arguments, 0][0]) if name == "unbind" else b.concat(parts, [*arguments, 0][1])
        return with_picked(b, x, new, lambda places: self.of(b, places))
