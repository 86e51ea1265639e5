"""Each op of the IR, against the runtime's own answer for the source."""

import numpy as np
import openvino as ov
import pytest
from openvino import opset1 as o1
from openvino import opset2 as o2
from openvino import opset5 as o5
from openvino import opset13 as o
from openvino import opset14 as o14
from openvino import opset15 as o15

import mo_rnn
from mo_rnn.plugin import ConversionError, ops
from mo_rnn.registration.registry import Registry
from tests.helpers import assert_close, floats, run

from .oracle import check, const, converted, edit, model_of, saved

X, CUBE, IMAGE = floats(2, 3, 4), floats(2, 4, 4), floats(2, 4, 7, 6)
INTEGERS = np.array([[-7, 7, 5], [-5, 6, -1]], np.int32)
ODD = np.array([np.nan, np.inf, -np.inf, 1], np.float32)
SPECTRUM = floats(2, 5, 4, 2)
UNARY = "abs ceiling cos erf exp floor hsigmoid hswish mish negative relu sigmoid sign sin softplus softsign tanh swish"
BINARY = "add subtract multiply divide maximum minimum squared_difference greater greater_equal less not_equal"
REDUCTIONS = "reduce_sum reduce_mean reduce_max reduce_min reduce_prod reduce_l1 reduce_l2"


def weights(*shape):
    return const(floats(*shape))


def node(opset, name, *inputs, **attributes):
    return ov.utils.node_factory.NodeFactory(opset).create(name, [x.output(0) for x in inputs], attributes)


def pools(x, **settings):
    window = {"strides": [2, 3], "pads_begin": [1, 0], "pads_end": [1, 1], "kernel_shape": [3, 3]} | settings
    averages = [o14.avg_pool(x, exclude_pad=excludes, **window) for excludes in (True, False)]
    return [o14.max_pool(x, dilations=[1, 1], **window).output(0), *averages]


def deconvolutions(x, size=None, **settings):
    settings = {"pads_begin": [1, 0], "pads_end": [0, 1], "dilations": [1, 1]} | settings
    size = size and const(size)
    return [
        o.convolution_backprop_data(x, weights(4, 2, 4, 3), [2, 2], size, **settings),
        o.group_convolution_backprop_data(x, weights(2, 2, 3, 4, 3), [2, 2], size, **settings),
    ]


def convolutions(x, auto_pad):
    window = [2, 1], [1, 0], [2, 1], [1, 2], auto_pad
    return [o.convolution(x, weights(3, 4, 2, 2), *window), o.group_convolution(x, weights(2, 3, 2, 2, 2), *window)]


