"""Each flag's effect on the files, the shapes or the numbers."""

import numpy as np
import onnx
import openvino as ov
import pytest

from mo_rnn import cli
from tests.helpers import assert_close, floats

from .models import CAUSAL_GRU, answer, expected, model_of, request

SUM = model_of(
    "(float[N, 3] a, float[N, 3] b, int64[2] repeats) => (float[] total, float[] tiled)",
    "[squash] t = Tanh (a) [add] s = Add (t, b) [last] total = Mul (s, t) tiled = Tile (a, repeats)",
)
IMAGE = model_of("(float[1, 3, 2, 4] x) => (float[] y)", "y = Abs (x)")
A, B, PIXELS = floats(2, 3), floats(2, 3, seed=1), floats(1, 3, 2, 4)
PER_CHANNEL = np.float32([1, 2, 4]).reshape(3, 1, 1)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def exit_code(source, *flags):
    onnx.save(source if isinstance(source, onnx.ModelProto) else onnx.load(source), "net.v1.onnx")
    try:
        return cli.main(["--input_model", "net.v1.onnx", *flags])
    except SystemExit as stop:
        return stop.code


def converted(source, *flags):
    assert exit_code(source, *flags) == 0
    return ov.Core().read_model("net.v1.xml")


def ports(ports):
    return [(port.any_name, str(port.partial_shape), port.element_type.get_type_name()) for port in ports]


@pytest.mark.parametrize(
    ("flags", "stem"),
    [
        ([], "net.v1"),
        (["-o", "ir/new", "-n", "asr.v2"], "ir/new/asr.v2"),
        (["--output_dir=ir", "--use_legacy_frontend", "--progress=True", "--silent", "--framework=onnx"], "ir/net.v1"),
        (["--output_model", "ir/asr.xml"], "ir/asr"),
        (["--output_model", "ir/asr"], "ir/asr"),
        (["-o", "odd.XML/"], "odd.XML/net.v1"),
        (["--output_model", "ir/"], "ir/net.v1"),
    ],
)
def test_where_the_files_go(flags, stem, tmp_path, capsys):
    assert exit_code(CAUSAL_GRU, *flags) == 0
    assert sorted(tmp_path.rglob("*.[xb][mi][ln]")) == [tmp_path / f"{stem}.bin", tmp_path / f"{stem}.xml"]
    said = capsys.readouterr().out
    assert f"[ SUCCESS ] XML file: {tmp_path / stem}.xml" in said and '"gru": GRU of 8, forward, native' in said


def test_a_model_needs_no_flag(tmp_path):
    assert cli.main([str(CAUSAL_GRU)]) == 0
    assert_close(answer(tmp_path / "causal_gru.xml", floats(2, 5, 3)), expected(CAUSAL_GRU, frames=floats(2, 5, 3)))


def test_input_orders_reshapes_and_retypes():
    model = converted(SUM, "--input", "b[1..8 3]{f16},a[-1, 3]{u8}", "--output", "total")
    assert ports(model.inputs) == [("b", "[1..8,3]", "f16"), ("a", "[?,3]", "u8")]
    assert_close(
        answer(model, np.float16([[1, 2, 3]]), np.uint8([[1, 1, 1]])), [(np.tanh(1) + [[1, 2, 3]]) * np.tanh(1)]
    )


@pytest.mark.parametrize(
    "flags",
    [
        ["--input_shape", "(2,3),[..4,3],[2]"],
        ["--input", "[2,3],[..4,3],[2]"],
        ["--input=a,b", "--input_shape=[2,3],[..4,3]"],
    ],
)
def test_shapes_by_position(flags):
    assert [shape for _, shape, _ in ports(converted(SUM, *flags).inputs)] == ["[2,3]", "[..4,3]", "[2]"]


