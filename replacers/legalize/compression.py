"""Keeps compressed weights compressed in the `.bin`, and compresses the others on request.

Rewrites see weights as float32 constants, and slice, reorder and join them freely. Such a constant remembers how it
derives from the stored data, so that derivation is put into the IR, and the runtime folds it when it compiles.
"""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from mo_rnn.plugin import F32, I32, Builder, Derived, Graph, Node, Options, Tensor, Value, ops, replacer

from ..back.int8.rounding import Int8Const

_F16 = np.dtype(np.float16)
_COMPRESSED_TYPES = (_F16, np.dtype(np.int8), np.dtype(np.uint8), np.dtype(np.int16))
_FEWEST_ELEMENTS = 16  # below it a constant is a setting, such as an epsilon, and no weight
_MOST_STEPS = 32  # between stored bytes and the weights that are made of them


class Widen(ops.Convert, ir="opset1", ir_type="Convert"):
    """A Convert that is left to the runtime."""

    is_pure: ClassVar[bool] = False


class Decompress(Widen, ir="opset1", ir_type="Convert"):
    """The marker lets the runtime keep float16 weights as they are, where it has a kernel for them."""

    ir_markers: ClassVar[tuple[str, ...]] = ("decompression",)


class Unpack(Widen, ir="opset1", ir_type="Convert"):
    """The first of two Converts, which the runtime folds into float weights as it loads."""


class Join(ops.Concat, ir="opset1", ir_type="Concat"):
    """A Concat that is left to the runtime, so that a part that repeats is stored once."""

    is_pure: ClassVar[bool] = False


def is_stored(x: Value, by: type[Widen] = Widen, depth: int = _MOST_STEPS) -> bool:
    """Whether it is a constant to the runtime, which folds the steps that decompress weights."""
    if x.constant or x.made_by(Widen):
        return bool(x.constant or x.made_by(by))
    is_step = depth > 0 and isinstance(x.node.op, ops.Elementwise | ops.Movement)
    return is_step and all(is_stored(part, by, depth - 1) for part in x.node.inputs)


@replacer(Graph, phase="legalize")
def compress_weights(graph: Graph, options: Options) -> None:
    compressors: dict[Graph, _Compressor] = {}
    for node in graph.all_nodes():
        if isinstance(node.op, ops.Const) and node.output.dtype == F32:
            if node.graph not in compressors:
                compressors[node.graph] = _Compressor(Builder(node.graph), options.compress_to_fp16)
            compressor = compressors[node.graph]
            with compressor.b as b:
                b.origin = node.origin
                spell = compressor.for_integer_kernel if isinstance(node.op, Int8Const) else compressor.value_of
                smaller = spell(node.op.tensor)
            if smaller is not node.output:
                node.graph.rewire({node.output: smaller})
    for changed in compressors:
        changed.prune()


@replacer(Decompress, phase="legalize")
def store_shared_weights_by_column(b: Builder, node: Node) -> dict[Value, Value] | None:
    """OpenVINO 2024 transposes marked weights of [in, out] for one product, and their other readers get that too.

    They lose their marker instead where an op needs them as they are. So does a square matrix, since the runtime may
    take its transpose for another matrix.
    """
    (stored,), weights = node.inputs, node.output
    products = [user for user, port in weights.uses if user.op == ops.MatMul() and port == 1]
    if not products or len(weights.uses) < 2 or weights.rank < 2:
        return None
    if len(products) < len(weights.uses) or weights.rank > 2 or weights.shape[0] == weights.shape[1]:
        return {weights: b.add(Widen(F32), stored)}
    by_column = b.add(node.op, b.transpose(stored))
    return {user.output: b.add(ops.MatMul(transpose_b=True), user.inputs[0], by_column) for user in products}


class _Compressor:
    def __init__(self, b: Builder, to_float16: bool) -> None:
        self.b, self.to_float16 = b, to_float16
        self.values: dict[Tensor, Value] = {}

    def value_of(self, tensor: Tensor) -> Value:
        """`tensor`, from as few stored bytes as its history and the options allow."""
        if tensor.dtype != F32 or tensor.size < _FEWEST_ELEMENTS:
            return self.b.const(tensor)
        # A small piece of a large table is better stored by itself.
        if 0 < sum(source.nbytes for source in _compressed_sources(tensor)) <= 2 * tensor.nbytes:
            return self._derive(tensor)
        if self.to_float16 and tensor not in self.values and _fits_float16(tensor):
            self.values[tensor] = self._widen(Derived(ops.Convert(_F16), (tensor,), _F16, tensor.shape))
        return self.values.get(tensor) or self.b.const(tensor)

    def for_integer_kernel(self, tensor: Tensor) -> Value:
        assert isinstance(tensor, Derived)
        integers, steps, _ = tensor.inputs
        stored: Tensor | Value = integers
        if isinstance(integers, Derived) and isinstance(integers.op, ops.Concat):
            stored = self.b.add(Join(integers.op.axis), *integers.inputs)
        return self.b.add(Widen(F32), stored) * steps

    def _derive(self, tensor: Tensor) -> Value:
        if not isinstance(tensor, Derived) or not _compressed_sources(tensor):
            return self.value_of(tensor)
        if tensor not in self.values:
            if not _decompresses(tensor):
                self.values[tensor] = self.b.add(tensor.op, *map(self._derive, tensor.inputs))
            elif isinstance(tensor.op, ops.Dequantize):
                self.values[tensor] = self._dequantize(*tensor.inputs)
            else:
                self.values[tensor] = self._widen(tensor.inputs[0])
        return self.values[tensor]

    def _widen(self, stored: Tensor) -> Value:
        if stored.dtype == _F16:
            return self.b.add(Decompress(F32), stored)
        # Given one Convert, the runtime keeps the integers for a MatMul kernel that may round the other operand, and
        # that takes any vector of scales for one per output.
        return self.b.cast(self.b.add(Unpack(I32), stored), F32)

    def _dequantize(self, integers: Tensor, scale: Tensor, zero_point: Tensor) -> Value:
        steps = self._widen(integers)
        return (steps if zero_point.is_all(0) else steps - self.b.const(zero_point, F32)) * scale


def _decompresses(tensor: Derived) -> bool:
    widens = isinstance(tensor.op, ops.Convert | ops.Dequantize)
    return widens and tensor.dtype == F32 and tensor.inputs[0].dtype in _COMPRESSED_TYPES


def _compressed_sources(tensor: Tensor) -> dict[Tensor, None]:
    """The compressed tensors from which it derives by steps that cost the runtime little."""
    if not isinstance(tensor, Derived) or not isinstance(tensor.op, ops.Movement | ops.Elementwise | ops.Pad):
        return {}
    if _decompresses(tensor):
        return {tensor.inputs[0]: None}
    return {source: None for part in tensor.inputs for source in _compressed_sources(part)}


def _fits_float16(tensor: Tensor) -> bool:
    """Nothing finite overflows, and the largest elements at least keep their precision."""
    largest, limits = max(map(_largest_finite, tensor.blocks_in_any_order())), np.finfo(_F16)
    return largest == 0 or float(limits.smallest_normal) <= largest <= float(limits.max)


def _largest_finite(block: np.ndarray) -> float:
    largest = np.maximum(block.max(), -block.min())
    return float(largest if np.isfinite(largest) else np.abs(block[np.isfinite(block)]).max(initial=0))
