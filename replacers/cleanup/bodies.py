"""Edits a loop's body."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from mo_rnn.plugin import Builder, Graph, Node, Value, control

Copies: TypeAlias = dict[Value, Value]


def with_edited_body(b: Builder, node: Node, edit: Callable[[Builder, Copies], Copies]) -> Sequence[Value]:
    """Builds the loop again with a changed body, and returns its outputs.

    `edit` gets a map from the old body's inputs to the new one's, and returns it with replacements for any old values
    added. The rest of the body is copied.
    """
    old, new = node.op.body, Graph()
    new.carried = old.carried
    with Builder(new, node.origin) as inner:
        stand_ins = edit(inner, {value: new.add_input(value.type) for value in old.inputs})
        copies = control.copy_nodes(inner, old.ordered(), stand_ins)
    for output in old.outputs:
        new.add_output(copies[output])
    new.prune()
    return b.add_all(node.op.replace(body=new), *node.inputs)
