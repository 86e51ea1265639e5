"""The page's summary. Each item has the index of its layer, so that it can be a link."""

from __future__ import annotations

from ...model import Model
from ..report import Report
from ..screens import UNCOUNTED, profile_heading, show_size, show_tensor
from .layers import spell_kind


def overview(model: Model, summary: Report) -> Report:
    indices, top = model.indices, model.top
    ends = {
        "inputs": [node for node in top.of_type("Parameter") for _ in node.layer.outputs],
        "outputs": [node for node in top.of_type("Result") for source in node.sources if source],
        "states": [node for node in top.of_type("ReadValue") for _ in node.layer.outputs],
    }
    tensors = {
        key: [
            {"index": indices[node], "name": x["name"], "tensor": show_tensor(x)}
            for node, x in zip(nodes, summary[key])
        ]
        for key, nodes in ends.items()
    }
    profile = summary.get("profile")
    return tensors | {
        "name": summary["name"] or model.path.stem,
        "version": summary["version"],
        "recurrent": [
            x | {"kind": spell_kind(x["kind"], x["hidden_size"], x["direction"])} for x in summary["recurrent_layers"]
        ],
        "ops": list(summary["ops"].items()),
        "weights": [(type, show_size(size)) for type, size in summary["weight_bytes"].items()],
        "metadata": list(summary["metadata"].items()),
        "problems": summary["problems"],
        "advice": summary.get("advice", []),
        "profile": profile and profile | {"heading": profile_heading(profile), "uncounted": UNCOUNTED},
    }
