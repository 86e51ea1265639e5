"""Compressed weights stay compressed in the .bin, and the IR still computes what their real values give."""

import numpy as np
import pytest

from mo_rnn import ops
from mo_rnn.library import layers
from tests.helpers import assert_close, build, compile_graph, floats, native_kernels, run

UNITS, FEATURES = 64, 96


def compressed(kind, *shape):
    """A function that builds the weights from compressed data, and their real values."""
    real = floats(*shape, scale=0.1)
    if kind == "float16":
        half = real.astype(np.float16)
        return lambda b: b.cast(half, np.float32), half.astype(np.float32)
    scale = np.abs(real).max(-1 if kind == "int8 by row" else None, keepdims=True) / 100
    zero = np.array(120 if kind == "uint8" else 0, kind.split()[0])
    integers = (np.rint(real / scale) + zero).astype(zero.dtype)
    return lambda b: b.add(ops.Dequantize(), integers, scale, zero), (integers.astype(np.float32) - zero) * scale


def lstm_by_numpy(x, w, r, lengths):
    h = c = np.zeros((len(x), UNITS))
    for step in range(x.shape[1]):
        i, o, f, candidate = np.split(x[:, step] @ w.T + h @ r.T, 4, 1)
        new_c = c / (1 + np.exp(-f)) + np.tanh(candidate) / (1 + np.exp(-i))
        real = (step < lengths)[:, None]
        h, c = np.where(real, np.tanh(new_c) / (1 + np.exp(-o)), h), np.where(real, new_c, c)
    return [h, c]


def bin_size(folder):
    return (folder / "model.bin").stat().st_size


KINDS = {"float16": 2, "int8": 1, "int8 by row": 1, "uint8": 1}


@pytest.mark.parametrize("kind", KINDS)
def test_split_reordered_and_extended_weights_stay_compressed_and_native(kind, tmp_path):
    weights, real = compressed(kind, 4 * UNITS, FEATURES + UNITS)

    def model(b, x, lengths):
        layer = ops.RNNSequence(ops.Cell("lstm", UNITS, ops.DEFAULT_ACTIVATIONS["lstm"]), "iofc", 0, 1)
        return b.add_all(layer, *ops.Ports(x, *b.split(weights(b), [FEATURES, UNITS], 1), lengths=lengths))[1:]

    compiled = compile_graph(build(model, x=("N", "T", FEATURES), lengths=(np.int32, ("N",))), tmp_path)
    x, lengths = floats(3, 5, FEATURES), np.array([5, 2, 4], np.int32)
    assert_close(run(compiled, x, lengths), lstm_by_numpy(x, real[:, :FEATURES], real[:, FEATURES:], lengths), 1e-5)
    assert native_kernels(compiled) == 1
    assert bin_size(tmp_path) < 1.15 * KINDS[kind] * real.size


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("transposed", [False, True])
def test_the_runtime_does_not_round_what_compressed_weights_multiply(kind, transposed, tmp_path):
    weights, real = compressed(kind, 128, 128)
    graph = build(lambda b, x: layers.linear(b, x, weights(b)) if transposed else x @ weights(b), x=("N", 128))
    x = floats(4, 128)
    assert_close(run(compile_graph(graph, tmp_path), x), [x @ (real.T if transposed else real)], 1e-5)
    assert bin_size(tmp_path) < 1.1 * KINDS[kind] * real.size


@pytest.mark.parametrize("kind", KINDS)
def test_a_compressed_embedding(kind, tmp_path):
    table, real = compressed(kind, 500, 32)
    compiled = compile_graph(build(lambda b, ids: b.gather(table(b), ids), ids=(np.int32, ("N", "T"))), tmp_path)
    ids = np.array([[0, 499, 7]], np.int32)
    assert_close(run(compiled, ids), [real[ids]], 1e-6)
    assert bin_size(tmp_path) < 1.2 * KINDS[kind] * real.size


