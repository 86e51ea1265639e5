"""Spells around a variable that the runtime cannot compile."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Node, Value, ops, replacer

from .loop_buffers import _copy


@replacer(ops.Concat, phase="legalize")
def copy_joined_variable(b: Builder, node: Node) -> Value | None:
    """OpenVINO 2026 fails with "Invalid graph status" where a Concat directly reads a variable of a free shape."""
    parts = [_copy(b, x) if x.made_by(ops.ReadValue) and not x.type.is_static else x for x in node.inputs]
    return None if tuple(parts) == node.inputs else b.add(node.op, *parts)
