"""The graph: nodes, the values between them, and the one way to edit it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from types import UnionType
from typing import TYPE_CHECKING, Any, TypeVar

import networkx as nx

from .. import ops
from ..errors import ConversionError
from ..types.dims import Dim, Shape
from ..types.tensor import Tensor
from ..types.tensor_type import DType, TensorType

if TYPE_CHECKING:
    from .builder import Operand

    _MultiDiGraph = nx.MultiDiGraph["Node"]
else:
    _MultiDiGraph = nx.MultiDiGraph

AnyOp = TypeVar("AnyOp", bound=ops.Op)


class Origin:
    """The source node that a node came from. The nodes that replace a node take over its origin."""

    __slots__ = ("declined_because", "name", "needs_full_precision", "op_type", "rounding", "unrolled_steps")

    def __init__(self, name: str, op_type: str = "", rounding: str = "") -> None:
        self.name, self.op_type = name, op_type
        # Set if the source rounds both operands of its products to 8 bits. It is "over the input" if the range is
        # measured on the whole input tensor at each call, and "otherwise" for any other range.
        self.rounding = rounding
        self.declined_because = ""  # the reason that a replacer last gave for leaving it as it is
        self.needs_full_precision = False  # a runtime must not compute it in fewer bits
        self.unrolled_steps = 0  # for a layer or a loop that was rolled up, how many steps the source spells out

    @property
    def label(self) -> str:
        """How an error names it; empty if it has no name."""
        return str(self) if self.name else ""

    def __str__(self) -> str:
        return f'node "{self.name}"' + (f" ({self.op_type})" if self.op_type else "")


class Value:
    """A tensor: output `index` of `node`. `+ - * / @` build nodes with the builder that is at work."""

    __slots__ = ("index", "names", "node", "type", "uses")
    __array_ufunc__ = None  # so that `array * value` comes here

    def __init__(self, node: Node, index: int, type: TensorType) -> None:
        self.node, self.index, self.type = node, index, type
        self.names: list[str] = []  # the source's names for it
        self.uses: dict[tuple[Node, int], None] = {}  # an ordered set of (consumer, port)

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def rank(self) -> int:
        return len(self.type.shape)

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def users(self) -> list[Node]:
        return list(dict.fromkeys(node for node, _ in self.uses))

    @property
    def constant(self) -> Tensor | None:
        op = self.node.op
        return op.tensor if type(op) is ops.Const else None

    @property
    def scalar(self) -> Dim | None:
        """Its one element, as a dimension, if it is a single integer or a constant bool."""
        content = self.type.content
        return content[0] if content and len(content) == 1 else None

    def made_by(self, kind: type[AnyOp]) -> AnyOp | None:
        """The op that computes it, if that is a `kind`."""
        op = self.node.op
        return op if isinstance(op, kind) else None

    def behind(self, kinds: type | UnionType | tuple[type, ...], when: Callable[[Node], object] | None = None) -> Value:
        """Follows first inputs back through ops of these `kinds`, while `when` holds. Returns the value it reaches."""
        value = self
        while isinstance(value.node.op, kinds) and (when is None or when(value.node)):
            value = value.node.inputs[0]
        return value

    def _combine(self, op: ops.Op, *operands: Operand) -> Value:
        from .node_builder import at_work

        return at_work.get().add(op, *operands)

    def __add__(self, other: Operand) -> Value:
        return self._combine(ops.Add(), self, other)

    def __sub__(self, other: Operand) -> Value:
        return self._combine(ops.Subtract(), self, other)

    def __rsub__(self, other: Operand) -> Value:
        return self._combine(ops.Subtract(), other, self)

    def __mul__(self, other: Operand) -> Value:
        return self._combine(ops.Multiply(), self, other)

    def __truediv__(self, other: Operand) -> Value:
        return self._combine(ops.Divide(), self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return self._combine(ops.Divide(), other, self)

    def __matmul__(self, other: Operand) -> Value:
        return self._combine(ops.MatMul(), self, other)

    def __neg__(self) -> Value:
        return self._combine(ops.Negative(), self)

    __radd__ = __add__
    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"<{type(self.node.op).__name__} {self.type}>"


class Node:
    """An op applied to values. `inputs` is a read-only index of the graph's edges; an input left out is None."""

    __slots__ = ("graph", "inputs", "op", "origin", "outputs")

    def __init__(self, graph: Graph, op: ops.Op, types: Sequence[TensorType], origin: Origin) -> None:
        self.graph, self.origin = graph, origin
        self.op: Any = op
        self.inputs: tuple[Any, ...] = ()
        self.outputs = tuple([Value(self, index, type) for index, type in enumerate(types)])

    @property
    def output(self) -> Value:
        return self.outputs[0]

    def axis_map(self) -> ops.AxisMap:
        """What its op does to each axis of these inputs."""
        return self.op.axis_map(self.output.type, *(x and x.type for x in self.inputs)) if self.outputs else ()

    def kept_axes(self, port: int = 0) -> dict[int, int]:
        """Maps the axes of the input at `port` to those of the first output. Only axes that pass unchanged count."""
        kept = (axis for axis in self.axis_map() if axis.effect is ops.Effect.KEPT)
        return {axis.inputs[port]: axis.outputs[0] for axis in kept if port in axis.inputs}

    def __repr__(self) -> str:
        return f"<{type(self.op).__name__} from {self.origin}>"


