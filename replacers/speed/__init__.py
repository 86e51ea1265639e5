"""Ordinary ops get the spellings that run fastest on the target."""

from __future__ import annotations

from mo_rnn.plugin import Node

from ..back.linear import elementwise_chunks
from ..cleanup import joins, needless, reshapes, transposes
from . import dense_layers, exact_casts, gates, lookups, movement, one_branch, shared_choices, static_target, windows

ORDER = (
    elementwise_chunks,
    one_branch,
    joins,
    needless,
    reshapes,
    transposes,
    exact_casts,
    lookups,
    dense_layers,
    windows,
    gates,
    shared_choices,
    movement,
    static_target,
)


def unfinished(node: Node) -> bool:
    """Any of it may be left out."""
    return False
