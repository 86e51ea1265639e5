"""Applies one phase's replacers until none has anything to do, folding and pruning along the way."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import ops
from ..errors import ConversionError
from ..options import Options
from ..registration.declarations import Replacer
from ..registration.faults import located
from ..types import dims
from ..types.tensor_type import agree, refine
from . import control, folding
from .builder import Builder
from .graph import Graph, Node, Value

MOST_SWEEPS = 1000


class Declined(NamedTuple):
    """A replacer's answer when a node is of its kind, but cannot be replaced. The user may be shown the reason."""

    reason: str


class Driver:
    """Sweeps a graph from inputs to outputs, so a replacer sees its inputs rewritten and their types up to date.

    The nodes that a replacer builds are tried in the next sweep. A body is rewritten until it no longer changes, before
    the node that holds it is tried.
    """

    def __init__(self, phase: str, replacers: Sequence[Replacer], options: Options | None = None) -> None:
        self.phase, self.replacers, self.options = phase, replacers, options or Options()
        self._by_op: dict[type, list[tuple[Replacer, dict[str, Options]]]] = {}
        self._stale: set[Node] = set()  # more is known of their inputs than when they were built
        self._moved: set[Node] = set()  # they have new inputs, so they may now repeat another node
        self._last_applied = ""

    def run(self, graph: Graph) -> bool:
        """Returns whether the graph changed."""
        if graph.settled_phase == self.phase:
            return False
        graph.prune(graph)  # a rewrite of the whole graph may leave dead nodes, which would count as readers
        for sweep in range(MOST_SWEEPS):
            if not any([self._visit(node) for node in graph.ordered() if node in graph]):
                graph.settled_phase = self.phase
                graph.prune()
                return sweep > 0
        raise ConversionError(
            f"the {self.phase} phase does not settle; the replacer {self._last_applied} keeps applying"
        )

    def _visit(self, node: Node) -> bool:
        """Tries the node's replacers until one applies. Returns whether the graph changed."""
        if node.op.bodies and node not in self._stale and any([self.run(body) for body in node.op.bodies]):
            self._stale.add(node)
        if (node in self._stale or node in self._moved) and self._attempt(node, self._refresh):
            return True
        kind = type(node.op)
        if kind not in self._by_op:
            self._by_op[kind] = [
                (replacer, {"options": self.options} if replacer.takes_options else {})
                for replacer in self.replacers
                if issubclass(kind, replacer.roots)
            ]
        for replacer, keywords in self._by_op[kind]:
            if self._attempt(node, replacer.function, **keywords):
                self._last_applied = replacer.name
                return True
        return False

    def _attempt(self, node: Node, function: Any, **keywords: Options) -> bool:
        inputs = node.inputs
        with Builder(node.graph, node.origin) as b:
            try:
                answer = function(b, node, **keywords)
                if isinstance(answer, Declined):
                    node.origin.declined_because = answer.reason
                changed = answer is not None and not isinstance(answer, Declined) and self._apply(b, node, answer)
            except Exception as error:
                raise located(error, function, node.origin.label)  # noqa: B904  (it keeps the cause)
        if b.created:
            node.graph.prune(b.created)
        return changed or (not node.outputs and node.inputs != inputs)  # a node without outputs is changed in place

    def _apply(self, b: Builder, node: Node, answer: Value | Sequence[Value | None] | dict[Value, Value]) -> bool:
        pairs = (
            answer.items()
            if isinstance(answer, dict)
            else zip(node.outputs, [answer] if isinstance(answer, Value) else answer)
        )
        replacements = {old: b.local(new) for old, new in pairs if new is not None and new is not old and old.uses}
        for old, new in replacements.items():
            if not agree(old.type, new.type):
                raise ConversionError(f"a rewrite would turn {old.type} into {new.type}")
            if new.node.inputs:
                self._learn(new, refine(old.type, new.type, since=dims.next_serial()))
            if new.type != old.type or not (new.node.inputs or new.made_by(ops.Parameter)):
                self._stale.update(old.users)
        moved = node.graph.rewire(replacements, spare=set(b.created))
        self._moved.update(moved)
        node.graph.prune(old.node for old in replacements)
        return bool(moved)

    def _learn(self, value: Value, better: Any) -> None:
        """Gives `value` a more exact type, and marks its users to be inferred again."""
        if better != value.type:
            value.type = better
            self._stale.update(value.users)

    def _refresh(self, b: Builder, node: Node) -> Sequence[Value] | None:
        """Shares, infers and folds a node whose inputs have changed, as the builder does for a new one."""
        stale = node in self._stale
        self._stale.discard(node)
        self._moved.discard(node)
        twin = node.graph.find(node.op, node.inputs)
        if twin and twin is not node:
            return twin.outputs
        if not stale:
            return None
        if node.op.bodies:
            return control.rebuild(b, node.op, node.inputs)
        since = dims.next_serial()
        for value, inferred in zip(node.outputs, folding.infer(node.op, node.inputs)):
            self._learn(value, refine(value.type, inferred, since))
        return b.fold(node.op, node.inputs, [value.type for value in node.outputs])
