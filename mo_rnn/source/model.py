"""A model as its file spells it: named tensors and the format's own ops. A front end's loader returns this."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import ModelError, OptionError
from ..graph.graph import Origin
from ..options import Between
from ..types.tensor import Tensor
from ..types.tensor_type import DType

MOST_NODES = 1_000_000


class SourceNode(NamedTuple):
    name: str
    op_type: str
    inputs: Sequence[str | None]  # None: an optional input that is left out
    outputs: Sequence[str | None]
    attributes: Mapping[str, Any] = {}  # a `SourceGraph`, or a list of them, is a body
    version: int = 0
    after: Sequence[str] = ()  # tensors that are not read, but must be computed first
    rounding: str = ""  # see `Origin`

    @property
    def label(self) -> str:
        """How an error names the node."""
        return str(Origin(self.name, self.op_type))

    def bodies(self) -> Iterator[SourceGraph]:
        for value in self.attributes.values():
            if isinstance(value, SourceGraph):
                yield value
            elif isinstance(value, list) and value and isinstance(value[0], SourceGraph):
                yield from value

    def needs(self) -> list[str]:
        """The tensors that the node reads or waits for, including those that its bodies read."""
        names = [name for name in (*self.inputs, *self.after) if name is not None]
        for body in self.bodies():
            names += body.captures()
        return names


class SourceInput(NamedTuple):
    """A dimension is a size, or None where it is free. `dtype` and `shape` are None where the file does not say."""

    name: str
    dtype: DType | None = None
    shape: Sequence[int | None] | None = None
    bounds: Mapping[int, Between] = {}  # of free dimensions, by axis


class SourceGraph:
    """The nodes may come in any order. A body may read the tensors of the graphs around it, by name.

    `effects` pairs a variable's tensor with the output of a node that assigns it: that node is kept for as long as
    the variable is read, although no output depends on it.
    """

    def __init__(
        self,
        nodes: Sequence[SourceNode],
        inputs: Sequence[SourceInput],
        outputs: Sequence[str],
        constants: Mapping[str, Tensor] | None = None,
        effects: Sequence[tuple[str, str]] = (),
    ) -> None:
        if len(nodes) > MOST_NODES:
            raise ModelError(f"the graph has {len(nodes):,} nodes; the limit is {MOST_NODES:,}")
        self.nodes, self.inputs, self.outputs, self.effects = nodes, inputs, outputs, effects
        self.constants = constants or {}
        self.producers = {name: node for node in nodes for name in node.outputs if name is not None}
        if len(self.producers) < len(produced := [name for node in nodes for name in node.outputs if name is not None]):
            ((name, _),) = Counter(produced).most_common(1)
            node = self.producers[name]
            raise ModelError(f"the tensor {name!r} has more than one producer", node=node.label)
        self._schedule: Schedule | None = None

    def schedule(self, outputs: Iterable[str] | None = None, given: Collection[str] = ()) -> Schedule:
        """The nodes that `outputs` (default: the graph's) need, each after its inputs. It stops at `given` tensors."""
        if outputs is None:
            self._schedule = self._schedule or self.schedule(self.outputs, {x.name for x in self.inputs})
            return self._schedule
        nodes: dict[int, SourceNode] = {}
        reached: dict[str, None] = {}
        wanted = list(outputs)
        while wanted:
            self._reach(wanted, given, nodes, reached)
            wanted = [effect for variable, effect in self.effects if variable in reached and effect not in reached]
        return Schedule(list(nodes.values()), [name for name in reached if name in given or name not in self.producers])

    def _reach(
        self, wanted: list[str], given: Collection[str], done: dict[int, SourceNode], reached: dict[str, None]
    ) -> None:
        """Adds the producers of `wanted` to `done`, depth first.

        It does not recurse, since unrolled graphs are deep.
        """
        path: list[tuple[SourceNode | None, Iterator[str]]] = [(None, iter(wanted))]
        on_path: set[int] = set()
        while path:
            for name in path[-1][1]:
                reached[name] = None
                node = None if name in given else self.producers.get(name)
                if node is not None and id(node) not in done:
                    if id(node) in on_path:
                        raise ModelError("the graph has a cycle through it", node=node.label)
                    on_path.add(id(node))
                    path.append((node, iter(node.needs())))
                    break
            else:
                if (finished := path.pop()[0]) is not None:
                    done[id(finished)] = finished

    def captures(self) -> list[str]:
        """The tensors of outer graphs that this graph reads."""
        own = {x.name for x in self.inputs}
        return [name for name in self.schedule().leaves if name not in own and name not in self.constants]


class Schedule(NamedTuple):
    nodes: list[SourceNode]
    leaves: list[str]  # the inputs, constants and outer tensors that they read


class SourceModel(NamedTuple):
    format: str
    graph: SourceGraph
    aliases: Mapping[str, str] = {}  # further names that users know tensors by
    port_suffix: str = ""  # what users may leave off a tensor's name, such as TensorFlow's ":0"
    fallback: Callable[[SourceNode], Callable[..., Any] | None] | None = None  # makes an extractor for an op with none
    call: Callable[..., Any] | None = None  # stands in for `Scope.call`, where a format calls extractors its own way
    output_ranks: Mapping[str, int] = {}  # as the file declares them; they only settle what `guessing` leaves open
    side_files: Sequence[Path] = ()  # the other files that it is read from, which the IR must not replace
    awaited: Sequence[SourceNode] = ()  # nodes that the source runs although nothing reads them, perhaps for an effect
    has_float64: bool = False  # the file has float64 tensors, which its front end has narrowed to float32
    metadata: Mapping[str, Any] = {}  # what the file says besides the graph: texts, bytes, numbers or lists of them
    takes_any_size: bool = False  # the input shapes are only an example's, and the ops read sizes at run time

    def tensor_named(self, name: str) -> str:
        """The tensor that a user means by a tensor's or a node's name."""
        graph = self.graph
        tensors = dict.fromkeys([*(x.name for x in graph.inputs), *graph.producers, *graph.constants])
        known = {
            **{f"{node.name}:{i}": out for node in graph.nodes for i, out in enumerate(node.outputs) if out},
            **{node.name: node.outputs[0] for node in graph.nodes if node.outputs and node.outputs[0]},
            **self.aliases,
            **{tensor.removesuffix(self.port_suffix): tensor for tensor in tensors},
            **{tensor: tensor for tensor in tensors},
        }
        if name in known:
            return known[name]
        import difflib

        names = dict.fromkeys(known_name.removesuffix(self.port_suffix) for known_name in (*tensors, *self.aliases))
        nearest = difflib.get_close_matches(name, names, cutoff=0.5)
        listed = nearest or [*(x.name for x in graph.inputs), *graph.outputs][:8]
        hint = f"{'The nearest names are' if nearest else 'Its inputs and outputs are'} {', '.join(map(repr, listed))}."
        raise OptionError(f"the model has no tensor or node named {name!r}", hint=hint)
