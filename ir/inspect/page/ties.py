"""A port map in words: how each input and output of a body is tied to a port of its loop or branch."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...document import Link
from ...wiring import Node, Scope


class Tie(NamedTuple):
    """`port` is a position among the owner's inputs, or among its outputs if `inner` is a Result."""

    inner: Node | None  # None in a damaged file
    is_input: bool
    port: int | None
    role: str  # one word
    meaning: str


def ties(body: Scope) -> Iterator[Tie]:
    for link in body.body.inputs:
        yield Tie(body.by_id.get(link.layer), True, link.port if link.port >= 0 else None, *_input_role(body, link))
    # Some tools number the outputs from 0 and others go on from the inputs, so only their order counts.
    ports = sorted({link.port for link in body.body.outputs if link.port >= 0})
    for link in body.body.outputs:
        port = ports.index(link.port) if link.port >= 0 else None
        yield Tie(body.by_id.get(link.layer), False, port, *_output_role(body, link))


def _input_role(body: Scope, link: Link) -> tuple[str, str]:
    if link.port < 0:
        return "counter", "the number of the iteration, from 0"
    if "axis" in link.attributes:
        return "slice", f"cut {_along(link)}, into slices of {link.attributes.get('part_size', '1')}"
    if link.layer in body.carried:
        return "state", "the first value of a state"
    return "input", "as it is" if body.body.branch else "the same in every iteration"


def _output_role(body: Scope, link: Link) -> tuple[str, str]:
    if link.port < 0:
        return "condition", "whether the loop goes on"
    if "axis" in link.attributes:
        return "stack", f"all iterations, joined {_along(link)}"
    return ("output", "as it is") if body.body.branch else ("last", "the value of the last iteration")


def _along(link: Link) -> str:
    backwards = ", backwards" * link.attributes.get("stride", "").startswith("-")
    return f"along axis {link.attributes['axis']}{backwards}"
