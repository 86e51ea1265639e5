"""The ops that ONNX Runtime's optimiser and quantiser put into recurrent models."""

from __future__ import annotations

from typing import Any

from mo_rnn.plugin import Builder, Value, ops

from .declaring import onnx_op
from .recurrent import lstm


@onnx_op("com.microsoft.DynamicQuantizeLSTM")
def dynamic_quantize_lstm(b: Builder, *inputs: Value, **attributes: Any) -> list[Value]:
    """The LSTM of the dequantised weights. ONNX Runtime also rounds x and h to 8 bits, which only loses precision."""
    x, w, r, *others, w_scale, w_zero, r_scale, r_zero = inputs

    def dequantized(weights: Value, *parameters: Value) -> Value:
        """Weights are [directions, in, gates]; a parameter is [directions] or [directions, gates]."""
        spread = (b.reshape(parameter, [weights.shape[0], -1, 1]) for parameter in parameters)
        return b.add(ops.Dequantize(), b.transpose(weights, (0, 2, 1)), *spread)

    return lstm(b, x, dequantized(w, w_scale, w_zero), dequantized(r, r_scale, r_zero), *others, **attributes)
