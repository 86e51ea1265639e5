"""A traced file may call its length free, and still hold a fixed number of steps."""

import pytest

import mo_rnn
from tests.generated import oracle
from tests.generated.builder import FLOAT
from tests.generated.recurrences.algebra import Algebra
from tests.generated.shrinking import pruned
from tests.helpers import assert_close, floats, run

from .chains import WIDTH, converted, expected, last_state_only, pick, plain, stack, trimmed_blocks, waves, written


def test_a_length_that_the_file_only_calls_free_is_fixed():
    assert mo_rnn.convert_model(written(plain, 6, "T")).inputs[0].shape == (2, 6, WIDTH)


def test_a_length_stays_free_if_a_later_step_is_read(tmp_path):
    def looks_past(net, x, steps):
        return net.mul(last_state_only(net, x, steps - 1), pick(net, x, steps - 1))

    _, compiled = converted(written(looks_past, 7, "T"), tmp_path)
    assert_close(run(compiled, x := floats(2, 7, WIDTH)), expected(looks_past, x))


@pytest.mark.parametrize(("length", "steps"), [("?", 13), (3, 3), (20, 20)])
def test_a_length_that_the_file_only_calls_free_follows_the_option(length, steps, tmp_path):
    _, compiled = converted(written(plain, 6, "T"), tmp_path, input=f"x[2,{length},4]")
    assert_close(run(compiled, x := floats(2, steps, WIDTH)), expected(plain, x))


@pytest.mark.parametrize("length", [6, "T"])
def test_verification_compares_at_the_files_own_length(length):
    report = mo_rnn.convert_model(written(plain, 6, length), input="x[2,?,4]").verify()
    assert report.passed
    assert "x[2, 6, 4]" in str(report)


def halved(net, x, steps):
    return plain(net, net.slice(x, 1, 0, step=2), steps)


def pooled(net, x, steps):
    pool = net.op("AveragePool", net.op("Transpose", x, perm=[0, 2, 1]), kernel_shape=[4], strides=[3])
    return plain(net, net.op("Transpose", pool, perm=[0, 2, 1]), steps)


def every_other_step(net, x, steps):
    return stack(net, waves(net, [pick(net, x, 2 * step) for step in range(steps)]))


def all_but_the_first_step(net, x, steps):
    return stack(net, waves(net, [pick(net, x, 1 + step) for step in range(steps)]))


def by_slices(net, x, steps):
    return net.op("Concat", *waves(net, [net.slice(x, 1, step, step + 1) for step in range(steps)]), axis=1)


def by_a_split(net, x, steps):
    return net.op("Concat", *waves(net, net.op("Split", x, net.ints([1] * steps), axis=1, results=steps)), axis=1)


def gru(net, x):
    weights = [net.weight(1, 3 * WIDTH, WIDTH) for _ in range(2)]
    y = net.op("GRU", net.op("Transpose", x, perm=[1, 0, 2]), *weights, hidden_size=WIDTH)
    return net.op("Transpose", net.op("Squeeze", y, net.ints([1])), perm=[1, 0, 2])


def behind_a_layer(net, x, steps):
    return plain(net, gru(net, x), steps)


@pytest.mark.parametrize(
    ("chain", "shortest", "longest"),
    [
        (halved, 11, 12),
        (pooled, 19, 21),
        (every_other_step, 11, 12),
        (all_but_the_first_step, 7, 7),
        (behind_a_layer, 6, 6),
        (by_slices, 6, 6),
        (by_a_split, 6, 6),
    ],
)
def test_the_ir_takes_just_the_lengths_that_give_the_files_steps(chain, shortest, longest, tmp_path):
    model, compiled = converted(written(chain, 6, "T"), tmp_path)
    assert model.outputs[0].shape == (2, 6, WIDTH)
    for length in range(shortest, longest + 1):
        assert_close(run(compiled, x := floats(2, length, WIDTH)), expected(chain, x, 6))
    for length in (shortest - 1, longest + 1):
        with pytest.raises(RuntimeError, match="shape"):
            run(compiled, floats(2, length, WIDTH))
    assert model.verify().passed


@pytest.mark.parametrize("chain", [behind_a_layer, by_slices, by_a_split])
def test_such_a_length_is_freed_by_the_option(chain, tmp_path):
    _, compiled = converted(written(chain, 6, "T"), tmp_path, input="x[2,?,4]")
    assert_close(run(compiled, x := floats(2, 9, WIDTH)), expected(chain, x))