class Graph(_MultiDiGraph):
    """A `MultiDiGraph` of `Node`s. An edge's key is the consumer's port, and its "value" the `Value`.

    Read it with networkx at will, but edit it only through the methods here, which keep the indexes in step.
    """

    def __init__(self) -> None:
        super().__init__()
        self.parameters: list[Node] = []
        self.results: list[Node] = []
        self.reads: dict[str, Node] = {}  # the ReadValue and the Assign of each variable
        self.assigns: dict[str, Node] = {}
        self.has_float64 = False  # as in `SourceModel`; it is set for the summary
        self.remarks: list[str] = []  # lines for the summary, which the pipeline hands on to the graph's copies
        self.metadata: dict[str, Any] = {}  # the source model's; it is set for the emitter
        self.carried = 0  # in a loop's body, how many states follow the first input and the first output
        self.captures: dict[Value, Value] = {}  # in a body, what an input stood for when the body was built
        self.settled_phase = ""  # the driver has nothing left to do here in this phase
        self.folded: dict[Hashable, tuple[Value, ...]] = {}  # what the builder has folded, so that it folds it once
        self._computed: dict[tuple[ops.Op, tuple[Value | None, ...]], Node] = {}
        self._order: dict[tuple[Node, ...], list[Node]] = {}  # `ordered`'s last answer, until a node is rewired

    @property
    def inputs(self) -> list[Value]:
        return [node.output for node in self.parameters]

    @property
    def outputs(self) -> list[Value]:
        return [node.inputs[0] for node in self.results]

    @property
    def feedback(self) -> list[tuple[Value, Value]]:
        """Pairs each state of a loop's body, and each variable, with its value in the next iteration or call."""
        variables = [(self.reads[name].output, node.inputs[0]) for name, node in self.assigns.items()]
        states = zip(self.parameters[1 : 1 + self.carried], self.results[1:])
        return [(parameter.output, result.inputs[0]) for parameter, result in states] + variables

    def add_input(self, type: TensorType, name: str = "", aliases: tuple[str, ...] = ()) -> Value:
        node = self.insert(ops.Parameter(name, aliases), (), [type], Origin(name))
        self.parameters.append(node)
        return node.output

    def add_output(self, value: Value, name: str = "", aliases: tuple[str, ...] = ()) -> None:
        self.results.append(self.insert(ops.Result(name, aliases), (value,), [], Origin(name)))

    def insert(self, op: ops.Op, inputs: tuple[Value | None, ...], types: Sequence[TensorType], origin: Origin) -> Node:
        """Adds a node as it is. A `Builder` also infers, folds and shares, and is what plugins use."""
        node = Node(self, op, types, origin)
        self.add_node(node)
        self._connect(node, inputs)
        return node

    def find(self, op: ops.Op, inputs: tuple[Value | None, ...]) -> Node | None:
        """The node that already applies `op` to `inputs`, if there is one."""
        return self._computed.get((op, inputs))

    def set_inputs(self, node: Node, inputs: tuple[Value | None, ...]) -> None:
        self._order.clear()
        self._forget(node)
        self._connect(node, inputs)

    def _forget(self, node: Node) -> None:
        """Keeps `find` from giving this node."""
        if self._computed.get((node.op, node.inputs)) is node:
            del self._computed[node.op, node.inputs]

    def _connect(self, node: Node, inputs: tuple[Value | None, ...]) -> None:
        old = node.inputs
        for port, value in enumerate(old):
            if value is not None and (port >= len(inputs) or inputs[port] is not value):
                self.remove_edge(value.node, node, port)
                del value.uses[node, port]
        for port, value in enumerate(inputs):
            if value is not None and (port >= len(old) or old[port] is not value):
                self.add_edge(value.node, node, port, value=value)
                value.uses[node, port] = None
        node.inputs = inputs
        if node.op.is_pure:
            self._computed.setdefault((node.op, inputs), node)

    def rewire(self, replacements: dict[Value, Value], spare: Collection[Node] = ()) -> list[Node]:
        """Makes the users of each old value, except those to `spare`, read the new one. Returns those users."""
        users = [*dict.fromkeys(user for old in replacements for user, _ in old.uses if user not in spare)]
        for user in users:
            self.set_inputs(user, tuple([replacements.get(value, value) for value in user.inputs]))
        for old, new in replacements.items():
            new.names += old.names
            old.names = []
        return users

    def discard(self, node: Node) -> None:
        """Removes a node that nothing reads. Unlike `prune`, it also removes an input, an output or a variable."""
        for boundary in (self.parameters, self.results):
            if node in boundary:
                boundary.remove(node)
        if isinstance(node.op, ops.ReadValue | ops.Assign):
            del (self.reads if isinstance(node.op, ops.ReadValue) else self.assigns)[node.op.variable_id]
        self.prune(self._remove(node))

    def prune(self, suspects: Iterable[Node] | None = None) -> None:
        """Removes those of the `suspects` (default: all nodes) that nothing reads, and what only they read.

        Constants go only when all nodes are pruned: the next step of a chain is likely to want the same ones.
        """
        pending, kept = (
            (list(self), _ALWAYS_ALIVE) if suspects is None else (list(suspects), (*_ALWAYS_ALIVE, ops.Const))
        )
        if suspects is None:
            self.folded.clear()
        while pending:
            node = pending.pop()
            if node in self and not self._succ[node] and not isinstance(node.op, kept):  # type: ignore[attr-defined]
                pending += self._remove(node)

    def _remove(self, node: Node) -> list[Node]:
        self._forget(node)
        for port, value in enumerate(node.inputs):
            if value is not None:
                del value.uses[node, port]
        self.remove_node(node)
        return [value.node for value in node.inputs if value is not None]

    def ordered(self) -> list[Node]:
        """The live nodes, each after its inputs, in an order that depends only on the graph's structure."""
        ends = (*self.parameters, *self.reads.values(), *self.results, *self.assigns.values())
        if ends not in self._order:
            self._order = {ends: ancestors(ends)}
        return list(self._order[ends])

    def all_nodes(self) -> list[Node]:
        """As `ordered`, with each body's nodes before the node that holds it."""
        nodes: list[Node] = []
        for node in self.ordered():
            for body in node.op.bodies:
                nodes += body.all_nodes()
            nodes.append(node)
        return nodes

    def verify(self) -> None:
        """Checks that the edges, `node.inputs` and `value.uses` agree, and that there is no cycle."""
        edges = {(user, port, data["value"]) for _, user, port, data in self.edges(keys=True, data=True)}
        inputs = {(node, port, value) for node in self for port, value in enumerate(node.inputs) if value is not None}
        uses = {(user, port, value) for node in self for value in node.outputs for user, port in value.uses}
        if not edges == inputs == uses or not nx.is_directed_acyclic_graph(self):
            raise ConversionError("the graph is inconsistent")
        for node in self:
            for body in node.op.bodies:
                body.verify()

    def __bool__(self) -> bool:
        return True

    def __str__(self) -> str:
        from .text import show_graph

        return show_graph(self)


_ALWAYS_ALIVE = (ops.Parameter, ops.Result, ops.ReadValue, ops.Assign)


def ancestors(roots: Iterable[Node], stop: Collection[Value] = ()) -> list[Node]:
    """The roots and all that they read, short of the values in `stop`, each node after its inputs."""
    done: dict[Node, None] = {}
    for root in roots:
        path, longest = [(root, iter(root.inputs))], len(root.graph)
        while path:
            if len(path) > longest:
                raise ConversionError("a rewrite made a cycle through it", node=str(path[-1][0].origin))
            for value in path[-1][1]:
                if value is not None and value.node not in done and value not in stop:
                    path.append((value.node, iter(value.node.inputs)))
                    break
            else:
                done[path.pop()[0]] = None
    return list(done)
