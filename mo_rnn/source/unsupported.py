"""The error for ops that have no extractor. It lists them all, and gives the skeleton of a plugin for them."""

from __future__ import annotations

import json
import keyword
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import UnsupportedError
from .model import SourceNode

_MOST_SKELETONS = 3
_MOST_NAMED_INPUTS = 8


def unsupported_error(format: str, missing: Mapping[str, Sequence[SourceNode]]) -> UnsupportedError:
    lines = [_describe(op_type, nodes) for op_type, nodes in missing.items()]
    lines += ["Cut them away with --input or --output, or fill in this plugin and load it with --extensions FILE.py:"]
    hint = "\n  ".join(lines) + "\n\n" + plugin_skeleton(format, list(missing.values())[:_MOST_SKELETONS])
    return UnsupportedError(f"unsupported op{'s' * (len(missing) > 1)}: {', '.join(missing)}", hint=hint)


def plugin_skeleton(format: str, nodes_by_op: Sequence[Sequence[SourceNode]], override: bool = False) -> str:
    """The start of a plugin for these ops, indented for an error's hint."""
    skeletons = [_skeleton(format, nodes, override) for nodes in nodes_by_op]
    return textwrap.indent("\n\n".join(["from mo_rnn.plugin import extractor, ops", *skeletons]), "    ")


def _describe(op_type: str, nodes: Sequence[SourceNode]) -> str:
    where = f'node "{nodes[0].name}"' if len(nodes) == 1 else f'{len(nodes)} nodes, such as "{nodes[0].name}"'
    attributes = ", ".join(f"{name}={_shown(value)}" for name, value in _attributes(nodes).items())
    return f"{op_type}: {where}" + (f", with {attributes}" if attributes else "")


def _attributes(nodes: Sequence[SourceNode]) -> dict[str, Any]:
    """Each attribute that any of the nodes has, with the first value seen."""
    return {name: value for node in reversed(nodes) for name, value in node.attributes.items()}


def _shown(value: Any) -> str:
    plain = value is None or isinstance(value, int | float | str | bytes | list | tuple | dict)
    text = f"{value:.7g}" if isinstance(value, float) else repr(value) if plain else f"<{type(value).__name__}>"
    return text if len(text) <= 40 else f"{text[:37]}..."


def _skeleton(format: str, nodes: Sequence[SourceNode], override: bool) -> str:
    op_type = nodes[0].op_type
    outputs = max(len(node.outputs) for node in nodes)
    return (
        f"@extractor({json.dumps(format)}, {json.dumps(op_type, ensure_ascii=False)}{', override=True' * override})\n"
        f"def {_function_name(op_type)}({', '.join(_parameters(nodes))}):\n"
        f"    raise NotImplementedError  # return {'its output' if outputs == 1 else f'a tuple of {outputs} outputs'}"
    )


def _parameters(nodes: Sequence[SourceNode]) -> list[str]:
    """The skeleton's parameters. An input or attribute that only some of the nodes have is optional."""
    fewest, most = (extreme(len(node.inputs) for node in nodes) for extreme in (min, max))
    attributes = _attributes(nodes)
    if most > _MOST_NAMED_INPUTS or not all(map(_is_free_name, attributes)):
        return ["b", "/", "*inputs", "**attributes"]
    inputs = [f"x{index}" + "=None" * (index >= fewest) for index in range(most)]
    keywords = [name + "=None" * any(name not in node.attributes for node in nodes) for name in attributes]
    return ["b", *inputs, *["*"] * bool(keywords), *keywords]


def _function_name(op_type: str) -> str:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Za-z][a-z0-9]*", re.split("[.:>]", op_type)[-1])
    name = "_".join(words).lower()
    return name if _is_free_name(name) else f"extract_{name}"


def _is_free_name(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name) and not re.fullmatch(r"b|x\d|ops|extractor", name)
