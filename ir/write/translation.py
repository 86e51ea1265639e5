"""Translates a finished graph into the layers and edges of a `Document`."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mo_rnn.plugin import (
    DType,
    Graph,
    Node,
    Stored,
    Tensor,
    TensorType,
    UnsupportedError,
    Value,
    __version__,
    dims,
    ops,
)

from ..document import Body, Document, Edge, Layer, Link, Network, Port
from ..element_types import BY_NUMPY, ElementType
from .metadata import conversion_entries, source_entries
from .names import LayerNames, interface_names, tensor_names
from .weights import Weights


def translate(graph: Graph, name: str) -> tuple[Document, Weights]:
    constants: list[tuple[Layer, Tensor]] = []
    network = _NetworkBuilder(graph, constants, LayerNames(graph)).network
    weights = Weights(tensor for _, tensor in constants)
    for layer, tensor in constants:
        layer.attributes.update(offset=str(weights.offsets[tensor]), size=str(tensor.nbytes))
    metadata = source_entries(graph.metadata) | conversion_entries(graph) | {"mo_rnn_version": __version__}
    return Document(name, 11, network, metadata), weights


class _Output(NamedTuple):
    layer: int
    port: Port


class _NetworkBuilder:
    """Builds the `network` of the model's graph, or of a body of the node `holder`.

    Its constants join `constants`, to be given their place in the .bin.
    """

    def __init__(
        self,
        graph: Graph,
        constants: list[tuple[Layer, Tensor]],
        layer_names: LayerNames,
        holder: Node | None = None,
    ) -> None:
        self.network = Network([], [])
        self.layer_ids: dict[Node, int] = {}
        self._constants, self._layer_names, self._holder = constants, layer_names, holder
        self._tensor_names = {} if holder else tensor_names(graph)
        self._prefix = f"{holder.origin.name}/" if holder and holder.origin.name else ""
        self._outputs: dict[Value, _Output] = {}
        self._literals: dict[Any, _Output] = {}
        nodes = list(graph.ordered())
        self._initialisers = _initialisers(nodes)
        for node in nodes:
            try:
                layer = self._translate(node)
            except UnsupportedError as error:
                error.node = error.node or str(node.origin)
                raise
            self.layer_ids[node] = layer.id
            for value, port in zip(node.outputs, layer.outputs):
                self._outputs[value] = _Output(layer.id, port)

    def _translate(self, node: Node) -> Layer:
        op = node.op
        if isinstance(op, ops.Const):
            return self._constant(op.tensor, self._layer_names.wanted_by(node), self._tensor_names.get(node.output, ()))
        if isinstance(op, ops.Parameter):
            attributes = {"shape": _show_shape(node.output.type), "element_type": node.output.dtype}
            return self._add_node(node, [], attributes)
        if isinstance(op, ops.Loop):
            return self._loop(node)
        inputs = [self._input(node, value) for value in node.inputs]
        if isinstance(op, ops.Result):
            return self._result(node, *inputs)
        if isinstance(op, ops.If):
            return self._if(node, inputs)
        attributes = op.ir_attributes()
        if isinstance(op, ops.ReadValue):
            attributes |= {"variable_type": node.output.dtype, "variable_shape": _show_shape(node.output.type)}
        literal = self._new_literal if node in self._initialisers else self._literal
        return self._add_node(node, inputs + [literal(getattr(op, name)) for name in op.ir_inputs], attributes)

    def _input(self, node: Node, value: Value) -> _Output:
        """The port that gives `value` to `node`. A variable's first value gets its own copy of a shared constant.

        Without the copy, OpenVINO 2026 fails with "Invalid graph status".
        """
        if node in self._initialisers and value.made_by(ops.Const):
            keeper = min(value.users, key=self._initialisers.__contains__)
            if node is not keeper:
                return self._new_constant(value.node.op.tensor)
        return self._outputs[value]

    def _add_node(
        self, node: Node, inputs: Sequence[_Output], attributes: dict[str, Any], bodies: Sequence[Body] = ()
    ) -> Layer:
        results = [(value.type, self._tensor_names.get(value, ())) for value in node.outputs]
        if isinstance(node.op, ops.Assign):  # the IR's has an output, although nothing reads it
            results = [(node.inputs[0].type, ())]
        markers = getattr(node.op, "ir_markers", ()) + (("precise",) if _is_precise(node) else ())
        return self._add(type(node.op), self._layer_names.wanted_by(node), attributes, inputs, results, markers, bodies)

    def _add(
        self,
        op: type[ops.Op],
        name: str,
        attributes: dict[str, Any],
        inputs: Sequence[_Output],
        results: Iterable[tuple[TensorType, tuple[str, ...]]],
        markers: tuple[str, ...] = (),
        bodies: Sequence[Body] = (),
    ) -> Layer:
        layer = Layer(
            len(self.network.layers),
            self._layer_names.unique(name or self._prefix + op.ir_type),
            op.ir_type,
            str(op.ir),
            {key: _show(value) for key, value in attributes.items()},
            [Port(index, source.port.precision, source.port.dims) for index, source in enumerate(inputs)],
            [_port(index, result, names) for index, (result, names) in enumerate(results, len(inputs))],
            markers,
            bodies,
        )
        self.network.layers.append(layer)
        for index, source in enumerate(inputs):
            self.network.edges.append(Edge(source.layer, source.port.id, layer.id, index))
        return layer

    def _constant(self, tensor: Tensor, name: str = "", names: tuple[str, ...] = ()) -> Layer:
        attributes = {"element_type": tensor.dtype, "shape": tensor.shape}
        layer = self._add(ops.Const, name, attributes, [], [(TensorType(tensor.dtype, tensor.shape), names)])
        self._constants.append((layer, tensor))
        return layer

    def _literal(self, value: int | tuple[int, ...]) -> _Output:
        """A constant input that stands for an op's attribute."""
        key = (type(value), value)
        if key not in self._literals:
            self._literals[key] = self._new_literal(value)
        return self._literals[key]

    def _new_literal(self, value: int | tuple[int, ...]) -> _Output:
        return self._new_constant(Stored(np.array(value, bool if isinstance(value, bool) else np.int64)))

    def _new_constant(self, tensor: Tensor) -> _Output:
        layer = self._constant(tensor)
        return _Output(layer.id, layer.outputs[0])

    def _result(self, node: Node, source: _Output) -> Layer:
        names, value = interface_names(node), node.inputs[0]
        if not self._holder and names != source.port.names:
            # Names belong to tensors, so a value that is known by another name already needs a second tensor.
            copy = self._add(
                ops.Convert, node.op.name, {"destination_type": value.dtype}, [source], [(value.type, names)]
            )
            source = _Output(copy.id, copy.outputs[0])
        return self._add(ops.Result, self._layer_names.wanted_by(node), {}, [source], [])

    def _body(self, holder: Node, graph: Graph) -> tuple[Network, list[int], list[int]]:
        """The body's network, and the ids of its Parameters and its Results."""
        inner = _NetworkBuilder(graph, self._constants, self._layer_names, holder)
        parameters, results = ([inner.layer_ids[node] for node in nodes] for nodes in (graph.parameters, graph.results))
        return inner.network, parameters, results

    def _loop(self, node: Node) -> Layer:
        op: ops.Loop = node.op
        if not op.block:
            raise UnsupportedError("the IR's loops cannot drop or add the axis of time, so `block` must not be 0")
        trips, proceed, *others = node.inputs
        inputs = [
            self._outputs[trips] if trips else self._literal(-1),
            self._outputs[proceed] if proceed else self._literal(True),
            *(self._outputs[value] for value in others),
        ]
        network, (iteration, *parameters), (condition, *results) = self._body(node, op.body)

        sequences = op.group(parameters).sequences
        cut = _along_time(op.block) | {"axis": str(op.cut_axis)}
        input_links = [Link(-1, iteration, {"purpose": "current_iteration"})]
        for port, parameter in enumerate(parameters, 2):
            input_links.append(Link(port, parameter, cut if parameter in sequences else {}))

        output_links = [Link(-1, condition, {"purpose": "execution_condition"})]
        for index, (result, item) in enumerate(op.by_output(list(zip(results, op.body.outputs[1:])))):
            joined = {} if index < op.states else _along_time(item.shape[0])
            output_links.append(Link(len(inputs) + index, result, joined))

        back_edges = list(zip(results, op.group(parameters).states))
        return self._add_node(node, inputs, {}, [Body("", network, input_links, output_links, back_edges)])

    def _if(self, node: Node, inputs: list[_Output]) -> Layer:
        bodies = []
        for branch, graph in zip(("then", "else"), node.op.bodies):
            network, parameters, results = self._body(node, graph)
            input_links = [Link(port, parameter) for port, parameter in enumerate(parameters, 1)]
            output_links = [Link(port, result) for port, result in enumerate(results, len(inputs))]
            bodies.append(Body(branch, network, input_links, output_links))
        return self._add_node(node, inputs, {}, bodies)


