"""Turns a model's pairs of an input and an output into variables, and variables into such pairs."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

from mo_rnn.plugin import (
    Builder,
    Dim,
    Flow,
    Graph,
    Node,
    OptionError,
    Value,
    dims,
    elements_of,
    named_pairs,
    ops,
    substituted,
)


def hide_pairs(graph: Graph, pairs: Mapping[Node, Node]) -> Graph:
    """Each pair becomes a variable that starts at zero. If no output would be left, the first stays."""
    names = [(state.op.name, result.op.name) for state, result in pairs.items()]
    if sizes := _sizes_from_other_inputs(graph, pairs):
        graph = substituted(graph, sizes)
        pairs = named_pairs(graph, names)
    kept = graph.results[0] if len(pairs) == len(graph.results) else None
    at_hand = {dim for node in graph.parameters if node not in pairs for dim in node.output.shape}
    has_free_shapes = False
    for state, result in pairs.items():
        b, x = Builder(graph, state.origin), state.output
        name = unused_name(graph, min([state.op.name, *state.op.aliases], key=len))
        free = tuple(axis for axis, dim in enumerate(x.shape) if not isinstance(dim, int) and dim not in at_hand)
        first = [_first_size(state, axis) if axis in free else dim for axis, dim in enumerate(x.shape)]
        variable = b.read_state(name, b.full(first, 0, x.dtype), free)
        graph.rewire({x: variable})
        b.assign_state(name, result.inputs[0])
        _read_sizes_from(variable, [x.shape[axis] for axis in free], free)
        has_free_shapes = has_free_shapes or bool(free)
        graph.discard(state)
        if result is not kept:
            graph.discard(result)
    return substituted(graph, {}) if has_free_shapes else graph


def _sizes_from_other_inputs(graph: Graph, pairs: Mapping[Node, Node]) -> dict[dims.Symbol, Dim]:
    """For each free dimension of a state, usually its batch, the size of the data axis that it lines up with."""
    free = [(state, axis) for state in pairs for axis, dim in enumerate(state.output.shape) if not isinstance(dim, int)]
    inputs = [node.output for node in graph.parameters if node not in pairs and free]
    others = [(x.shape[axis], Flow(x, axis, only_kept=True)) for x in inputs for axis in range(x.rank)]
    sizes: dict[dims.Symbol, Dim] = {}
    for state, axis in free:
        (symbol,) = dims.symbols(state.output.shape[axis])
        flow, following = Flow(state.output, axis, only_kept=True), pairs[state].inputs[0].shape[axis]
        options = [following] * isinstance(following, int) + [size for size, other in others if flow.meets(other)]
        options += [size for size, _ in others if size == following]
        if options and options[0] != state.output.shape[axis]:
            sizes[symbol] = options[0]
    return sizes


def _first_size(state: Node, axis: int) -> int:
    """The initial size of a state's free axis: 0 if it grows with each call, and 1 if it is only broadcast."""
    x = state.output
    effects = Flow(x, axis, only_kept=True).effects
    if any(
        isinstance(node.op, ops.Concat) and effect is not ops.Effect.KEPT
        for node, effect in effects.items()
        if x in node.inputs
    ):
        return 0
    if all(user.op.broadcasts and not isinstance(user.op, ops.MatMul) for user in x.users):
        return 1
    raise OptionError(
        f"no other input tells the size of axis {axis} of the state {state.op.name!r}",
        hint="Give that input a fixed shape with --input.",
    )


def _read_sizes_from(variable: Value, sizes: Sequence[Dim], axes: Sequence[int]) -> None:
    """Makes the shape arithmetic that read these sizes from the state's input read them from the variable."""
    graph = variable.node.graph
    own = {symbol: variable.shape[axis] for size, axis in zip(sizes, axes) for symbol in dims.symbols(size)}
    for node in graph.all_nodes() if own else ():
        if isinstance(node.op, ops.InputDims) and any(
            symbol in own for dim in node.op.dims for symbol in dims.symbols(dim)
        ):
            if node.graph is not graph:
                raise OptionError(
                    f"a loop or a branch reads the size of the state {variable.node.op.variable_id!r}",
                    hint="Give that input a fixed shape with --input.",
                )
            b = Builder(graph, node.origin)
            vector = b.vector([dims.substitute(dim, own) for dim in node.op.dims], variable)
            graph.rewire({node.output: b.cast(b.reshape(vector, node.op.shape), node.op.dtype)})


def expose_variables(graph: Graph) -> None:
    """Turns each variable into the input NAME/in and the output NAME/out.

    A variable that does not start at zero also gets the output NAME/initial.
    """
    for name, read in list(graph.reads.items()):
        initial, assign = read.inputs[0], graph.assigns.get(name)
        shape = [
            dim if _is_input_dim(dim) else dims.unknown(f"{name}/in.{axis}", of_input=True)
            for axis, dim in enumerate(read.output.shape)
        ]
        state = graph.add_input(read.output.type.with_shape(shape), f"{name}/in")
        graph.rewire({read.output: state})
        graph.add_output(assign.inputs[0] if assign else state, f"{name}/out")
        if not _is_zero(initial):
            graph.add_output(initial, f"{name}/initial")
        for node in filter(None, (assign, read)):
            graph.discard(node)


def _is_input_dim(dim: dims.Dim) -> bool:
    return isinstance(dim, int) or (isinstance(atom := dims.as_atom(dim), dims.Symbol) and atom.of_input)


def _is_zero(x: Value) -> bool:
    constant = elements_of(x).constant
    return constant is not None and constant.is_all(0)


def unused_name(graph: Graph, name: str) -> str:
    candidates = itertools.chain([name], (f"{name}_{count}" for count in itertools.count(2)))
    return next(candidate for candidate in candidates if candidate not in graph.reads)