CASES = {
    "unary": (X, lambda x: [getattr(o, name)(x) for name in UNARY.split()]),
    "binary": (X, lambda x: [getattr(o, name)(x, weights(3, 1)) for name in BINARY.split()]),
    "activations": (
        X,
        lambda x: [
            o.elu(x, 0.3),
            o.clamp(x, -0.2, 0.5),
            o.gelu(x, "TANH"),
            o.gelu(x, "ERF"),
            o2.gelu(x),
            o.swish(x, const(0.4)),
            o.hard_sigmoid(x, const(0.3), const(0.4)),
            o.selu(x, const([1.3]), const([0.7])),
        ],
    ),
    "rounding": (
        np.float32([0.5, 1.5, -2.5, 0.7]),
        lambda x: [o.round(x, "half_to_even"), o.round(x, "half_away_from_zero")],
    ),
    "integer division": (
        INTEGERS,
        lambda x: [
            *(node("opset1", "Divide", x, const(2, np.int32), m_pythondiv=floors) for floors in (True, False)),
            o.floor_mod(x, const(3, np.int32)),
            o.mod(x, const(3, np.int32)),
        ],
    ),
    "odd floats": (ODD, lambda x: [o.is_finite(x), o.is_nan(x), o.is_inf(x), o.is_inf(x, {"detect_negative": False})]),
    "bools": (X > 0, lambda x: [o.bitwise_and(x, const(X < 1)), o.bitwise_not(x), o.bitwise_xor(x, const(X < 1))]),
    "slopes along axis 1": (CUBE, lambda x: [o.prelu(x, weights(4)), o.prelu(x, weights(1, 4))]),
    "slopes along the last axis": (X, lambda x: [o.prelu(x, weights(4)), o.prelu(x, weights(1))]),
    "fake quantize": (
        X,
        lambda x: o.fake_quantize(x, const([[[-1.0], [-0.5], [0.0]]]), const(1.0), const(-2.0), const(3.0), 16),
    ),
    "reductions": (X, lambda x: [getattr(o, name)(x, [-1, 0], len(name) % 2 == 0) for name in REDUCTIONS.split()]),
    "along an axis": (
        X,
        lambda x: [o1.softmax(x, 1), o.softmax(x, -1), o.log_softmax(x, 1), o.cum_sum(x, const(-2), True, True)],
    ),
    "normalisations": (
        IMAGE,
        lambda x: [
            *(
                o.mvn(x, [-1, 1], scales, 0.1, mode)
                for scales in (True, False)
                for mode in ("inside_sqrt", "outside_sqrt")
            ),
            *(o2.mvn(x, across, True, 0.1) for across in (True, False)),
            *(o.normalize_l2(x, [1], 3.0, mode) for mode in ("add", "max")),
            o.batch_norm_inference(x, *map(const, np.abs(floats(4, 4))), 0.1),
            o.group_normalization(x, weights(4), const(floats(4, seed=1)), 2, 0.1),
            o.lrn(x, const([1]), 0.3, 0.6, 2.0, 3),
        ],
    ),
    "products": (X, lambda x: [o.matmul(x, weights(5, 3), True, True), o.einsum([x, weights(4, 3)], "aBc,cB->Ba")]),
    "attention": (
        X,
        lambda x: [
            o.scaled_dot_product_attention(x, weights(2, 5, 4), weights(2, 5, 6), *rest, causal=causal)
            for *rest, causal in [(True,), (weights(3, 5), const(0.3), False), (const(floats(3, 5) > -1), False)]
        ],
    ),
    "transforms": (
        SPECTRUM,
        lambda x: [
            o.dft(x, const([-1])),
            o.idft(x, const([1, 2]), const([6, -1])),
            o.irdft(x, const([1, 2])),
            o.irdft(x, const([-1]), const([7])),
            o.rdft(x, const([1, -2]), const([4, 3])),
        ],
    ),
    "stft": (
        floats(2, 30),
        lambda x: [o15.stft(x, weights(5), const(8), const(3), turned) for turned in (True, False)],
    ),
    "reshapes": (
        floats(2, 1, 4),
        lambda x: [
            o.reshape(x, [0, -1], True),
            o.squeeze(x, [-2]),
            o.squeeze(x, [0, 1]),
            o15.squeeze(x),
            o.unsqueeze(x, [-1, 0]),
            o15.squeeze(x, const([1, 2]), True),
            o.transpose(x, const([], np.int64)),
            o.shape_of(x, "i32"),
        ],
    ),
    "repeats": (
        floats(3, 1),
        lambda x: [
            o.broadcast(x, [2, 3, 4]),
            o.broadcast(x, [4], broadcast_spec="BIDIRECTIONAL"),
            o.tile(x, [2]),
            o.broadcast(x, [3, 2, 1], [0, 2], "EXPLICIT"),
            o.tile(x, [2, 1, 3]),
        ],
    ),
    "pads": (
        X,
        lambda x: [
            o.pad(x, [0, 2, -1], [1, 0, 2], "constant", const(2.0)),
            *(o.pad(x, [0, 2, 1], [1, 0, 2], mode) for mode in ("constant", "edge", "reflect", "symmetric")),
        ],
    ),
    "cuts": (
        X,
        lambda x: [
            *o.split(x, -1, 2).outputs(),
            *o.variadic_split(x, 1, [-1, 1]).outputs(),
            o.slice(x, [1, -1], [9, -9], [1, -2]),
            o.slice(x, [1], [2**62], [2], [-1]),
            o.concat([x, x], -2),
            o.strided_slice(
                x, [0, 0, 1, -1], [0, 0, 2, 0], [1, 1, 1, -2], [0] * 4, *np.eye(4, dtype=int)[[3, 0, 2, 1]].tolist()
            ),
        ],
    ),
    "reorderings": (
        X,
        lambda x: [
            o.roll(x, const([1, -5]), const([1, 2])),
            node("opset1", "Reverse", x, const([0, 2]), mode="index"),
            node("opset1", "Reverse", x, const([False, True, False]), mode="mask"),
            o.reverse_sequence(x, const([2, 4]), 0, -1),
            o.shuffle_channels(x, -1, 2),
        ],
    ),
    "blocks": (
        floats(4, 8, 4, 6),
        lambda x: [
            *(
                op(x, mode, 2)
                for op in (o.depth_to_space, o.space_to_depth)
                for mode in ("blocks_first", "depth_first")
            ),
            o.space_to_batch(x, const([1, 1, 3, 2]), const([0, 0, 1, 0]), const([0, 0, 1, 2])),
            o.batch_to_space(x, const([1, 1, 2, 2]), const([0, 0, 1, 0]), const([0, 0, 1, 2])),
        ],
    ),
    "gathers": (
        X,
        lambda x: [
            o.gather(x, const([[0, -1], [2, 1]]), const(-1), -1),
            o1.gather(x, const(1), const([1])),
            o.gather_elements(x, const(np.abs(INTEGERS[..., None]) % 4), -1),
            *(opset.gather_nd(x, const(np.abs(INTEGERS[..., None]) % 4), 2) for opset in (o5, o)),
        ],
    ),
    "scatters": (
        X,
        lambda x: [
            o.scatter_update(x, const([[2], [0]]), weights(2, 2, 1, 4), const(1)),
            o.scatter_update(x, const([1]), weights(1, 3, 4), const(0)),
            o.scatter_nd_update(x, const([[0], [1]]), weights(2, 3, 4)),
            o.scatter_nd_update(x, const([[1], [0]]), weights(2, 3, 4)),
            o15.scatter_nd_update(x, const([[1, 2], [1, 2]]), weights(2, 4), "sub"),
            *(
                o.scatter_elements_update(x, const([[[1, 1, -1]]]), weights(1, 1, 3), const(2), reduction, keeps)
                for reduction in ("sum", "prod", "max")
                for keeps in (True, False)
            ),
        ],
    ),
    "top k": (
        X,
        lambda x: [*o.topk(x, 3, -1, "min", "value").outputs(), *o.topk(x, 2, 1, "max", "index", "i64").outputs()],
    ),
    "indices": (
        INTEGERS,
        lambda x: [o.one_hot(x, 6, const(2.0), const(-1.0), 1), o.non_zero(o.greater(x, const(0, np.int32)), "i32")],
    ),
    "ranges": (
        np.array(5, np.int32),
        lambda x: [
            o.range(const(1.5), x, const(1.2), "f32"),
            o1.range(x, const(0, np.int32), const(-2, np.int32)),
            o.eye(x, const(4, np.int32), const(-1, np.int32), "f32", const([2], np.int32)),
        ],
    ),
    "decoders": (
        floats(2, 9, 3),
        lambda x: [
            *o.ctc_greedy_decoder_seq_len(x, const([9, 5], np.int32)).outputs(),
            *o.ctc_greedy_decoder_seq_len(x, const([9, 5], np.int32), const([0], np.int32), False).outputs(),
            o.ctc_greedy_decoder(o.transpose(x, [1, 0, 2]), const(np.arange(9)[:, None] < [9, 5], np.float32)),
        ],
    ),
    "convolutions": (
        IMAGE,
        lambda x: [y for mode in ("explicit", "valid", "same_upper", "same_lower") for y in convolutions(x, mode)],
    ),
    "deconvolutions": (
        IMAGE,
        lambda x: deconvolutions(x, output_padding=[1, 0]) + deconvolutions(x, auto_pad="same_upper"),
    ),
    "deconvolutions to a size, upper": (IMAGE, lambda x: deconvolutions(x, [13, 12], auto_pad="same_upper")),
    "deconvolutions to a size, lower": (IMAGE, lambda x: deconvolutions(x, [13, 12], auto_pad="same_lower")),
    "deconvolutions to a size, explicit": (IMAGE, lambda x: deconvolutions(x, [13, 12])),
    "pools": (IMAGE, lambda x: pools(x) + pools(x, auto_pad="same_lower") + pools(x, auto_pad="valid")),
    "pools that round up": (
        floats(1, 2, 8, 7),
        lambda x: pools(x, rounding_type="ceil") + pools(x, rounding_type="ceil_torch"),
    ),
    "valid pools that round up": (floats(1, 2, 8, 7), lambda x: pools(x, rounding_type="ceil", auto_pad="valid")),
    "interpolation": (
        IMAGE,
        lambda x: [
            *(
                o.interpolate(
                    x, const([9, 4]), "linear_onnx", "sizes", axes=const([2, 3]), coordinate_transformation_mode=way
                )
                for way in ("half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners")
            ),
            *(
                o.interpolate(
                    x,
                    const([1.0, 1, 3, 2]),
                    "nearest",
                    "scales",
                    coordinate_transformation_mode=way,
                    nearest_mode=rounding,
                )
                for way, rounding in [
                    ("asymmetric", "floor"),
                    ("asymmetric", "simple"),
                    ("half_pixel", "round_prefer_floor"),
                ]
            ),
            o.interpolate(
                x,
                const([10]),
                "nearest",
                "sizes",
                axes=const([2]),
                coordinate_transformation_mode="asymmetric",
                nearest_mode="floor",
            ),
            node(
                "opset4",
                "Interpolate",
                x,
                const([12]),
                const([2.0]),
                const([3]),
                mode="linear",
                shape_calculation_mode="scales",
            ),
            node("opset1", "Interpolate", x, const([14, 12]), axes=[2, 3], mode="nearest", align_corners=False),
            *(
                node("opset1", "Interpolate", x, const([9, 8]), axes=[2, 3], mode="linear", align_corners=aligns)
                for aligns in (True, False)
            ),
        ],
    ),
    "sampling": (
        IMAGE,
        lambda x: o.grid_sample(x, weights(2, 3, 3, 2), {"align_corners": True, "padding_mode": "border"}),
    ),
    "a scatter to a slice": (
        X,
        lambda x: o15.slice_scatter(x, weights(2, 3, 2), const([-1]), const([0]), const([-2]), const([2])),
    ),
    "adaptive pools": (
        IMAGE,
        lambda x: [
            o.adaptive_avg_pool(x, const([3, 1], "i4")),
            o.adaptive_max_pool(x, const([2, 4], "i4"), "i32").output(0),
        ],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_an_op_gives_what_the_runtime_gives(name):
    x, build = CASES[name]
    check(model_of(lambda x: [y.output(0) if isinstance(y, ov.Node) else y for y in np.ravel(build(x))], [x]), x)


def test_every_op_that_we_write_can_be_read():
    def family(kind):
        return [kind, *(inner for child in kind.__subclasses__() for inner in family(child))]

    registry = Registry()
    registry.replacers()
    written = {kind.ir_type for kind in family(ops.Op) if kind.ir and kind.__module__.startswith("mo_rnn.")}
    assert written - registry.extractors("openvino").keys() == {"Parameter", "Const", "Result", "SelectiveSSM"}


@pytest.mark.parametrize("element_type", ["u4", "i4", "i8", "bf16", "f16"])
def test_compressed_weights(element_type):
    numbers = np.arange(15).reshape(3, 5) - 7 * (element_type != "u4")
    stored = ov.op.Constant(getattr(ov.Type, element_type), ov.Shape([3, 5]), numbers.ravel().tolist())
    x = floats(3, 5)
    check(model_of(lambda x: o.add(x, o.convert(stored, "f32")), [x]), x)


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        ('auto_broadcast="numpy"', 'auto_broadcast="pdpd"', r"\(Add\): auto_broadcast='pdpd' is not supported"),
        ('auto_broadcast="numpy"', 'twist="1"', r"\(Add\): the attribute 'twist' is not supported"),
        ('keep_dims="false"', 'keep_dims="perhaps"', "keep_dims='perhaps' is malformed"),
        ('type="Add" version="opset1"', 'type="Add" version="opset99"', "unsupported op: opset99::Add"),
        ('type="Add" version="opset1"', 'type="Add" version="mine"', "unsupported op: mine::Add"),
    ],
)
def test_what_is_not_understood_is_refused(tmp_path, pattern, replacement, message):
    xml = saved(model_of(lambda x: o.reduce_sum(o.add(x, x), [1]), [X]), tmp_path)
    with pytest.raises(ConversionError, match=message):
        mo_rnn.convert_model(edit(xml, pattern, replacement))


