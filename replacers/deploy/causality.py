"""Proves that a graph can run a chunk at a time, and finds the nodes that must remember something for that.

The invariant is that, in each call, a tensor with a time axis holds a window of what it would hold for the whole
sequence: the chunk's own steps, and a `Margin` around them. Each op's axis map must show that the op preserves this.
"""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Mapping
from typing import NamedTuple

from mo_rnn.plugin import (
    BOOL,
    COUNTS,
    FED_BACK,
    LOOKS_AHEAD,
    MIXES,
    RUNS_BACKWARDS,
    Graph,
    LoopView,
    Node,
    OwnState,
    Passage,
    Place,
    UnsupportedError,
    Value,
    ancestors,
    dims,
    into_bodies,
    is_whole,
    needs_memory,
    ops,
    out_of_body,
    passage,
    refusal,
    repeats_along,
    states_of,
    whole_axis,
)

_KNOWN_STARTS = ops.Pad | ops.Concat | ops.AvgPool  # `carrying` knows what these put before the first step


class Margin(NamedTuple):
    """How many steps a tensor holds besides the chunk's own.

    Steps `before` the chunk are real ones, from earlier chunks. Steps `after` it are provisional, since they come from
    padding where the next chunk will be. They must be cut off before they reach an output.
    """

    before: int = 0
    after: int = 0


class _View(NamedTuple):
    place: Place
    margin: Margin

    def finest(self, x: Value) -> _View:
        """Treats the whole axis as time, at a higher rate, if each step is a run of it, as after upsampling."""
        (axis, size, inner), (before, after) = self
        if not isinstance(inner, int) or size * inner != x.shape[axis]:
            return self
        return _View(whole_axis(x, axis), Margin(before * inner, after * inner))


class Memory(NamedTuple):
    """A node that needs data from earlier chunks. Time enters it at `port` along `axis`, with a `margin`."""

    node: Node
    port: int
    axis: int
    margin: Margin
    effect: ops.AnyEffect


