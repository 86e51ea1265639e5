"""Ordinary ops against ONNX Runtime: old opsets, free dimensions, and the corners that ONNX's own tests leave out."""

import numpy as np
import pytest

from mo_rnn import pipeline
from mo_rnn.errors import UnsupportedError
from mo_rnn.options import Options
from mo_rnn.registration.registry import Registry
from tests.helpers import assert_close, evaluate, floats

from .oracle import Fixed, answers, check, convert, single

X, IMAGE, SIGNAL = floats(2, 3, 4), floats(2, 4, 7, 8), floats(2, 4, 11)
INTEGERS = np.array([[-7, 7, 49], [5, -49, 0]])
BYTES = (np.abs(floats(3, 4)) * 80).astype(np.uint8)
WEIGHT_BYTES = Fixed((floats(4, 5) * 20).astype(np.int8))
HUGE = 2**63 - 1


def weights(*shape):
    return Fixed(floats(*shape))


def fed(*values):
    return np.array(values)


def case(op_type, *inputs, **attributes):
    return pytest.param(op_type, inputs, attributes, id=op_type)


CASES = [
    case("Div", INTEGERS, [2, -7, 7]),
    case("Mod", INTEGERS, [2, -7, 5]),
    case("Pow", INTEGERS, 2),
    case("Pow", X, 3),
    case("Cast", X * 3, to=6),
    case("Cast", np.float32([0, 0.5, -2, 256]), to=9),
    case("Clip", X, opset=7, min=-0.5),
    case("Clip", INTEGERS, None, 6),
    case("IsInf", np.float32([np.inf, -np.inf, 1, np.nan]), detect_negative=0),
    case("Dropout", X, opset=7, ratio=0.3),
    case("Softmax", X, opset=11),
    case("LogSoftmax", X, opset=11, axis=0),
    case("Hardmax", X, opset=11),
    case("Selu", X, opset=7),
    case("Softsign", X, opset=9),
    case("ReduceL2", X, opset=11, axes=[-1], keepdims=0),
    case("ReduceLogSumExp", X * 100, opset=13, axes=[0, 2]),
    case("ReduceLogSumExp", X * 100, [1]),
    case("ReduceSumSquare", X, opset=13),
    case("ReduceL1", X, noop_with_empty_axes=1),
    case("ReduceMean", INTEGERS, [1]),
    case("ReduceSum", X, fed(-1, 0), keepdims=0),
    case("ArgMin", np.float32([[1, 0, 0], [2, 2, 2]]), axis=1, select_last_index=1),
    case("TopK", np.float32([[1, 3, 3, 0]]), opset=9, k=3, outputs=2),
    case("CumSum", X, np.array(-2), reverse=1, exclusive=1),
    case("Slice", X, opset=9, starts=[1, -3], ends=[HUGE, -1], axes=[1, 2]),
    case("Slice", X, [-1], [-HUGE], [2], [-2]),
    case("Slice", X, [-9], [-HUGE], [2], [-1]),
    case("Slice", X, [2], [HUGE], [2], [-1]),
    case("Slice", X, fed(1), fed(99), [2]),
    case("Slice", X, fed(-1), fed(-9), fed(1), fed(-2)),
    case("Split", X, opset=11, split=[1, 3], axis=-1, outputs=2),
    case("Split", SIGNAL, num_outputs=3, axis=2, outputs=3),
    case("Unsqueeze", X, fed(-1, 1)),
    case("Reshape", X, [0, -1]),
    case("Flatten", X, axis=-1),
    case("Tile", floats(2, 3, 4, 5), fed(7, 6, 4, 2)),
    case("Tile", X, [2, 1, 3]),
    case("Pad", X, opset=9, pads=[0, 1, 2, 0, 0, -1], value=1.5),
    case("Pad", X, fed(-3, 2), 1.5, [2]),
    case("Pad", X, [1, -1], None, [-1], mode="reflect"),
    case("Pad", X, [-1, 2], None, [-1], mode="edge"),
    case("Pad", X, [3, 1], None, [2], opset=19, mode="wrap"),
    case("GatherElements", X, np.array([[[-1, 0], [2, 1]]]), axis=2),
    case("ScatterElements", X, [[[-1, -1]]], floats(1, 1, 2), axis=2, reduction="add"),
    case("ScatterND", X, fed([-1, 1]), floats(1, 4)),
    case("OneHot", INTEGERS, 8, [0.5, 2.0], axis=1),
    case("Trilu", X, -1, upper=0),
    case("Compress", X, fed(True, False), axis=1),
    case("DepthToSpace", IMAGE, opset=11, blocksize=2, mode="CRD"),
    case("SpaceToDepth", floats(1, 2, 4, 6), opset=13, blocksize=2),
    case("Einsum", X, floats(2, 5, 4), equation="bik,bjk->bji"),
    case("Einsum", X, weights(4, 5), weights(5), equation="...k,kj,j"),
    case("Conv", SIGNAL, weights(6, 2, 4), weights(6), group=2, auto_pad="SAME_LOWER", strides=[2]),
    case("ConvTranspose", SIGNAL, weights(4, 3, 3), strides=[2], pads=[1, 0], output_padding=[1]),
    case("ConvTranspose", SIGNAL, weights(4, 3, 5), strides=[2], auto_pad="SAME_UPPER", group=2),
    case("ConvTranspose", SIGNAL, weights(4, 1, 3), strides=[2], auto_pad="SAME_LOWER", group=4),
    case("MaxPool", IMAGE, kernel_shape=[2, 3], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=1),
    case("MaxPool", IMAGE, kernel_shape=[2, 3], strides=[2, 2], auto_pad="VALID", ceil_mode=1),
    case("MaxPool", SIGNAL, kernel_shape=[3], strides=[2], dilations=[2], pads=[1, 0], ceil_mode=1),
    case("AveragePool", IMAGE, kernel_shape=[3, 3], strides=[3, 2], pads=[1, 1, 1, 1], ceil_mode=1),
    case("AveragePool", SIGNAL, kernel_shape=[4], strides=[4], pads=[1, 1], ceil_mode=1, count_include_pad=1),
    case("AveragePool", SIGNAL, kernel_shape=[4], strides=[2], auto_pad="SAME_UPPER", count_include_pad=1),
    case("LpPool", SIGNAL, kernel_shape=[2], strides=[2], p=3, ceil_mode=1),
    case("LRN", IMAGE, size=3, alpha=0.5),
    case("BatchNormalization", X, *[Fixed(np.abs(floats(3, 4, seed=i))) for i in range(4)], opset=7, spatial=0),
    case("GroupNormalization", IMAGE, weights(4), weights(4), opset=21, num_groups=2),
    case("LayerNormalization", X, weights(3, 4), axis=1, outputs=3),
    case("Upsample", IMAGE, opset=7, scales=[1.0, 1.0, 3.0, 1.5]),
    case("Upsample", IMAGE, [1.0, 1.0, 2.0, 2.0], opset=9, mode="linear"),
    case("Resize", IMAGE, [1.0, 1.0, 0.6, 2.0], opset=10),
    case(
        "Resize",
        floats(1, 2, 41),
        None,
        None,
        [1, 2, 82],
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
    ),
    case("Resize", SIGNAL, None, [1.0, 1.0, 2.5], mode="linear", coordinate_transformation_mode="align_corners"),
    case("Resize", IMAGE, None, [1.0, 1.0, 0.6, 0.6], mode="linear", coordinate_transformation_mode="align_corners"),
    case("Resize", IMAGE, None, None, [2, 4, 3, 11], mode="cubic", antialias=1, exclude_outside=1),
    case("GridSample", IMAGE, floats(2, 3, 5, 2), opset=16),
    case("GridSample", IMAGE, floats(2, 3, 5, 2), opset=20, mode="nearest", padding_mode="border", align_corners=1),
    case("AffineGrid", floats(1, 2, 3), [1, 1, 4, 5], opset=20),
    case("Col2Im", floats(2, 6, 10), [5, 4], [3, 1], strides=[1, 2], pads=[1, 0, 1, 0]),
    case("Col2Im", floats(1, 10, 12), np.array([3, 4, 5]), np.array([1, 1, 5])),
    case("STFT", floats(2, 40, 1), 4, weights(12), 12),
    case("MelWeightMatrix", 20, 256, 16000, 20.0, 7600.0),
    case("QuantizeLinear", X * 100, [0.5, 1.3, 2.1], Fixed(np.int8([0, -5, 9]))),
    case("DynamicQuantizeLinear", np.float32([-1, 1, 0.2, -0.6]), outputs=3),
    case("DynamicQuantizeLinear", np.float32([0, 2, -3, -2.5, 1.34, 0.5]), outputs=3),
    case("MatMulInteger", BYTES, WEIGHT_BYTES, Fixed(np.array(9, np.uint8))),
    case("com.microsoft::DynamicQuantizeMatMul", X, WEIGHT_BYTES, 0.1, None, weights(5)),
    case("com.microsoft::FusedGemm", X[0], weights(5, 4), transB=1, activation="LeakyRelu", activation_alpha=0.3),
    case("com.microsoft::FusedConv", SIGNAL, weights(2, 4, 3), activation="Clip", activation_params=[0.0, 2.0]),
    case("com.microsoft::FusedMatMul", X, floats(3, 5, 4), transBatchA=1, transB=1, alpha=0.5),
    case("com.microsoft::BiasGelu", X, weights(4)),
    case("com.microsoft::FastGelu", X),
    case("com.microsoft::QuickGelu", X),
    case("com.microsoft::SkipLayerNormalization", X, X * X, weights(4), weights(4), weights(4)),
]


