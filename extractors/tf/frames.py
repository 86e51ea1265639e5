"""TensorFlow 1's control flow as nodes with bodies.

A loop is a cycle of Enter, Merge, Switch, NextIteration and Exit nodes. A `tf.cond` sends tensors into its branches
through Switches and joins them with Merges. Either way, a node lies in the innermost region that its inputs lie in.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from mo_rnn.plugin import ModelError, SourceGraph, SourceInput, SourceNode, UnsupportedError, control

from .bodies import Function, while_nodes
from .nodes import finish, identity, origin, refused_assignments


class Level(NamedTuple):
    name: str  # a loop's frame, or a branch's condition
    side: int | None = None  # the port of the Switches that lead into a branch


Region: TypeAlias = tuple[Level, ...]  # outermost first


def structured(nodes: list[SourceNode]) -> list[SourceNode]:
    """`nodes` are in order, as `executed` gives them."""
    if not any(node.op_type in ("Switch", "_SwitchN", "Enter") for node in nodes):
        return nodes
    return _Regions(nodes).closed()


class _Regions:
    def __init__(self, nodes: Sequence[SourceNode]) -> None:
        self.producers: dict[Any, SourceNode] = {name: node for node in nodes for name in node.outputs if name}
        self.region_of: dict[Any, Region] = {}
        self.members: dict[Region, list[SourceNode]] = defaultdict(list)
        self.frames: dict[str, Region] = {}
        self.switches: dict[str, SourceNode] = {}  # one for each condition
        self.loop_nodes: dict[Region, list[SourceNode]] = defaultdict(list)  # its Merges, LoopCond and Exits
        self.joins: dict[tuple[Region, str, str], list[SourceNode]] = defaultdict(list)  # the Merges of each cond
        for node in nodes:
            self.place(node)

    def place(self, node: SourceNode) -> None:
        region = max((self.region_of.get(name, ()) for name in (*node.inputs, *node.after)), key=len, default=())
        if len(region) > control.MOST_NESTING:
            raise UnsupportedError(f"loops and branches are nested more than {control.MOST_NESTING} deep")
        match node.op_type:
            case "Enter":
                frame = node.attributes["frame_name"]
                self.copy(node, 0, self.frames.setdefault(frame, (*region, Level(frame))))
            case "Merge" if "_next" in node.attributes:
                self.loop_nodes[region].append(node)
                self.region_of[node.outputs[0]] = region
            case "Merge" if self.join(node):
                pass
            case "Switch" | "_SwitchN":
                condition = origin(self.producers, node.inputs[1], ("Identity", "Enter", "Switch", "_SwitchN"))
                in_loop = condition in self.producers and self.producers[condition].op_type == "LoopCond"
                self.switches[condition] = node
                for side in range(len(node.outputs)):
                    self.copy(node, side, region if in_loop else (*region, Level(condition, side)))
            case "Exit":
                self.loop_nodes[region].append(node)
                self.region_of[node.outputs[0]] = region[:-1]
            case "LoopCond":
                self.loop_nodes[region].append(node)
                self.copy(node, 0, region)
            case "NextIteration":
                self.copy(node, 0, region)
            case _:
                self.add(node, region)

    def add(self, node: SourceNode, region: Region) -> None:
        self.members[region].append(node._replace(after=()))
        self.region_of.update(dict.fromkeys(node.outputs, region))

    def copy(self, node: SourceNode, port: int, region: Region) -> None:
        """A body reads outer tensors by name, so the nodes that lead into it have nothing left to do."""
        self.add(identity(node.name, node.inputs[0], node.outputs[port]), region)

    def join(self, merge: SourceNode) -> bool:
        """Files a Merge under its cond, if it has an input from each branch of one."""
        sources = {self.region_of.get(name, ()): name for name in merge.inputs}
        *outer, (condition, _) = next(iter(sources), ()) or [Level("")]
        if condition not in self.switches:
            return False
        sides = [(*outer, Level(condition, side)) for side in range(len(self.switches[condition].outputs))]
        if sources.keys() != set(sides):
            return False
        cond = merge.name.rpartition("/")[0] or merge.name  # several conds may test one condition
        self.joins[tuple(outer), condition, cond].append(merge._replace(inputs=[sources[side] for side in sides]))
        self.region_of[merge.outputs[0]] = tuple(outer)
        return True

    def closed(self) -> list[SourceNode]:
        """The outermost nodes, once each region is the body of a node in the region around it."""
        for depth in range(max(map(len, self.members), default=0), 0, -1):
            deepest = {region: nodes for region, nodes in self.members.items() if len(region) == depth}
            graphs = {region: SourceGraph(nodes, [], refused_assignments(nodes)) for region, nodes in deepest.items()}
            for region in [region for region in graphs if region in self.loop_nodes]:
                self.members[region[:-1]] += self.loop(region)
            for (outer, condition, name), merges in self.joins.items():
                if len(outer) == depth - 1:
                    sides = [graphs[(*outer, Level(condition, side))] for side in range(len(merges[0].inputs))]
                    self.members[outer].append(self.cond(name, condition, merges, sides))
        return self.members[()]

    def loop(self, region: Region) -> list[SourceNode]:
        merges, conditions, exits = (
            [node for node in self.loop_nodes[region] if node.op_type == op] for op in ("Merge", "LoopCond", "Exit")
        )
        name = conditions[0].name.rpartition("/")[0] if conditions else ""
        if len(conditions) != 1 or region[-1].side is not None:
            raise ModelError(f"the loop {region[-1].name!r} has {len(conditions)} conditions, not one")
        states = [SourceInput(f"{merge.name}:0") for merge in merges]
        cond = finish(self.members[region], states, [f"{conditions[0].name}:0"])
        body = finish(self.members[region], states, [merge.attributes["_next"] for merge in merges])
        finals = {origin(self.producers, node.inputs[0], ("Switch",)): f"{node.name}:0" for node in exits}
        initial = [self.producers[merge.inputs[0]].inputs[0] for merge in merges]
        node = SourceNode(name or region[-1].name, "While", initial, [finals.get(state.name) for state in states])
        return while_nodes(node, Function(cond), Function(body), set(finals.values()))

    def cond(self, name: str, condition: str, merges: list[SourceNode], sides: list[SourceGraph]) -> SourceNode:
        """The `sides` hold the nodes of all conds on this condition, and their outputs are what must be kept."""
        branches = []
        for side, graph in enumerate(sides):
            outputs: list[Any] = [merge.inputs[side] for merge in merges]
            branches.append(finish(graph.schedule([*outputs, *graph.outputs]).nodes, [], outputs))
        results = [merge.outputs[0] for merge in merges]
        if self.switches[condition].op_type == "_SwitchN":
            return SourceNode(name, "Case", [condition], results, {"branches": branches})
        return SourceNode(name, "If", [condition], results, {"branches": branches[::-1]})
