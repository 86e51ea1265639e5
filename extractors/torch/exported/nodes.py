"""The nodes of an exported graph. It is not functional, so those that share memory with a write keep their order."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from networkx.utils import UnionFind

from mo_rnn.plugin import SourceGraph, SourceInput, SourceNode, UnsupportedError

from ..aten.dispatch import without_in_place
from ..dtypes import scalar_type
from ..views import SAME, SPLITS, VIEWS, may_be_view
from .calls import Argument, Attributes, Input

Json = dict[str, Any]

_OPERATORS = {"and_": "__and__", "or_": "__or__", "not_": "__not__", "pos": "positive"}
_WRAPPERS = ("wrap_with_set_grad_enabled", "wrap_with_autocast")
_CHECKS = ("_assert", "sym_constrain_range", "_print")
_LITERALS = "int ints bool bools string strings int_lists memory_format layout".split()


def _op_name(target: str) -> str:
    """Gives "lstm" for "torch.ops.aten.lstm.input", and "space::name" for an op of another namespace."""
    if not target.startswith("torch.ops."):
        name = target.rpartition(".")[2]
        return _OPERATORS.get(name, name)
    space, name, *_ = target.removeprefix("torch.ops.").split(".")
    return name if space == "aten" else f"{space}::{name}"


def names_in(argument: Json) -> list[str | None]:
    """The tensors and symbolic numbers that an argument consists of. None stands for a literal."""
    ((kind, content),) = argument.items()
    if kind in ("as_tensor", "as_tensors"):
        return [item["name"] for item in (content if isinstance(content, list) else [content])]
    return [content.get("as_name")] if kind in ("as_sym_int", "as_sym_bool", "as_sym_float") else [None]


class Nodes:
    """Collects the nodes of one graph, in the order in which they run."""

    def __init__(self) -> None:
        self.listed: list[SourceNode] = []
        self.awaited: list[SourceNode] = []  # they have no result, so they are there for an effect
        self._groups: Any = UnionFind()  # of the tensors that may share memory
        self._bases: dict[str, str] = {}  # of views
        self._writes: list[str] = []  # the results of the ops that work in place

    def add(self, op_type: str, inputs: Sequence[str], output: str, *literals: Argument) -> str:
        """A node that the file does not have."""
        arguments = [*(Argument("", Input(port)) for port in range(len(inputs))), *literals]
        self._append(SourceNode(output, op_type, inputs, [output], Attributes(arguments)), False)
        return output

    def read(self, graph: Json, renamed: Mapping[str, str] | None = None, prefix: str = "") -> None:
        def own(name: str) -> str:
            return (renamed or {}).get(name, prefix + name)

        for node in graph["nodes"]:
            target = _op_name(node["target"])
            outputs = [name and own(name) for output in node["outputs"] for name in names_in(output)]
            name = own(node["name"]) if node.get("name") else next(filter(None, outputs), target)
            if target.endswith(_WRAPPERS):
                self._inline(node, name, own, outputs)
            elif any(outputs):
                op_type, is_in_place = without_in_place(target)
                op_type, inputs, arguments = _call(graph, node, op_type, len(outputs))
                attributes = Attributes(arguments, is_in_place)
                self._append(SourceNode(name, op_type, [*map(own, inputs)], outputs, attributes), is_in_place)
            elif not target.startswith(_CHECKS):
                self.awaited.append(SourceNode(name, target, [], []))

    def _inline(self, node: Json, name: str, own: Callable[[str], str], outputs: Sequence[str | None]) -> None:
        """The body of a `with torch.no_grad()` may write to the tensors around it."""
        body = next(x["arg"]["as_graph"]["graph"] for x in node["inputs"] if "as_graph" in x["arg"])
        given = [own(tensor) for x in node["inputs"] for tensor in names_in(x["arg"]) if tensor]
        renamed = dict(zip((str(names_in(x)[0]) for x in body["inputs"]), given, strict=True))
        self.read(body, renamed, f"{name}/")
        for output, result in zip(outputs, (names_in(x)[0] for x in body["outputs"])):
            if output and result:
                self.add("alias", [renamed.get(result, f"{name}/{result}")], output)

    def _append(self, node: SourceNode, is_in_place: bool) -> None:
        self.listed.append(node)
        outputs = list(filter(None, node.outputs))
        if is_in_place or node.op_type in VIEWS or node.op_type in SAME:
            self._groups.union(node.inputs[0], *outputs)
            self._bases |= dict.fromkeys(outputs, self._base(str(node.inputs[0])))
        elif may_be_view(node.op_type, len(node.inputs)):
            self._groups.union(*node.inputs[: len(outputs)], *outputs)
        if is_in_place and node.op_type not in SAME:
            self._writes.append(outputs[0])

    def _base(self, name: str) -> str:
        return self._bases.get(name, name)

    def written(self) -> set[str]:
        """The tensors whose storages are surely written in place."""
        return {self._base(name) for name in self._writes}

    def maybe_written(self, names: Sequence[str]) -> list[str]:
        groups = {self._groups[name] for name in self._writes}
        return [name for name in names if self._groups[name] in groups]

    def final(self, name: str, taken: Sequence[str] = ()) -> str:
        """A name, not among the `taken`, for what a tensor holds at the end."""
        last = next((write for write in self._writes[::-1] if self._groups[write] == self._groups[name]), name)
        if last == name and name not in taken:
            return name
        return self.add("alias", [name], f"{name}_final" + f"_{len(taken)}" * (f"{name}_final" in taken))

    def in_order(self) -> Iterator[SourceNode]:
        """Each node that touches written memory comes after the one before it that did."""
        latest: dict[str, str | None] = {self._groups[name]: None for name in self._writes}
        for node in self.listed:
            groups = dict.fromkeys(group for name in node.inputs if (group := self._groups[name]) in latest)
            yield node._replace(after=[name for group in groups if (name := latest[group])])
            latest |= dict.fromkeys(groups, next(filter(None, node.outputs)))


def _call(graph: Json, node: Json, op_type: str, results: int) -> tuple[str, list[str], list[Argument]]:
    """A node's op, the names that it reads, and its arguments, with what only the recorded types tell."""
    inputs: list[str] = []
    arguments = [
        Argument(x["name"], _value(x["arg"], inputs), x.get("kind") and x["kind"] == 2) for x in node["inputs"]
    ]
    recorded = graph["tensor_values"]
    if op_type == "squeeze":
        arguments[1:] = [Argument("dim", _squeezed_axes(recorded[inputs[0]], *arguments[1:]))]
    elif op_type in SPLITS and op_type != "tensor_split":
        arguments.append(Argument("count", results, True))
    elif "adaptive_" in op_type:
        pairs = zip(recorded[inputs[0]]["sizes"][::-1], arguments[1].value[::-1])
        kept = [-place for place, (size, count) in enumerate(pairs, 1) if size == {"as_int": count} and count > 1]
        arguments.append(Argument("pinned_axes", kept, True))
    elif op_type == "rms_norm" and scalar_type("schema_code", recorded[inputs[0]]["dtype"]).name == "float64":
        given = {argument.name: argument for argument in arguments}
        if "eps" not in given or given["eps"].value is None:
            arguments = [*(given | {"eps": Argument("eps", sys.float_info.epsilon, True)}).values()]
    elif op_type == "as_strided" and _layout(recorded[inputs[0]]) == _layout(recorded[names_in(node["outputs"][0])[0]]):
        return "alias", inputs[:1], arguments[:1]
    return op_type, inputs, arguments


