"""Pairs each value of a chain's last step with its twin: what the same ops gave one step earlier."""

from __future__ import annotations

import heapq
import itertools
from collections import deque
from collections.abc import Mapping

from mo_rnn.plugin import Node, Value

from ...cleanup.picks import pick_of


class Twins:
    """`earlier` maps a value to its twin one step earlier, and `later` is the inverse.

    For a pair of picks, `strides` holds the distance between them. The tensor that they are cut from is not paired.
    """

    def __init__(self, order: Mapping[Node, int]) -> None:
        """`order` numbers each node higher than its inputs."""
        self._order = order
        self.earlier: dict[Value, Value] = {}
        self.later: dict[Value, Value] = {}
        self.strides: dict[Value, int] = {}

    def pair(self, late: Value, early: Value) -> bool:
        """Pairs the two values and their ancestors, back to values that are already the twins of later ones.

        If the two differ anywhere, it returns False and changes nothing.
        """
        count, serial = len(self.earlier), itertools.count(1)
        pending = [(0, 0, late, early)]  # the latest first, so that a state is known for a twin before it is reached
        while pending:
            inputs = self._pair_one(*heapq.heappop(pending)[2:])
            if inputs is None:
                while len(self.earlier) > count:
                    late, early = self.earlier.popitem()
                    del self.later[early]
                    self.strides.pop(late, None)
                return False
            for new, old in inputs:
                heapq.heappush(pending, (-self._order.get(new.node, 0) if new else 0, next(serial), new, old))
        return True

    def _pair_one(self, late: Value | None, early: Value | None) -> list[tuple[Value, Value]] | None:
        """Pairs two values, and returns the pairs of their inputs, which must hold too. None if they are no twins."""
        if late is early or (late and early and self.earlier.get(late) is early):
            return []
        if not late or not early or late in self.earlier or early in self.later or late.index != early.index:
            return None
        picks, node = (pick_of(late), pick_of(early)), late.node
        if picks[0] and picks[1] and picks[0].family == picks[1].family:
            self.strides[late] = picks[0].position - picks[1].position
        elif late not in self.later and not _are_alike(late, early):
            return None
        is_leaf = late in self.strides or late in self.later
        for new, old in [(late, early)] if is_leaf else zip(node.outputs, early.node.outputs):
            self.earlier[new], self.later[old] = old, new
        return [] if is_leaf else list(zip(node.inputs, early.node.inputs))

    def reopen(self, value: Value) -> list[Value]:
        """Pairs the ancestors of a value at which `pair` stopped, back to picks.

        Returns them, or nothing on failure.
        """
        found = [value]
        for late in found:  # grows
            early = self.earlier.get(late)
            if late in self.strides:
                continue
            if early is None or not _are_alike(late, early):
                return []
            pairs = [(x, y) for x, y in zip(late.node.inputs, early.node.inputs) if x is not y]
            if not all(self.pair(*pair) for pair in pairs):
                return []
            found += [x for x, _ in pairs if x not in found]
        return found

    def grow(self) -> None:
        """Also pairs every value that both steps compute from paired values with the same op."""
        pending = deque(self.earlier)
        while pending:
            late = pending.popleft()
            if late in self.later:
                continue
            twin_users = self.earlier[late].uses
            for user, port in late.uses:
                for twin, twin_port in twin_users:
                    if port == twin_port and user.op == twin.op and user.outputs and user.output not in self.earlier:
                        count = len(self.earlier)
                        self.pair(user.output, twin.output)
                        pending += [x for x, _ in zip(reversed(self.earlier), range(len(self.earlier) - count))]


def _are_alike(late: Value, early: Value) -> bool:
    one, other = late.node, early.node
    return one.op == other.op and one.op.is_pure and len(one.inputs) == len(other.inputs) > 0