def test_one_row_does_not_bring_its_whole_table(tmp_path):
    table, real = compressed("int8", 500, 64)
    compiled = compile_graph(build(lambda b, x: x + b.gather(table(b), 3), x=(64,)), tmp_path)
    assert_close(run(compiled, floats(64)), [floats(64) + real[3]], 1e-6)
    assert bin_size(tmp_path) == 4 * 64


@pytest.mark.parametrize(
    ("outlier", "scale", "itemsize"),
    [(1, 1, 2), (65504, 1, 2), (-np.inf, 1, 2), (70000, 1, 4), (-70000, 1, 4), (0, 1e-7, 4)],
)
def test_compress_to_fp16_spares_what_float16_cannot_hold(outlier, scale, itemsize, tmp_path):
    weights = floats(8, 32, scale=scale)
    weights[5, 5] = outlier
    compiled = compile_graph(build(lambda b, x: x * weights, x=(8, 32)), tmp_path, compress_to_fp16=True)
    assert bin_size(tmp_path) == itemsize * weights.size
    expected = weights.astype(np.float16).astype(np.float32) if itemsize == 2 else weights
    np.testing.assert_array_equal(run(compiled, np.ones((8, 32), np.float32))[0], expected)


@pytest.mark.parametrize("cell_clip", [0.0, 50.0], ids=["kernel", "loop"])
def test_compress_to_fp16_halves_a_recurrent_layer(cell_clip, tmp_path):
    w, r = floats(4 * UNITS, FEATURES, scale=0.1), floats(4 * UNITS, UNITS, scale=0.1)
    layer = ops.RNNSequence(ops.Cell("lstm", UNITS, ops.DEFAULT_ACTIVATIONS["lstm"], cell_clip=cell_clip), "iofc", 0, 1)
    graph = build(lambda b, x: b.add_all(layer, x, w, r)[1:], x=("N", "T", FEATURES))
    compiled = compile_graph(graph, tmp_path, compress_to_fp16=True)
    x, rounded = floats(2, 6, FEATURES), (weights.astype(np.float16) for weights in (w, r))
    assert_close(run(compiled, x), lstm_by_numpy(x, *rounded, np.array([6, 6])), 1e-5)
    assert cell_clip or native_kernels(compiled) == 1
    assert bin_size(tmp_path) < 0.55 * (w.nbytes + r.nbytes) * (2 if cell_clip else 1)


@pytest.mark.parametrize("columns", [8, 12])
def test_products_share_no_marked_weights_of_in_by_out(columns, tmp_path):
    """OpenVINO 2024 would not load them."""
    x, weights = floats(2, 8), floats(8, columns).astype(np.float16).astype(np.float32)
    graph = build(lambda b, x: [x @ b.const(weights), b.add(ops.Sin(), x) @ b.const(weights)], x=[2, 8])
    assert_close(run(compile_graph(graph, tmp_path, compress_to_fp16=True), x), [x @ weights, np.sin(x) @ weights])
    first, second = (node for node in graph if isinstance(node.op, ops.MatMul))
    assert first.inputs[1] is second.inputs[1]
    assert first.op.transpose_b or b"decompression" not in (tmp_path / "model.xml").read_bytes()
    assert (tmp_path / "model.bin").stat().st_size < weights.nbytes


def test_weights_that_another_op_reads_too_are_not_marked(tmp_path):
    """OpenVINO 2024 would look the rows up in the transpose."""
    table, ids = floats(8, 12).astype(np.float16).astype(np.float32), np.array([5, 2])

    def tied(b, ids):
        return b.add(ops.Sin(), b.slice(b.gather(b.const(table), ids), 1, 0, 8)) @ b.const(table)

    compiled = compile_graph(build(tied, ids=(np.int64, [2])), tmp_path, compress_to_fp16=True)
    assert_close(run(compiled, ids), [np.sin(table[ids, :8]) @ table])
    assert "decompression" not in (tmp_path / "model.xml").read_text()