def test_a_dropped_axis_obeys_the_begin_mask():
    bounds = [const([1, 2]), const([2, 3]), const([1, 1])]
    check(model_of(lambda x: o.strided_slice(x, *bounds, [0, 1], [0, 0], shrink_axis_mask=[0, 1]), [X]), X)


def test_an_axis_that_is_dropped_without_bounds_is_refused():
    bounds = [const([1]), const([2]), const([1])]
    model = model_of(lambda x: o.strided_slice(x, *bounds, [0, 1], [0, 1], shrink_axis_mask=[0, 1]), [X])
    with pytest.raises(ConversionError, match="past the end of its 1 bounds"):
        mo_rnn.convert_model(model)


def test_a_norm_of_integers_is_rounded_down():
    x = np.array([[2, 2], [2, -3], [5, 6], [3, 4]], np.int32)
    check(model_of(lambda x: o.reduce_l2(x, const([1])), [x]), x)


@pytest.mark.parametrize(("low", "high", "expected"), [(1.0, -1.0, [0, 2, 1, 3]), (0.0, 0.0, [0, 0, 3, 3])])
def test_an_inverted_or_empty_range_is_quantised_as_specified(low, high, expected):
    """The runtime gives one level or NaN throughout."""
    x = np.array([-2, -0.4, 0.4, 2], np.float32)
    model = model_of(lambda x: o.fake_quantize(x, *map(const, (low, high, 0.0, 3.0)), 4), [x])
    assert_close(run(converted(model), x), [expected])