def _is_precise(node: Node) -> bool:
    """OpenVINO 2024 leaves a marked Range at 64 bits but narrows its readers, and then cannot load the IR."""
    is_wide_range = isinstance(node.op, ops.Range) and node.output.dtype.itemsize == 8
    return node.origin.needs_full_precision and not is_wide_range


def _initialisers(ordered: Sequence[Node]) -> set[Node]:
    """The nodes that only serve to compute the first values of variables."""
    found: set[Node] = set()
    for node in reversed(ordered):
        users = [user for value in node.outputs for user in value.users]
        if users and all(user in found or isinstance(user.op, ops.ReadValue) for user in users):
            found.add(node)
    return found


def _along_time(rows: dims.Dim) -> dict[str, str]:
    part_size = rows if isinstance(rows, int) else 1
    return {"axis": "0", "start": "0", "end": "-1", "stride": str(part_size), "part_size": str(part_size)}


@functools.cache
def _element_type(dtype: DType) -> ElementType:
    if dtype.name not in BY_NUMPY:
        raise UnsupportedError(f"the IR has no tensors of {dtype.name}")
    return BY_NUMPY[dtype.name]


def _port(id: int, type: TensorType, names: tuple[str, ...]) -> Port:
    sizes = tuple([dim if isinstance(dim, int) else -1 for dim in type.shape])
    return Port(id, _element_type(type.dtype).precision, sizes, names)


def _show_shape(type: TensorType) -> str:
    return ",".join(map(_show_dim, type.shape))


def _show_dim(dim: dims.Dim) -> str:
    """A number, a range or "?". A range is written only for a size of a model's input, where the user gave it."""
    if isinstance(dim, int):
        return str(dim)
    symbol = dims.as_atom(dim)
    if not isinstance(symbol, dims.Symbol) or not symbol.of_input or (symbol.low <= 0 and symbol.high == math.inf):
        return "?"
    return f"{int(symbol.low)}..{'' if symbol.high == math.inf else int(symbol.high)}"


def _show(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, np.dtype):
        return _element_type(value).name
    if isinstance(value, tuple | list):
        return ",".join(map(_show, value))
    return str(value)
