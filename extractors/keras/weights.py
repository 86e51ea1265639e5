"""Gives each layer its weights, in the order in which Keras lists them."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from mo_rnn.plugin import ModelError

from .config import KERAS_3, Layer
from .storage import Store


def attach_by_name(model: Layer, store: Store) -> None:
    """An .h5 has one list for each of the model's own layers, whatever those hold."""
    for layer in model.children():
        group = f"model_weights/{layer.name}"
        names = store.names(group, "weight_names") if group in store.hdf5 else []
        trainable, frozen = _owners(layer, names)
        owners = trainable + frozen if layer.parts else [layer] * len(names)
        if len(owners) != len(names):
            raise ModelError(f"the layer {layer.name!r} has {len(names)} weights, but its config needs {len(owners)}")
        for owner, name in zip(owners, names):
            owner.weights.append(store.tensor(f"{group}/{name}"))


def _owners(layer: Layer, names: list[str]) -> tuple[list[Layer], list[Layer]]:
    """The owner of each trainable weight within `layer`, and of each other one."""
    trainable: list[Layer] = []
    frozen: list[Layer] = []
    if layer.parts:
        for child in layer.children():
            more_trainable, more_frozen = _owners(child, names)
            trainable += more_trainable
            frozen += more_frozen
    else:
        trainable, frozen = ([layer] * count for count in _weight_counts(layer, names))
    return (trainable, frozen) if layer.config.get("trainable", True) else ([], trainable + frozen)


def _weight_counts(layer: Layer, names: list[str]) -> tuple[int, int]:
    """How many trainable and other weights it has. For a class not listed here, their names tell."""
    config, kind = layer.config, re.sub(r"[123]D|Cell$|^CuDNN", "", layer.op_type)
    bias = config.get("use_bias", True)
    affine = config.get("scale", True) + config.get("center", True) if kind.endswith("Normalization") else 0
    counts = {
        **dict.fromkeys(["Dense", "Conv", "ConvTranspose", "DepthwiseConv"], (1 + bias, 0)),
        **dict.fromkeys(["LSTM", "GRU", "SimpleRNN", "ConvLSTM", "SeparableConv"], (2 + bias, 0)),
        **dict.fromkeys(["Embedding", "PReLU", "RMSNormalization"], (1, 0)),
        **dict.fromkeys(["LayerNormalization", "GroupNormalization"], (affine, 0)),
        "BatchNormalization": (affine, 5 if config.get("renorm") else 2),
        "Normalization": (0, 3 if config.get("mean") is None else 0),
        "MultiHeadAttention": (4 + 4 * bias, 0),
    }
    return counts.get(kind) or (sum(layer.name in name.split("/")[:-1] for name in names), 0)


def attach_by_class(model: Layer, store: Store) -> None:
    """A .keras file has a group for each layer, under its class and a counter, or under its wrapper's attribute."""
    below: dict[str, list[str]] = defaultdict(list)  # the variables of each group, and of those within it
    for path in sorted(store.paths, key=_variable_order):
        steps = _steps(path)
        if steps[-2:-1] == ["vars"] and "seed_generator" not in steps:
            for depth in range(1, len(steps) - 1):
                below["/".join(steps[:depth])].append(path)

    seen: dict[object, Layer] = {}

    def attach(layer: Layer, group: str) -> None:
        for child, child_group in _groups(layer, group, seen):
            attach(child, child_group)
        # A layer that two models share is stored where it comes first.
        first = seen.setdefault((layer.class_name, layer.name), layer)
        if not layer.parts:
            layer.weights = [store.tensor(path) for path in below[group]] or first.weights
        seen.setdefault(layer.entry.get("shared_object_id"), layer)

    attach(model, "")


def _groups(layer: Layer, group: str, seen: dict[object, Layer]) -> Iterator[tuple[Layer, str]]:
    for key, children in layer.parts.items():
        attribute = "forward_layer" if key == "layer" and layer.class_name == "Bidirectional" else key
        prefix, counts = f"{group}/{attribute}".lstrip("/"), Counter[str]()
        for child in children:
            if key not in ("layers", "cells"):
                yield child, prefix
            elif child.version < KERAS_3 and (child.entry.get("shared_object_id") or "unshared") in seen:
                yield child, "nowhere"  # Keras 2 does not count a layer that it has stored already
            elif not child.is_operation:
                name = _snake_case(child.class_name)
                yield child, f"{prefix}/{name}_{counts[name]}".removesuffix("_0")
                counts[name] += 1


def _steps(path: str) -> list[str]:
    """Some releases joined paths with the system's separator, and some reached the layers by another attribute."""
    return re.split(r"[/\\]", path.replace("_layer_checkpoint_dependencies", "layers"))


def _variable_order(path: str) -> list[tuple[int, int, str]]:
    """A layer's own variables by number, then those of its sublayers: attention's in their order, others by name."""
    first = ["vars", "query_dense", "key_dense", "value_dense"]
    steps = [step.lstrip("_") for step in _steps(path)]
    return [(first.index(s) if s in first else len(first), len(s) if s.isdigit() else 0, s) for s in steps]


def _snake_case(class_name: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", class_name).lower()
