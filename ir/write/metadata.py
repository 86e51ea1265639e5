"""The source model's metadata as entries of the IR's `rt_info`, which holds only text."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from mo_rnn.plugin import Graph, recurrent_layers

from ..document import LINEAR_SECTION, SOURCE_SECTION, PlacedKey

_NOT_TEXT = re.compile("[\0\ud800-\udfff\ufffe\uffff]")  # the surrogates stand for bytes that are not UTF-8


def source_entries(metadata: Mapping[str, Any]) -> dict[str, str]:
    """Text stays as it is, numbers and lists become JSON, and other bytes go under "KEY.base64"."""
    entries = {}
    for key, value in metadata.items():
        name, text = key if isinstance(key, PlacedKey) else f"{SOURCE_SECTION}/{_text(key)}", _text(value)
        if _NOT_TEXT.search(text):
            data = value if isinstance(value, bytes) else text.encode(errors="surrogatepass")
            name, text = f"{name}.base64", base64.b64encode(data).decode()
        entries[name] = text
    return entries


def linear_entries(graph: Graph) -> dict[str, str]:
    """One entry for each linear recurrence, since the IR has no op that would show it to `mo_rnn inspect`."""
    layers = (layer for layer in recurrent_layers(graph) if layer.is_linear)
    texts = (f"{layer.kind};{layer.size};{layer.form};{_NOT_TEXT.sub('?', layer.name)}" for layer in layers)
    return {f"{LINEAR_SECTION}/layer{index}": text for index, text in enumerate(texts)}


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=_for_json)


def _for_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
