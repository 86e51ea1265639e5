"""Spells around a variable that the runtime cannot compile."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Node, Value, ops, replacer


@replacer(ops.Concat, phase="legalize")
def copy_joined_variable(b: Builder, node: Node) -> Value | None:
    """OpenVINO 2026 fails with "Invalid graph status" where a Concat directly reads a variable of a free shape."""
    variables = [x for x in node.inputs if x.made_by(ops.ReadValue) and not x.type.is_static]
    parts = (b.add(ops.Maximum(), x, x) if x in variables else x for x in node.inputs)
    return b.add(node.op, *parts) if variables else None