@pytest.mark.parametrize(
    "flags",
    [
        ["--input", "a,b[2,3]->0.5,repeats->[2 1]"],
        ["--freeze_placeholder_with_value", "b->[0.5,0.5,0.5],repeats->[2,1]"],
        ["--input", "b[1,3]", "--freeze_placeholder_with_value", "b->0.5,repeats->[2,1]"],
    ],
)
def test_frozen_inputs(flags):
    assert_close(
        answer(converted(SUM, *flags), A), expected(SUM, a=A, b=np.full_like(B, 0.5), repeats=np.array([2, 1]))
    )


def test_output_chooses_orders_and_cuts():
    model = converted(SUM, "--output", "0:last,squash")
    assert [name for name, _, _ in ports(model.inputs + model.outputs)] == ["a", "b", "s", "t"]
    assert_close(answer(model, A, B), [np.tanh(A) + B, np.tanh(A)])


def test_a_cut_takes_its_shape_and_type_from_upstream():
    model = converted(SUM, "--input", "squash:0", "--output", "total")
    assert ports(model.inputs) == [("t", "[?,3]", "f32"), ("b", "[?,3]", "f32")]
    assert_close(answer(model, A, B), [(A + B) * A])


def test_an_input_port_cuts_one_edge_only():
    model = converted(SUM, "--input", "0:last", "--output", "total")
    assert [name for name, _, _ in ports(model.inputs)] == ["0:last", "a"]
    assert_close(answer(model, B, A), [B * np.tanh(A)])


def test_cutting_one_output_of_a_node_leaves_its_others():
    source = model_of("(float[2, 6] x) => (float[] y)", "p, q = Split <axis = 1> (x) y = Sub (p, q)")
    assert_close(answer(converted(source, "--input", "p"), A, np.hstack([B, B])), [A - B])


def test_batch_and_static_shape():
    model = converted(CAUSAL_GRU, "--input_shape", "[?,5,3]", "-b", "2", "--static_shape")
    assert ports(model.outputs) == [("gains", "[2,5,3]", "f32")]
    assert all(op.get_type_name() != "ShapeOf" for op in model.get_ops())


@pytest.mark.parametrize(
    ("flags", "is_half"),
    [
        ([], False),
        (["--compress_to_fp16"], True),
        (["--compress_to_fp16=False"], False),
        (["--data_type", "FP16"], True),
    ],
)
def test_weights_keep_their_precision_unless_asked(flags, is_half):
    model, x = converted(CAUSAL_GRU, *flags), floats(2, 5, 3)
    assert any(op.get_element_type() == ov.Type.f16 for op in model.get_ops() if len(op.outputs()) == 1) == is_half
    assert_close(answer(model, x), expected(CAUSAL_GRU, frames=x), 1e-2 if is_half else 1e-5)


@pytest.mark.parametrize(
    ("flags", "result"),
    [
        (["--mean_values", "[1,2,4]"], PIXELS - PER_CHANNEL),
        (["--mean_values=x(0.5)", "--scale_values=x[1,2,4]"], (PIXELS - 0.5) / PER_CHANNEL),
        (["-s", "255"], PIXELS / 255),
        (["--reverse_input_channels", "--mean_values", "[1,2,4]"], PIXELS[:, ::-1] - PER_CHANNEL),
        (["--layout", "x[n,h,c,w]", "--mean_values", "[1,2]"], PIXELS - np.float32([[1], [2]])),
    ],
)
def test_preprocessing(flags, result):
    assert_close(answer(converted(IMAGE, *flags), PIXELS), [np.abs(result)], 1e-6)


def test_an_integer_image_is_scaled_as_floats():
    model = converted(IMAGE, "--input", "x{u8}", "--mean_values", "[127.5]")
    assert_close(answer(model, np.full((1, 3, 2, 4), 7, np.uint8)), [np.full((1, 3, 2, 4), 120.5)])


