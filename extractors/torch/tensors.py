"""Tensors as a program holds them, so that a write in place reaches every view of the same storage."""

from __future__ import annotations

from typing import Any

from mo_rnn.plugin import I64, Builder, Complex, ModelError, UnsupportedError, Value

from .aten.dispatch import Call
from .aten.making import converted
from .aten.numbers import GIVE_INTEGERS, ON_NUMBERS
from .aten.packed import BatchSizes, PackedData
from .aten.promotion import plain
from .memory import Cell, Memory, Spoilt, now
from .views import ALIASES, SAME, VIEWS, View, may_be_view

TENSOR_KINDS = (Value, Complex, PackedData, BatchSizes)
_GIVE_NUMBERS = {"size", "sym_size", "numel", "sym_numel", "item", "_local_scalar_dense"}


class Ref:
    """A tensor: `views`, one after another, of what `storage` holds. It is `value` for as long as that is `base`."""

    __slots__ = ("base", "born", "storage", "value", "views")

    def __init__(self, value: Any, storage: Cell | None = None, views: tuple[View, ...] = (), base: Any = None) -> None:
        self.value, self.storage, self.views, self.born = value, storage or Cell(value), views, now()
        self.base = value if base is None else base

    def peek(self, b: Builder, memory: Memory) -> Any:
        """Its value by now, which may be `Spoilt`."""
        value = memory[self.storage]
        if value is self.base:
            return self.value
        for view in () if isinstance(value, Spoilt) else self.views:
            value = view.of(b, value)
        return value

    def write(self, b: Builder, memory: Memory, new: Any) -> None:
        chain = [memory[self.storage]]
        for view in self.views[:-1]:
            chain.append(view.of(b, chain[-1]))
        for view, x in reversed(list(zip(self.views, chain))):
            new = view.written(b, x, new)
        memory.write(self.storage, new)


def read(b: Builder, memory: Memory, thing: Any) -> Any:
    """An argument as an extractor takes it."""
    if type(thing) is list:
        return [read(b, memory, item) for item in thing]
    value = thing.peek(b, memory) if isinstance(thing, Ref) else thing
    if isinstance(value, Spoilt):
        raise value.error()
    return value


def apply(b: Builder, memory: Memory, call: Call, is_in_place: bool = False) -> Any:
    """Calls an op whose tensors are `Ref`s, as those of the result are. A bare `Value` is a number."""
    given = call.arguments
    keywords = {name: read(b, memory, x) for name, x in call.keywords.items()}
    call = Call(call.name, call.function, read(b, memory, given), keywords)
    result = call.compute(b)
    first = given[0] if given else None
    if call.name in _GIVE_NUMBERS:
        return [plain(size) for size in result] if isinstance(result, list) else plain(result)
    if call.name in ON_NUMBERS and not any(isinstance(x, Ref) for x in given):
        return plain(b.cast(result, I64) if call.name in GIVE_INTEGERS and isinstance(result, Value) else result)
    if call.name in ALIASES and isinstance(first, Ref) and not is_in_place:
        return Ref(first.value, first.storage, first.views, first.base)
    if call.name in SAME:
        return first
    if is_in_place:
        return _stored(b, memory, call, first, result)
    if call.name in VIEWS and isinstance(first, Ref) and not isinstance(call.arguments[0], BatchSizes):
        if isinstance(result, list):
            return [_view(memory, first, call, part, index) for index, part in enumerate(result)]
        return _view(memory, first, call, result)
    refs = _held(result)
    sources = given[1] if call.name == "einsum" else first if isinstance(first, list) else [first]
    if may_be_view(call.name, len(sources)) and not _is_converted(call.arguments[0], result):
        for source, ref in zip(sources, refs if isinstance(first, list) else [refs]):
            memory.link(ref.storage, [source.storage] if isinstance(source, Ref) else [])
    return refs


def _held(result: Any) -> Any:
    if type(result) in (tuple, list):
        return type(result)(map(_held, result))
    return Ref(result) if isinstance(result, TENSOR_KINDS) else result


def _is_converted(x: Any, result: Any) -> bool:
    return isinstance(x, Value) and isinstance(result, Value) and x.dtype != result.dtype


def _view(memory: Memory, source: Ref, call: Call, value: Any, part: int | None = None) -> Ref:
    step = View(call._replace(arguments=call.arguments[1:]), part)
    return Ref(value, source.storage, (*source.views, step), memory[source.storage])


def _stored(b: Builder, memory: Memory, call: Call, target: Any, result: Any) -> Ref:
    if not isinstance(target, Ref):
        raise ModelError("it writes to what is not a tensor")
    if call.name in VIEWS:  # such as unsqueeze_, which changes how the tensor sees its storage
        if target.born < memory.since or not target.storage.born:
            raise UnsupportedError("it reshapes in place a tensor from outside its loop, branch or call")
        view = _view(memory, target, call, result)
        target.value, target.views, target.base = view.value, view.views, view.base
    else:
        old = call.arguments[0]
        target.write(b, memory, converted(b, result, old.dtype) if isinstance(old, Value) else result)
    return target
