"""Ordinary ops get the spellings that run fastest on the target."""

from __future__ import annotations

from mo_rnn.plugin import Node

from ..cleanup import joins, needless, reshapes, transposes
from . import (
    chunk_order,
    symmetric_weights,
    dense_layers,
    exact_casts,
    gates,
    lookups,
    movement,
    one_branch,
    shared_choices,
    static_target,
    windows,
)

ORDER = (
    chunk_order,
    one_branch,
    joins,
    needless,
    reshapes,
    transposes,
    exact_casts,
    lookups,
    dense_layers,
    windows,
    symmetric_weights,
    gates,
    shared_choices,
    movement,
    static_target,
)


def unfinished(node: Node) -> bool:
    """Any of it may be left out."""
    return False
