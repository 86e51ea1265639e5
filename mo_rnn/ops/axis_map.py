"""Axis maps, by which an op says what it does to each axis. Streaming, resizing, batching and rewrites read them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import Enum
from typing import NamedTuple, TypeAlias

from ..types.dims import Shape


class Effect(Enum):
    """Which steps along an axis of the inputs make step i of the outputs."""

    KEPT = "step i alone, by the same function for every i"
    FORWARD = "the steps up to i"
    BACKWARD = "the steps from i on"
    REGROUPED = "the elements keep their order, and the axis is merged or split"
    MIXED = "any steps, in any way"


class Shifted(NamedTuple):
    """The effect of padding, cropping or a sliding window.

    The axis gains `before` steps in front and `after` steps at the end; a negative number crops. Step i of the output
    is made from `reach` + 1 steps, starting at step i * `stride` - `before` of the input. `fill` is the number that the
    padding holds, or None if it is not known to be one number.
    """

    before: int
    after: int
    reach: int = 0
    stride: int = 1
    fill: float | None = None


class Last(NamedTuple):
    """The effect of reading only the last `steps` steps."""

    steps: int


class Expanded(NamedTuple):
    """The effect of upsampling: each step becomes `steps` steps, and the axis then gains `after` steps at the end.

    Each step also reads the `reach` steps before it. Steps before the first one count as zeros.
    """

    steps: int
    reach: int = 0
    after: int = 0


AnyEffect: TypeAlias = Effect | Shifted | Last | Expanded


class Axis(NamedTuple):
    """One axis on its way through an op. `inputs` and `outputs` map each port that has it to its number there.

    An input that broadcasts along the axis is not listed.
    """

    inputs: Mapping[int, int]
    outputs: Mapping[int, int]
    effect: AnyEffect = Effect.KEPT


AxisMap: TypeAlias = Sequence[Axis]  # an axis that is not listed is mixed


def same_axes(
    rank: int, effects: Mapping[int, AnyEffect] = {}, inputs: Collection[int] = (0,), outputs: Collection[int] = (0,)
) -> list[Axis]:
    """The map of an op whose axes stay in place. Each is kept, unless `effects` gives it another effect."""
    return [
        Axis(dict.fromkeys(inputs, axis), dict.fromkeys(outputs, axis), effects.get(axis, Effect.KEPT))
        for axis in range(rank)
    ]


def mixing(*axes: int) -> dict[int, AnyEffect]:
    """The `effects` of an op that mixes these axes."""
    return dict.fromkeys(axes, Effect.MIXED)


def moved_axes(sources: Iterable[int], targets: Iterable[int], port: int = 0) -> list[Axis]:
    """The map in which axis `sources[i]` of the input at `port` is kept as axis `targets[i]` of the output."""
    return [Axis({port: source}, {0: target}) for source, target in zip(sources, targets)]


def broadcast_axes(*shapes: Shape) -> list[Axis]:
    """The map of an op whose inputs broadcast against each other as in NumPy."""
    rank, axes = max(map(len, shapes)), []
    for axis in range(-rank, 0):
        sizes = {port: shape[axis] for port, shape in enumerate(shapes) if len(shape) >= -axis}
        ports = [port for port, size in sizes.items() if size != 1] or list(sizes)
        axes.append(Axis({port: axis + len(shapes[port]) for port in ports}, {0: axis + rank}))
    return axes


def shifted(before: int, after: int, reach: int = 0, stride: int = 1, fill: float | None = None) -> AnyEffect:
    """Returns a `Shifted`, or `Effect.KEPT` if that would change nothing."""
    return Shifted(before, after, reach, stride, fill) if before or after or reach or stride > 1 else Effect.KEPT
