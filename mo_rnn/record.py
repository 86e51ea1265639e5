"""Frozen data classes that cost nothing to define.

`dataclasses` compiles code for each class, which for a hundred ops would be a third of a small conversion's time.
"""

from __future__ import annotations

from typing import Any, ClassVar, Self, dataclass_transform


@dataclass_transform(frozen_default=True)
class Record:
    """Annotated attributes are fields, and their values in the class body are defaults. Compared by value."""

    fields: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        own = [name for name, hint in cls.__annotations__.items() if "ClassVar" not in str(hint)]
        cls.fields = tuple(dict.fromkeys([*cls.fields, *own]))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        state, fields = self.__dict__, self.fields
        state.update(zip(fields, args), **kwargs)
        if kwargs or len(args) != len(fields):
            if len(args) > len(fields) or not kwargs.keys() <= set(fields[len(args) :]):
                raise TypeError(f"{type(self).__name__} has the fields {fields}, but got {args} and {kwargs}")
            try:
                args = tuple([getattr(self, name) for name in fields])
            except AttributeError as missing:
                raise TypeError(f"{type(self).__name__} needs a value for {missing.name!r}") from None
        state["_key"] = (type(self), args)

    def replace(self, **changes: Any) -> Self:
        return type(self)(**(self.as_dict() | changes))

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.fields}

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is frozen; use replace()")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self.__dict__["_key"] == other.__dict__["_key"]

    def __hash__(self) -> int:
        return hash(self.__dict__["_key"])

    def __repr__(self) -> str:
        changed = (f"{name}={value!r}" for name, value in self.as_dict().items() if name in self.__dict__)
        return f"{type(self).__name__}({', '.join(changed)})"