def _layout(recorded: Json) -> list[Any]:
    """Where a tensor's elements lie. The stride of an axis of size 1 does not matter."""
    axes = zip(recorded["sizes"], recorded["strides"])
    return [recorded["storage_offset"], *(size == {"as_int": 1} or (size, stride) for size, stride in axes)]


def _squeezed_axes(recorded: Json, dim: Argument | None = None) -> list[int]:
    """The exporter takes a free size never to be 1."""
    sizes = recorded["sizes"]
    axes = range(len(sizes)) if dim is None or not sizes else dim.value if isinstance(dim.value, list) else [dim.value]
    return [axis for axis in axes if sizes[axis].get("as_int") == 1]


def _value(argument: Json, inputs: list[str]) -> Any:
    """An argument as `Argument.value` has it. What it reads is appended to `inputs`."""
    ((kind, content),) = argument.items()
    match kind.removeprefix("as_"):
        case "tensor" | "name":
            inputs.append(content if kind == "as_name" else content["name"])
            return Input(len(inputs) - 1, is_number=kind == "as_name")
        case "tensors":
            return [_value({"as_tensor": item}, inputs) for item in content]
        case "sym_int" | "sym_bool" | "sym_float" | "optional_tensor":
            return _value(content, inputs)
        case "sym_ints" | "sym_bools" | "sym_floats" | "optional_tensors":
            return [_value(item, inputs) for item in content]
        case "none":
            return None
        case "float":
            return float(content)
        case "floats":
            return [float(item) for item in content]
        case "complex":
            return complex(float(content["real"]), float(content["imag"]))
        case "scalar_type":
            return scalar_type("schema_code", content).code
        case "device":
            return "cpu"
        case "graph":
            return _body(content["graph"])
        case literal if literal in _LITERALS:
            return content
    raise UnsupportedError(f"an op has an argument of the kind {kind}, which is not supported")


def _body(graph: Json) -> SourceGraph:
    nodes = Nodes()
    nodes.read(graph)
    inputs = [names_in(x)[0] or f"literal {place}" for place, x in enumerate(graph["inputs"])]
    if nodes.awaited or nodes.written().intersection(inputs):
        raise UnsupportedError("the body of a loop or a branch has an effect besides its results")
    outputs: list[str] = []
    for place, output in enumerate(graph["outputs"]):
        (name,) = names_in(output)
        result = name or nodes.add("tensor", [], f"result {place}", Argument("data", _value(output, [])))
        outputs.append(nodes.final(result, outputs))
    return SourceGraph(list(nodes.in_order()), [SourceInput(name) for name in inputs], outputs)
