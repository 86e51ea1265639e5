"""The sizes of a model's inputs, as its file declares them and as the user wants them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from ..analysis.roles import InputAxis, Roles
from ..errors import OptionError
from ..options import Between, Dimension, InputSpec
from ..source.model import SourceInput


class InputSizes:
    """Knows two sizes for each axis of an input: the one `in_file` and the `wanted` one. None means free."""

    def __init__(self, specs: Mapping[str, InputSpec], declared: Mapping[str, SourceInput]) -> None:
        self._specs, self._declared = specs, declared
        self._held: dict[InputAxis, int] = {}
        self._wanted = {
            InputAxis(name, axis): size
            for name, spec in specs.items()
            if spec.value is None and spec.shape and len(declared[name].shape or spec.shape) == len(spec.shape)
            for axis, size in enumerate(spec.shape)
        }

    def in_file(self, axis: InputAxis) -> int | None:
        shape = self._declared[axis.input].shape
        return self._held.get(axis, shape[axis.axis] if shape else None)

    def as_in_file(self, axes: Iterable[InputAxis]) -> dict[InputAxis, Dimension]:
        return {axis: self.in_file(axis) for axis in axes}

    def wanted(self, axis: InputAxis) -> Dimension:
        return self._wanted.get(axis, self.in_file(axis))

    @property
    def changed(self) -> list[InputAxis]:
        """The axes that the file fixes, and for which another size is wanted."""
        return list(self.changes_with({}))

    def changes_with(self, sizes: Mapping[InputAxis, Dimension]) -> dict[InputAxis, Dimension]:
        """The axes that would be `changed` if `sizes` were wanted, each with its new size."""
        wanted = {**self._wanted, **sizes}
        return {axis: size for axis, size in wanted.items() if self.in_file(axis) not in (None, size)}

    def is_free_in_file(self, axis: InputAxis) -> bool:
        return self.in_file(axis) is None

    def hold(self, lengths: Mapping[InputAxis, range]) -> None:
        """Limits axes that the file calls free to the `lengths` that its ops hold.

        Where the user asks for a size, the file counts as fixed at the longest of them, and is resized from there.
        """
        for axis, own in lengths.items():
            if len(own) == 1 or axis in self._wanted:
                self._held[axis] = own[-1]
            self._wanted.setdefault(axis, self._held.get(axis, Between(own[0], own[-1])))

    def narrowed(self) -> list[InputAxis]:
        """The axes that the file leaves free and the user fixes.

        If the file gives an input no shape at all, only axes of size 1 count, and not the last axis.
        """
        fixed = [axis for axis, size in self._wanted.items() if isinstance(size, int) and self.in_file(axis) is None]
        inner_ones = [
            axis for axis in fixed if self._wanted[axis] == 1 and axis._replace(axis=axis.axis + 1) in self._wanted
        ]
        return [axis for axis in fixed if self._declared[axis.input].shape or axis in inner_ones]

    def free_axes(self, roles: Roles) -> list[InputAxis]:
        """The axes that may have any size, and so may be a stream's time.

        Those are the ones that the user frees or changes. If no layer steps along any of them in an input, the axes
        that the file leaves free in that input count too.
        """
        free: list[InputAxis] = []
        for name in roles.inputs:
            axes = roles.axes_of(name)
            by_user = [axis for axis in axes if axis in self.changed or not isinstance(self.wanted(axis), int)]
            by_file = [axis for axis in axes if self._declared[name].shape and self.in_file(axis) is None]
            free += by_user if any(map(roles.is_stepped, by_user)) else dict.fromkeys(by_user + by_file)
        return free

    def set_batch(self, axes: Sequence[InputAxis], size: int) -> None:
        if not axes:
            raise OptionError(
                "--batch: no input has an axis that becomes the batch", hint="Name the axis n in --layout."
            )
        for axis in axes:
            if isinstance(given := self._wanted.get(axis), int) and given != size:
                raise OptionError(
                    f"--batch contradicts the shape given for {axis.input!r}, whose axis {axis.axis} it is"
                )
            self._wanted[axis] = size

    def specs_with(self, sizes: Mapping[InputAxis, Dimension]) -> tuple[InputSpec, ...]:
        """The items of `--input` that ask for the wanted sizes, with `sizes` taking precedence."""
        specs = dict(self._specs)
        for axis, size in {**self._wanted, **sizes}.items():
            spec = specs.get(axis.input, InputSpec(axis.input))
            shape = list(spec.shape or self._declared[axis.input].shape or ())
            shape[axis.axis] = size
            specs[axis.input] = spec.replace(shape=tuple(shape))
        others = {name: InputSpec(name) for name in self._declared if name not in self._specs}
        last = max((index for index, name in enumerate(others, 1) if name in specs), default=0)
        return tuple(specs.get(name) or others[name] for name in [*self._specs, *list(others)[:last]])
