"""Says whether converting another tool's IR again would help. It finds out by converting it, in memory."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from mo_rnn.plugin import ConversionError, RecurrentLayer, convert_source, recurrent_layers

from ..model import Model
from .recorded import is_from_mo_rnn
from .report import Report

MOST_TRIED_LAYERS = 10_000  # past these, the trial would hold up the summary for too long
_MOST_LISTED = 8


def advise(model: Model, summary: Report) -> list[str]:
    """Sentences for the user, if there is something to say. A command or an item of a list is indented."""
    if is_from_mo_rnn(model):
        return []
    command = f"  mo_rnn --input_model {shlex.quote(str(model.path))} --output_dir converted"
    warnings = sorted({problem["code"] for problem in summary["problems"]})
    may_gain = bool(warnings) or not all(layer["native"] for layer in summary["recurrent_layers"])
    if len(model.layers) > MOST_TRIED_LAYERS:
        return ["Converting it again may help. It is too large to try here:", command] if may_gain else []
    try:
        layers = recurrent_layers(convert_source(model.path))
    except ConversionError as error:
        return [f"mo_rnn cannot convert this IR: {error.cause}. Convert the original model instead."] * may_gain

    native_now = sum(_directions(layer["direction"]) for layer in summary["recurrent_layers"] if layer["native"])
    native = sum(_directions(layer.direction) for layer in layers if layer.native)
    gains = []
    if native > native_now:
        gains.append(f"the recurrent layers on native kernels would go from {native_now} to {native}")
    if warnings:
        gains.append(f"the new IR would avoid the faults that the warnings name ({', '.join(warnings)})")
    if gains:
        return [f"Converting it again would help: {', and '.join(gains)}.", command, *_listed(layers)]
    if not all(layer.native for layer in layers) or may_gain:
        verdict = (
            "Converting it again may help, but puts no more layers on native kernels. Compare both with --profile."
        )
        return [verdict, command, *_listed(layers)]
    return ["Its recurrent layers run on native kernels already, so converting it again would gain little."] * bool(
        layers
    )


def _directions(direction: str) -> int:
    return 2 if direction == "bidirectional" else 1


def _listed(layers: Sequence[RecurrentLayer]) -> list[str]:
    lines = [f"  {layer}" for layer in layers[:_MOST_LISTED]]
    if len(layers) > _MOST_LISTED:
        lines.append(f"  and {len(layers) - _MOST_LISTED:,} more")
    return ["The new IR would have:", *lines] if lines else []
