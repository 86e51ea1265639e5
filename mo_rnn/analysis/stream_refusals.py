"""The error for a node that cannot stream, and the reasons that it gives."""

from __future__ import annotations

from collections.abc import Iterable

from ..errors import UnsupportedError
from ..graph.graph import Node

RUNS_BACKWARDS = "it runs backwards in time"
MIXES = "it mixes different time steps"
LOOKS_AHEAD = "it looks ahead in time"
COUNTS = "it depends on a step's position in the sequence, or on its length"

_CUT = "Cut the model before it with --output, or convert it for whole sequences."
FED_BACK = "To keep only the state that the model passes on itself, name its pairs with MakeStateful instead."


def refusal(node: Node, reason: str, hint: str = _CUT) -> UnsupportedError:
    return UnsupportedError(f"it cannot stream: {reason}", node=str(node.origin), hint=hint)


def make_stateful_flag(pairs: Iterable[tuple[str, str]]) -> str:
    """The flag that names these pairs of an input and an output, quoted for a shell."""
    listed = ",".join(f"'{state}':'{result}'" for state, result in pairs)
    return f'--transform "MakeStateful[param_res_names={{{listed}}}]"'
