"""A model, how to convert it, and what its IR must compute."""

from typing import NamedTuple

import onnx


class Run(NamedTuple):
    """Calls on a fresh state, each with a value for every input of the source."""

    about: str
    calls: list
    answers: list  # results by output name; the IR must give all the results of one answer


class Case(NamedTuple):
    group: str
    blocks: list
    proto: onnx.ModelProto
    options: dict
    runs: list
    joins: dict  # for each output, the axis along which calls are joined, or None if the last call counts
    states: tuple = ()  # the inputs that should leave the IR
    loose_shapes: bool = False  # whether axes of size 1 may lie anywhere in a result
    threads: tuple = (1,)  # the IR runs with each of these numbers of threads; 0 is the runtime's default
    kinds: set | None = None  # of the recurrent layers that the summary must name
    reshapes: bool = False  # whether the runtime's `reshape()` fixes the IR's free sizes at those of the first call


def input_option(net, batch, length):
    """Every input's shape, as `--input` takes it."""
    shapes = {name: ",".join(map(str, port.shape(batch, length))) for name, port in net.inputs.items()}
    return ",".join(f"{name}[{shape}]" for name, shape in shapes.items())
