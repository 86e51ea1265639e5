"""Calls the language's own ops and those of aten, on things that may be one of several kinds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mo_rnn.plugin import (
    Builder,
    ConversionError,
    ModelError,
    Origin,
    SourceNode,
    UnsupportedError,
    plugin_skeleton,
)

from ..archive import Archive
from ..aten.dispatch import Call, without_in_place
from ..aten.numbers import ON_NUMBERS
from ..aten.promotion import plain, type_of
from ..dtypes import scalar_type
from ..memory import Spoilt
from ..tensors import Ref, apply, read
from .builtins import BUILTINS
from .code import Code
from .flow import Flow
from .forms import Slot, filled, form_of
from .things import Box, Items, OneOf, Raised, is_constant, is_tuple, narrowed

_QUESTIONS = {"__is__", "__isnot__", "__not__", "len", "dim", "bool", "eq", "ne"}  # they change nothing


class Script(NamedTuple):
    archive: Archive
    code: Code
    constants: Sequence[Any]
    version: int


class Operations(Flow):
    def __init__(self, b: Builder, script: Script, extractor_for: Callable[[SourceNode], Any]) -> None:
        super().__init__(b)
        self.script, self._extractor_for = script, extractor_for
        self._has_cast_to_double = False

    def content(self, thing: Any) -> Any:
        """What a list or a dict holds. Any other thing is its own content."""
        content = narrowed(self.memory, self.memory[thing] if isinstance(thing, Box) else thing)
        if isinstance(content, Spoilt):
            raise content.error()
        return content

    def items(self, thing: Any) -> Sequence[Any]:
        if not is_tuple(content := self.content(thing)):
            raise UnsupportedError(
                "this op is not supported on a list whose length is known only as the model runs",
                hint="Give the sizes that the length depends on with --input.",
            )
        return content

    def _open_choice(self, thing: Any, is_deep: bool) -> OneOf | None:
        thing = narrowed(self.memory, thing)
        thing = narrowed(self.memory, self.memory[thing]) if isinstance(thing, Box) else thing
        if is_deep and is_tuple(thing):
            return next(filter(None, (self._open_choice(item, is_deep) for item in thing)), None)
        return thing if isinstance(thing, OneOf) else None

    def settled(self, things: list[Any], use: Callable[..., Any], is_deep: bool = False) -> Any:
        """`use(*things)`, in a branch for each option of those that are a `OneOf`."""
        if choice := next(filter(None, (self._open_choice(thing, is_deep) for thing in things)), None):
            return self.each_case(choice, lambda: self.settled(things, use, is_deep))
        things = [narrowed(self.memory, thing) for thing in things]
        return use(*(self.content(thing) if isinstance(thing, Spoilt) else thing for thing in things))

    def located_op(self, origin: Origin, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        self.b.origin = origin
        try:
            return self.op(origin.op_type, *arguments, **keywords)
        except ConversionError as error:
            error.node = error.node or origin.label
            raise
        except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError) as error:
            raise ModelError(f"its arguments do not fit the op: {error}", node=origin.label) from error

    def op(self, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        if name in _QUESTIONS and (answers := self._answers(name, arguments)):
            return answers
        if name not in BUILTINS:
            return self._aten(name, arguments, keywords)
        kept = arguments[-1:] if name in ("append", "_set_item") else ()  # these store a choice as it is
        used = list(arguments[: len(arguments) - len(kept)])
        return self.settled(used, lambda *things: self._builtin(name, [*things, *kept], keywords))

    def _builtin(self, name: str, things: list[Any], keywords: dict[str, Any]) -> Any:
        result = BUILTINS[name](self, *things, **keywords)
        return self._aten(name, things, keywords) if result is NotImplemented else result

    def _answers(self, name: str, arguments: Sequence[Any]) -> OneOf | None:
        """A question that has a constant answer for each option needs no branch yet, and a later one learns the tag."""
        choice = next(filter(None, (self._open_choice(thing, False) for thing in arguments)), None)
        if choice is None:
            return None
        answers: list[Any] = [None] * len(choice.options)
        for case in choice.cases(self.memory):
            with self.inside(self.b, self.memory.child()):
                self.memory.cases[choice.tag] = (case,)
                try:
                    answers[case] = self.op(name, *arguments)
                except (ConversionError, Raised, TypeError, AttributeError):
                    return None
        return OneOf(choice.tag, tuple(answers)) if all(map(is_constant, answers)) else None

    def _aten(self, name: str, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        def compute(*things: Any) -> Any:
            given = [self._argument(thing) for thing in things]
            call = Call(op_type, function, given[: len(arguments)], dict(zip(keywords, given[len(arguments) :])))
            self._check_version(call)
            self._check_default_eps(call)
            result = apply(self.b, self.memory, call, is_in_place)
            return Box(Items(result)) if isinstance(result, list) else result

        op_type, is_in_place = without_in_place(name)
        node = SourceNode(self.b.origin.name, op_type, ["x"] * len(arguments), ["y"], keywords)
        function = self._extractor_for(node)
        if function is None and not (op_type in ON_NUMBERS and all(map(is_constant, arguments))):
            hint = "Fill in this plugin, and load it with --extensions FILE.py:\n\n" + plugin_skeleton(
                "torch", [[node]]
            )
            raise UnsupportedError(f"unsupported op: {name}", hint=hint)
        return self.settled([*map(self._as_one_number, arguments), *keywords.values()], compute, is_deep=True)

    def _as_one_number(self, thing: Any) -> Any:
        """A choice between numbers needs no branch, in which a view would become a copy."""
        form = form_of(self.b, self.memory, thing).loosened() if isinstance(thing, OneOf) else None
        return filled(self.b, self.memory, form, thing)[0] if isinstance(form, Slot) else thing

    def _argument(self, thing: Any) -> Any:
        """Lists and tuples become Python's lists."""
        self.spend()
        thing = narrowed(self.memory, thing)
        return (
            [self._argument(x) for x in self.items(thing)]
            if isinstance(thing, Box) or is_tuple(thing)
            else plain(thing)
        )

    def _check_default_eps(self, call: Call) -> None:
        """That of `rms_norm` follows from the float type, which only a weight tells. The code records no types."""
        if call.name == "to":
            codes = [x for x in (*call.arguments, call.keywords.get("dtype")) if type(x) is int]
            self._has_cast_to_double |= scalar_type("name", "float64").code in codes
        elif call.name == "rms_norm" and self._has_cast_to_double and all(x is None for x in call.arguments[2:]):
            raise UnsupportedError("its eps depends on whether it computes in float64", hint="Give it an eps.")

    def _check_version(self, call: Call) -> None:
        """Before file versions 4 and 5, these ops gave other types for integers."""
        if (
            call.name == "div"
            and self.script.version < 4
            and not call.keywords
            and any(isinstance(x, Ref) for x in call.arguments)
        ):
            operands = read(self.b, self.memory, call.arguments)
        elif call.name == "full" and self.script.version < 5 and call.keywords.get("dtype") is None:
            operands = read(self.b, self.memory, call.arguments[1:])
        else:
            return
        if all(type_of(x).kind != "f" for x in operands):
            raise UnsupportedError(
                f"on integers it meant something else in files of version {self.script.version}",
                hint="Load and save the file again with a newer PyTorch.",
            )