class Causality:
    """Follows time through the graph. `time` holds the inputs' time axes, and `shortest` is the least chunk size."""

    def __init__(self, graph: Graph, time: Mapping[Value, Place], own: OwnState, shortest: int) -> None:
        self.graph, self.own, self.shortest = graph, own, shortest
        self.places = dict(time)
        self.lengths = {place.size for place in time.values()}
        self.memories: list[Memory] = []
        self._symbols = {symbol for length in self.lengths for symbol in dims.symbols(length)}
        self._margins: dict[Value, Margin] = {}
        self._endings: dict[Value, Node] = {}  # values computed from the chunk's last step, and the node that read it
        self._from_state = set(own.values)  # values computed from the model's own state that have no time axis

    def prove(self, state_outputs: Collection[Node]) -> list[Memory]:
        """Returns the nodes that need a variable, or raises for one that cannot stream.

        A node that only feeds the `state_outputs` is never refused, since the model defines its own next state.
        """
        answers = [result for result in self.graph.results if result not in state_outputs]
        needed = set(ancestors(answers or self.graph.results[:1]))
        for node in self.graph.ordered():
            if node in needed:
                self._visit(node)
            elif not isinstance(node.op, ops.Result | ops.Assign):
                with contextlib.suppress(UnsupportedError):
                    self._visit(node)
        return self.memories

    def _visit(self, node: Node) -> None:
        if isinstance(node.op, ops.ShapeOf):
            return
        if isinstance(node.op, ops.Require) and node.inputs[1].scalar == 0:
            raise refusal(node, "it needs a sequence of a certain length")
        timed = [port for port, x in enumerate(node.inputs) if x in self.places]
        ending = next((self._endings[x] for x in node.inputs if x in self._endings), None)
        is_spread = not timed and self._spreads(node)
        if ending and (timed or is_spread):
            raise refusal(ending, f"what it makes of the whole sequence is used at every step, by {node.origin}")
        if not timed:
            self._endings.update((output, ending) for output in node.outputs if ending)
            if any(x in self._from_state for x in node.inputs):
                self._from_state.update(node.outputs)
        elif isinstance(node.op, ops.Result):
            if node.graph is self.graph and any(self._margin(node.inputs[0])):
                raise refusal(node.inputs[0].node, "its result has more steps than the input")
        elif node.op.bodies:
            self._visit_holder(node, timed)
        else:
            self._visit_op(node, timed)

    def _margin(self, x: Value) -> Margin:
        return self._margins.get(x, Margin())

    def _spreads(self, node: Node) -> bool:
        """Whether a node whose inputs have no time makes a tensor as long as the sequence, as a Broadcast may.

        Such a tensor must be the same at every step, so a node that could make its steps differ is refused.
        """
        is_spread = False
        for output in node.outputs:
            for axis, size in enumerate(output.shape):
                if not self._symbols.isdisjoint(dims.symbols(size)):
                    is_spread = True
                    if size in self.lengths and (repeats_along(output, axis) or output.dtype == BOOL):
                        self.places[output] = whole_axis(output, axis)
        has_steps = any(not self._symbols.isdisjoint(dims.symbols(size)) for x in node.inputs if x for size in x.shape)
        if has_steps and not (is_spread and isinstance(node.op, ops.Elementwise | ops.Movement)):
            raise refusal(node if node.outputs else node.inputs[0].node, COUNTS)
        if is_spread and any(x in self._from_state for x in node.inputs):
            raise refusal(node, "it uses the model's own state at every step", FED_BACK)
        return is_spread

    def _visit_op(self, node: Node, timed: list[int]) -> None:
        port, views = timed[0], self._views(node, timed)
        place = views[port].place
        step = passage(node, port, place)
        if step.effect is ops.Effect.MIXED:
            raise refusal(node, _how_it_mixes(node))
        if step.effect is ops.Effect.BACKWARD:
            raise refusal(node, RUNS_BACKWARDS)
        margin = _common_margin(node, views, step.inputs)
        self._check_others(node, timed, step)
        if isinstance(step.effect, ops.Last) or self._reads_only_the_end(step, margin):
            return self._end(node, step.effect, margin)
        if needs_memory(step.effect) and not self._joins_own_context(node):
            self._remember(Memory(node, port, place.axis, margin, step.effect))
        following = _margin_after(node, step.effect, margin)
        self.places.update(step.onward)
        self._margins.update(dict.fromkeys(step.onward, following))
        self._endings.update((output, node) for output in node.outputs if output not in step.onward)

    def _views(self, node: Node, timed: list[int]) -> dict[int, _View]:
        """The time axis and margin of each input, by port.

        They are taken at the upsampled rate if the node needs that.
        """
        views = {port: _View(self.places[x], self._margin(x)) for port in timed for x in [node.inputs[port]]}
        if _have_one_rate(views) and passage(node, timed[0], views[timed[0]].place).effect is not ops.Effect.MIXED:
            return views
        return {port: view.finest(node.inputs[port]) for port, view in views.items()}

    def _check_others(self, node: Node, timed: list[int], step: Passage) -> None:
        """Checks the node's inputs that have no time.

        Each must be the same at every step and in every call, unless it is an initial state or is joined in front of
        the sequence.
        """
        starts = [port for port, _ in states_of(node)] if step.effect is ops.Effect.FORWARD else []
        is_join = isinstance(node.op, ops.Concat) and isinstance(step.effect, ops.Shifted)
        for port, x in enumerate(node.inputs):
            if x is None or port in timed or port in starts or (is_join and port < timed[0]):
                continue
            if x in self._from_state:
                raise refusal(node, "it uses the model's own state at every step", FED_BACK)
            if port in step.inputs and not (repeats_along(x, step.inputs[port]) or _is_mask(x)):
                raise refusal(node, COUNTS)

    def _joins_own_context(self, node: Node) -> bool:
        return isinstance(node.op, ops.Concat) and node.inputs[0] in self._from_state

    def _remember(self, memory: Memory) -> None:
        node, effect = memory.node, memory.effect
        if node.graph is not self.graph:
            if not states_of(node) or self.own.hidden_ports(node):
                raise refusal(node, "it lies inside a loop or a branch, where the runtime can keep no state")
        elif effect is ops.Effect.FORWARD and any(memory.margin):
            raise refusal(node.inputs[memory.port].node, "its result has more steps than the input")
        elif effect is ops.Effect.FORWARD and not (states_of(node) or isinstance(node.op, ops.CumSum | ops.Loop)):
            raise refusal(node, "it runs along time, and has no state that can be kept")
        elif isinstance(effect, ops.Shifted) and effect.fill is None and not isinstance(node.op, _KNOWN_STARTS):
            raise refusal(node, "it treats the first steps differently from the others")
        else:
            self.memories.append(memory)

    def _reads_only_the_end(self, step: Passage, margin: Margin) -> bool:
        """Whether a slice takes just the last step.

        At a fixed length, its axis map calls that dropping the first steps.
        """
        effect, sizes = step.effect, [place.size for place in step.onward.values()]
        is_cut = (
            isinstance(effect, ops.Shifted) and effect.after == effect.reach == 0 and margin.before + effect.before < 0
        )
        return is_cut and sizes == [1]

    def _end(self, node: Node, effect: ops.AnyEffect, margin: Margin) -> None:
        """Records a node that reads the end of the sequence.

        The end of the chunk serves, if it has the steps needed.
        """
        if margin.after or (isinstance(effect, ops.Last) and effect.steps > margin.before + self.shortest):
            raise refusal(node, COUNTS)
        self._endings.update(dict.fromkeys(node.outputs, node))

    def _visit_holder(self, node: Node, timed: list[int]) -> None:
        steps = {port: into_bodies(node, port, self.places[node.inputs[port]]) for port in timed}
        if uneven := [x for port in timed if any(self._margin(x := node.inputs[port]))]:
            raise refusal(uneven[0].node, "its result has more steps than the input")
        effects = {step.effect for step in steps.values()}
        if effects == {ops.Effect.FORWARD}:
            return self._visit_loop_over_time(node, timed, steps[timed[0]])
        if effects != {ops.Effect.KEPT}:
            raise refusal(node, MIXES)
        for step in steps.values():
            self.places.update(step.onward)
        for body in node.op.bodies:
            outside = zip(body.inputs[::-1], node.inputs[::-1])
            self._from_state.update(inner for inner, outer in outside if outer in self._from_state)
            self._visit_body(node, body)

    def _visit_body(self, holder: Node, body: Graph) -> None:
        """Visits a body until nothing changes, since a loop along another axis may bring time into its states."""
        known = None
        while known != (known := [self.places.get(x) for x in body.inputs]):
            for inner in body.ordered():
                if inner.inputs:
                    self._visit(inner)
            for index, x in enumerate(body.outputs):
                if x in self.places:
                    onward = out_of_body(holder, body, index, self.places[x])
                    if (
                        any(self._margin(x))
                        or not onward
                        or any(self.places.setdefault(y, at).axis != at.axis for y, at in onward.items())
                    ):
                        raise refusal(holder, MIXES)
                elif x in self._endings:
                    if isinstance(holder.op, ops.Loop):
                        raise refusal(self._endings[x], "it lies inside a loop, and reads the end of the sequence")
                    self._endings[holder.outputs[index]] = self._endings[x]
        for port, final in states_of(holder):
            initial = holder.inputs[port]
            if (
                final in self.places
                and initial not in self.places
                and not repeats_along(initial, self.places[final].axis)
            ):
                raise refusal(holder, COUNTS)

    def _visit_loop_over_time(self, node: Node, timed: list[int], step: Passage) -> None:
        if not LoopView(node).is_counted:
            raise refusal(node, "its loop may end before the sequence does")
        if not all(is_whole(node.inputs[port], self.places[node.inputs[port]]) for port in timed):
            raise refusal(node, MIXES)
        self._check_others(node, timed, step)
        if not self._symbols and _counts_steps(node.op.body.inputs[0]):
            raise refusal(node, COUNTS)
        self._remember(Memory(node, timed[0], 0, Margin(), step.effect))
        self.places.update(step.onward)
        self._endings.update((final, node) for _, final in states_of(node))


