"""Lowers each linear recurrence to the form that is chosen for it."""

from __future__ import annotations

from collections.abc import Sequence

from mo_rnn.plugin import Builder, LayerOrigin, Node, Options, RecurrentLayer, Value, replacer

from ..forms import choose
from ..loop_tuning import with_body_for_one_row
from .linear_forms import GATED_DELTA, LINEAR_FORMS, SSM, Recurrence
from .op import LinearRecurrence

_REASONS = {
    GATED_DELTA: "a loop that OpenVINO 2026 fuses into a kernel",
    SSM: "a kernel of OpenVINO 2026; compile_model reads this IR, but read_model on a fresh Core does not",
}


@replacer(LinearRecurrence, phase="back")
def lower_recurrence(b: Builder, node: Node, *, options: Options) -> dict[Value, Value]:
    read, name, batch = [x for x in node.outputs if x.uses], node.origin.name, node.inputs[0].shape[0]
    layer = Recurrence(node.op, node.inputs, [x.index for x in read], options.target == "cpu")
    form, _, for_one_row, others = choose(LINEAR_FORMS, layer, name, batch, layer.time, options)
    if form.name not in ("loop", "unrolled"):  # other forms run many steps in one op, so fixed shapes gain little
        for_one_row = None
    reason, special = _REASONS.get(form.name, "it is no LSTM, GRU or RNN"), for_one_row.name if for_one_row else ""
    described = RecurrentLayer(name, node.op.kind.value, layer.state_size, "", reason, form.name, special, others, True)
    b.origin = LayerOrigin(node.origin, described)
    if not for_one_row:
        return dict(zip(read, form.build(b, layer)))
    given = list(dict.fromkeys(x for x in node.inputs if x))

    def build(b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        if inputs[0].shape[0] != 1:
            return form.build(b, layer)
        rows = {old: x if isinstance(x.shape[0], int) else b.gather(x, [0]) for old, x in zip(given, inputs)}
        return for_one_row.build(b, layer._replace(inputs=[rows.get(x) for x in node.inputs]))

    return dict(zip(read, with_body_for_one_row(b, batch, given, build)))
