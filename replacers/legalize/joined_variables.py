"""Spells around a variable that the runtime cannot compile."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Node, Value, ops, replacer

from .copies import on_copies


@replacer(ops.Concat, phase="legalize")
def copy_joined_variable(b: Builder, node: Node) -> Value | None:
    """OpenVINO 2026 fails with "Invalid graph status" where a Concat directly reads a variable of a free shape."""
    return on_copies(b, node, lambda x: x.made_by(ops.ReadValue) and not x.type.is_static)