def _have_one_rate(views: Mapping[int, _View]) -> bool:
    return len({(view.place.size, view.place.inner) for view in views.values()}) == 1


def _common_margin(node: Node, views: Mapping[int, _View], along: Mapping[int, int]) -> Margin:
    """The margin of the node's combined inputs. Refuses the node unless their time axes line up step for step."""
    if any(along.get(port) != view.place.axis for port, view in views.items()) or not _have_one_rate(views):
        raise refusal(node, MIXES)
    margins = [view.margin for view in views.values()]
    return Margin(min(margin.before for margin in margins), max(margin.after for margin in margins))


def _margin_after(node: Node, effect: ops.AnyEffect, margin: Margin) -> Margin:
    """The margin of an op's result. Refuses an op that looks ahead or takes strides.

    Dropping more steps at the end than are provisional is a delay, which uses up steps of the margin before the chunk.
    """
    if isinstance(effect, ops.Expanded):
        before, after = margin.before * effect.steps, margin.after * effect.steps + effect.after
    elif isinstance(effect, ops.Shifted):
        if effect.stride > 1:
            raise refusal(node, f"it takes strides of {effect.stride} over time")
        before, after = margin.before + effect.before - effect.reach, margin.after + effect.after
        if before < 0 and effect.reach:
            reason = f"{LOOKS_AHEAD}; a causal window has {effect.reach} steps of padding before the sequence"
            raise refusal(node, reason)
    else:
        return margin
    if before + min(after, 0) < 0:
        raise refusal(node, COUNTS)
    return Margin(before + min(after, 0), max(after, 0))


def _how_it_mixes(node: Node) -> str:
    match node.op:
        case ops.Reverse() | ops.ReverseSequence():
            return RUNS_BACKWARDS
        case ops.ReduceMin() | ops.ReduceMax():
            return "it takes the least or the greatest value of the whole sequence"
        case ops.Reduce():
            return "it sums up the whole sequence"
        case ops.Pad():
            return "it pads time with mirrored steps, or with a number of steps that varies"
        case ops.Slice() | ops.Gather():
            return COUNTS
    return MIXES


def _is_mask(x: Value) -> bool:
    """Whether `x` compares positions with an input of lengths. In a stream, those count the steps of each chunk."""
    flags = x.behind(ops.Convert | ops.Reshaping | ops.Transpose | ops.Tile | ops.Broadcast | ops.LogicalNot).node
    sides = [side.behind(ops.Convert | ops.Movement) for side in flags.inputs]
    return isinstance(flags.op, ops.Less | ops.LessEqual) and any(side.made_by(ops.Parameter) for side in sides)


def _counts_steps(iteration: Value) -> bool:
    """Whether a loop's body depends on the iteration number, other than by comparing it with run-time lengths."""
    return any(
        _counts_steps(user.output)
        if isinstance(user.op, ops.Convert | ops.Reshaping | ops.Broadcast)
        else not isinstance(user.op, ops.Less | ops.LessEqual) or any(x.constant for x in user.inputs)
        for user in iteration.users
    )
