"""The source model's metadata as entries of the IR's `rt_info`, which holds only text."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from mo_rnn.plugin import Graph, recurrent_layers, usual_shapes

from ..document import LAYERS_SECTION, SHAPES_SECTION, SOURCE_SECTION, PlacedKey

_RECORDED_FIELDS = ("name", "kind", "size", "direction", "form", "special_form", "reason")
_NOT_TEXT = re.compile("[\0\ud800-\udfff\ufffe\uffff]")  # the surrogates stand for bytes that are not UTF-8


def source_entries(metadata: Mapping[str, Any]) -> dict[str, str]:
    """Text stays as it is, numbers and lists become JSON, and other bytes go under "KEY.base64"."""
    entries = {}
    for key, value in metadata.items():
        if isinstance(key, PlacedKey) and key.partition("/")[0] in (LAYERS_SECTION, SHAPES_SECTION):
            continue  # it describes an earlier conversion
        name, text = key if isinstance(key, PlacedKey) else f"{SOURCE_SECTION}/{_text(key)}", _text(value)
        if _NOT_TEXT.search(text):
            data = value if isinstance(value, bytes) else text.encode(errors="surrogatepass")
            name, text = f"{name}.base64", base64.b64encode(data).decode()
        entries[name] = text
    return entries


def conversion_entries(graph: Graph) -> dict[str, str]:
    """What the conversion chose, for `mo_rnn inspect`. The IR's layers alone do not tell it."""
    entries = {}
    for index, layer in enumerate(recurrent_layers(graph)):
        for field in _RECORDED_FIELDS:
            if value := getattr(layer, field):
                entries[f"{LAYERS_SECTION}/layer{index}/{field}"] = _NOT_TEXT.sub("?", str(value))
    shapes = usual_shapes(graph)
    for index, node in enumerate(graph.parameters):
        if shape := shapes.get(node.op.name):
            entries[f"{SHAPES_SECTION}/input{index}"] = ",".join(map(str, shape))
    return entries


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=_for_json)


def _for_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