@pytest.mark.parametrize("free", [False, True], ids=["fixed", "free"])
@pytest.mark.parametrize(("op_type", "inputs", "attributes"), CASES)
def test_op(tmp_path, op_type, inputs, attributes, free):
    model, feeds = single(op_type, inputs, free=free, **attributes)
    if op_type == "STFT":
        model.graph.input[0].type.tensor_type.shape.dim[-1].dim_value = 1
    check(model, tmp_path, feeds)
    graph = pipeline.extract(model, Options(framework="onnx"), Registry())
    assert_close(evaluate(graph, *feeds), answers(model, *feeds))


@pytest.mark.parametrize(
    "attributes",
    [{}, {"onesided": 1}, {"inverse": 1}, {"inverse": 1, "onesided": 1}],
    ids=["dft", "real", "inverse", "real inverse"],
)
@pytest.mark.parametrize("length", [None, 17, np.array(17), np.array(16)])
def test_fourier_transforms(tmp_path, attributes, length):
    x = floats(2, 9, 1 + attributes.get("inverse", 0))
    model, feeds = single("DFT", [x, length], opset=17, **attributes)
    check(model, tmp_path, feeds, tolerance=1e-3)


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "message"),
    [
        ("Cast", [X], {"to": 16}, "BFLOAT16"),
        ("Conv", [SIGNAL, weights(2, 4, 3)], {"tint": 1}, "attribute 'tint'"),
        ("Selu", [X], {"tint": 1}, "attribute 'tint'"),
        ("Pad", [X, [0] * 6], {"mode": "odd"}, "mode='odd'"),
        ("MaxPool", [SIGNAL], {"kernel_shape": [2], "outputs": 2}, "indices"),
    ],
)
def test_what_cannot_be_exact_is_refused(tmp_path, op_type, inputs, attributes, message):
    with pytest.raises(UnsupportedError, match=message):
        convert(single(op_type, inputs, **attributes)[0], tmp_path)