@pytest.mark.parametrize(
    "flags",
    [
        ["--layout", "x(nchw->nhwc),y(nc...->n...c)"],
        ["--source_layout", "x(nc??),y([n,c,h,w])", "--target_layout", "x(n??c),y([n,h,w,c])"],
    ],
)
def test_layouts_transpose_inputs_and_outputs(flags):
    model, pixels = converted(IMAGE, *flags, "--scale_values", "[1,2,4]"), PIXELS.transpose(0, 2, 3, 1)
    assert ports(model.inputs + model.outputs) == [("x", "[1,2,4,3]", "f32"), ("y", "[1,2,4,3]", "f32")]
    assert_close(answer(model, pixels), [np.abs(pixels) / [1, 2, 4]])


@pytest.mark.parametrize("flag", ["--stateful", "--transform=LowLatency2"])
def test_state_flags(flag):
    assert {state.name for state in request(converted(CAUSAL_GRU, flag)).query_state()} == {"conv/context", "gru/h"}


@pytest.mark.parametrize("flags", [["--verbose"], ["--silent=False"], ["--log_level", "info"]])
def test_verbose_lists_the_ports(flags, capsys):
    converted(CAUSAL_GRU, "--expose_states", *flags)
    assert "input gru/h/in: float32[?,8]" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        (["--inptu", "a"], 2, "--inptu"),
        (["other.onnx"], 2, "one model"),
        (["--input", "a[2,3"], 2, "not closed"),
        (["--input", "a[2,,3]"], 2, "'' is not a dimension"),
        (["--input", "a[8..2,3]"], 2, "is empty"),
        (["--input", "a{f33}"], 2, "'f33' is not a type"),
        (["--input", "a[2,3]", "--input_shape", "[2,3]"], 2, "not in both"),
        (["--batch", "0"], 2, "positive"),
        (["--scale", "0"], 2, "scale of 0"),
        (["--compress_to_fp16=Flase"], 2, "true or false"),
        (["--model_name", "../up"], 2, "not a file name"),
        (["-o", "out/x.xml"], 2, "use --output_model out/x.xml"),
        (["--output_model", "a", "-n", "b"], 2, "--output_model, or else"),
        (["--transform", "Pruning"], 2, "not a supported transform"),
        (["--stateful", "--expose_states"], 2, "choose one"),
        (["--layout", "nc", "--source_layout", "nc"], 2, "or else"),
        (["--transformations_config", "ssd.json"], 2, "--transformations_config is not supported"),
        (["--remove_memory"], 2, "Kaldi"),
        (["--input", "a[2,3,1]"], 1, "has 2 dimensions"),
        (["--input", "t,squash"], 1, "more than once"),
        (["--input", "s", "--output", "t"], 1, "no output depends"),
        (["--input", "5:add"], 1, "no input 5"),
        (["--input", "repeats->[1.5,1]"], 1, "does not fit its int64[2]"),
        (["--input", "repeats->[1,2,3]"], 1, "does not fit its int64[2]"),
        (["--input_shape", "[2,3]"], 1, "for 3 inputs"),
        (["--output", "totl"], 1, "nearest names are 'total'"),
        (["--mean_values", "c[1]"], 1, "'c' is not among"),
        (["--mean_values", "a[1,2]"], 1, "its 2 channels"),
        (["--layout", "a(nchw)", "--mean_values", "a[1,2,3]"], 1, "does not fit"),
        (["--output", "\x1b[2Jgone"], 1, "\\x1b[2Jgone"),
    ],
)
def test_mistakes_are_named_and_write_nothing(flags, code, message, capsys, tmp_path):
    assert exit_code(SUM, *flags) == code
    said = capsys.readouterr().err
    assert message in said and "\x1b" not in said and "Traceback" not in said
    assert not list(tmp_path.rglob("*.xml"))


def test_debug_adds_the_traceback(capsys):
    assert exit_code(SUM, "--output", "nothing", "--log_level", "DEBUG") == 1
    assert "Traceback" in capsys.readouterr().err