def test_single_steps_that_are_no_chain_leave_the_length_free(tmp_path):
    def taps(net, x, steps):
        a, b, c = (net.slice(x, 1, step, step + 1) for step in range(3))
        return net.add(x, net.mul(net.sub(a, b), c))

    model, compiled = converted(written(taps, 3, "T"), tmp_path)
    assert "one by one" not in repr(model)
    assert_close(run(compiled, x := floats(2, 9, WIDTH)), expected(taps, x))


def test_a_length_stays_free_where_a_layer_gives_all_its_steps(tmp_path):
    def chain(net, x, steps):
        y = gru(net, x)
        return net.add(y, net.unsqueeze(last_state_only(net, y, steps), 1))

    _, compiled = converted(written(chain, 6, "T"), tmp_path)
    assert_close(run(compiled, x := floats(2, 9, WIDTH)), expected(chain, x, 6))


def of_two_inputs(op_type, steps, **attributes):
    net = Algebra("rolling")
    y = plain(net, net.op(op_type, "x", "other", **attributes), steps)
    return pruned(net.model([(name, FLOAT, [2, "T", WIDTH]) for name in ("x", "other")], [y]))


def test_two_inputs_of_one_held_length_are_fixed_and_freed_together(tmp_path):
    assert [port.shape for port in mo_rnn.convert_model(of_two_inputs("Mul", 6)).inputs] == [(2, 6, WIDTH)] * 2
    _, compiled = converted(of_two_inputs("Mul", 6), tmp_path, input="x[2,?,4],other[2,?,4]")
    x, other = floats(2, 2, 9, WIDTH)
    assert_close(run(compiled, x, other), oracle.session(of_two_inputs("Mul", 9)).run(None, {"x": x, "other": other}))


def test_steps_that_two_lengths_add_up_to_need_an_option(tmp_path):
    source = of_two_inputs("Concat", 6, axis=1)
    with pytest.raises(mo_rnn.OptionError, match="holds 6 unrolled steps"):
        mo_rnn.convert_model(source)
    x, other = floats(2, 2, WIDTH), floats(2, 4, WIDTH)
    for options in ({"input": "x[2,2,4],other[2,4,4]"}, {"resize_keep": "*"}):
        _, compiled = converted(source, tmp_path, **options)
        assert_close(run(compiled, x, other), oracle.session(source).run(None, {"x": x, "other": other}))


def test_a_chain_behind_a_stride_follows_the_option(tmp_path):
    _, compiled = converted(written(halved, 6, "T"), tmp_path, input="x[2,?,4]", resize_keep="*")
    assert_close(run(compiled, x := floats(2, 19, WIDTH)), expected(halved, x, 10))


def test_a_trim_holds_a_length_that_the_file_calls_free(tmp_path):
    source = written(trimmed_blocks, 6, "T")
    assert mo_rnn.convert_model(source).graph.inputs[0].shape == (2, 6, WIDTH)
    _, compiled = converted(source, tmp_path, input="x[2,?,4]")
    assert_close(run(compiled, x := floats(2, 17, WIDTH)), expected(trimmed_blocks, x))


def test_the_first_steps_of_a_file_that_takes_more_hold_no_length(tmp_path):
    def chain(net, x, steps):
        return net.add(plain(net, net.slice(net.pad(x, 1, 2), 1, 0, steps), steps), net.unsqueeze(pick(net, x, 5), 1))

    _, compiled = converted(written(chain, 6, "T"), tmp_path)
    assert_close(run(compiled, x := floats(2, 17, WIDTH)), expected(chain, x, 6))


@pytest.mark.parametrize("length", [None, "x[2,9,4]"])
@pytest.mark.parametrize(("positions", "rolls"), [(range(-5, 0), True), (range(-5, 0), False), (range(5), False)])
def test_the_summary_warns_of_steps_that_are_picked_from_a_free_length(positions, rolls, length):
    def picks(net, x, steps):
        h = pick(net, x, positions[0])
        for position, name in zip(positions[1:], ["Tanh"] * 4 if rolls else ["Tanh", "Sigmoid", "Abs", "Sin"]):
            h = net.op(name, net.add(h, pick(net, x, position)))
        return h

    assert "steps along it, one by one" in repr(mo_rnn.convert_model(written(picks, 5, "T"), input=length))
    assert "one by one" not in repr(mo_rnn.convert_model(written(picks, 5, 5)))
