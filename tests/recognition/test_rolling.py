"""Unrolled chains become loops, which take a new length and stream. The oracle is ONNX Runtime at that length."""

import functools

import numpy as np
import pytest

import mo_rnn
from mo_rnn.plugin import ops
from mo_rnn.replacers.middle.rolling.twins import Twins
from tests.helpers import assert_close, build, floats, op_counts, rewrite, run

from .chains import WIDTH, converted, expected, last_state_only, pick, plain, stack, trimmed_blocks, waves, written


def both_ways_twice(net, x, steps):
    """No tensor of all steps lies between the layers."""
    inputs = [pick(net, x, step) for step in range(steps)]
    for _ in range(2):
        inputs = [net.add(*pair) for pair in zip(waves(net, inputs), waves(net, inputs[::-1])[::-1])]
    return stack(net, inputs)


def token_shift(net, x, steps):
    inputs = [pick(net, x, step) for step in range(steps)]
    before = [net.const(np.ones((2, WIDTH))), *inputs]
    return stack(net, waves(net, [net.mul(now, last) for now, last in zip(inputs, before)]))


def second_order(net, x, steps):
    history = [net.weight(2, WIDTH), net.weight(2, WIDTH)]
    for step in range(steps):
        history.append(net.op("Sin", net.mul(history[-2], net.sub(pick(net, x, step), history[-1]))))
    return stack(net, history[2:])


def reads_its_buffer(net, x, steps, buffer=None):
    y = buffer or net.const(np.zeros((2, steps, WIDTH)))
    for step in range(steps):
        h = net.op("Sin", net.add(pick(net, y, step - 1) if step else None, pick(net, x, step)))
        y = net.op("ScatterElements", y, net.ints(np.full((2, 1, WIDTH), step)), net.unsqueeze(h, 1), axis=1)
    return y


def appends(net, x, steps):
    first, *others = (net.unsqueeze(h, 1) for h in waves(net, [pick(net, x, step) for step in range(steps)]))
    return functools.reduce(lambda y, h: net.op("Concat", y, h, axis=1), others, first)


def lstm(net, x, steps):
    from_input, from_state = net.weight(WIDTH, 4 * WIDTH), net.weight(WIDTH, 4 * WIDTH)
    h, c, history = None, None, []
    for step in range(steps):
        gates = net.add(net.op("MatMul", pick(net, x, step), from_input), net.apply("MatMul", h, from_state))
        i, f, g, o = net.op("Split", gates, axis=1, results=4)
        c = net.add(net.mul(net.op("Sigmoid", f), c), net.mul(net.op("Sigmoid", i), net.op("Tanh", g)))
        history.append(h := net.mul(net.op("Sigmoid", o), net.op("Tanh", c)))
    return stack(net, history)


CAUSAL = [plain, token_shift, second_order, reads_its_buffer, appends, lstm, trimmed_blocks]


@pytest.mark.parametrize("chain", [*CAUSAL, last_state_only, both_ways_twice])
def test_a_chain_takes_any_length(chain, tmp_path):
    model, compiled = converted(written(chain, 6), tmp_path, input="x[2,?,4]")
    for steps in (1, 13):
        assert_close(run(compiled, x := floats(2, steps, WIDTH)), expected(chain, x))
    assert {layer.kind for layer in model.layers} == {"LSTM" if chain is lstm else "loop"}


@pytest.mark.parametrize("chain", CAUSAL)
def test_a_chain_streams(chain, tmp_path):
    x = floats(2, 9, WIDTH)
    request = converted(written(chain, 6), tmp_path, input="x[2,1,4]", stateful=True)[1].create_infer_request()
    outputs = [request.infer([step.copy()])[0] for step in np.split(x, 9, 1)]
    assert_close([np.concatenate(outputs, 1)], expected(chain, x))


@pytest.mark.parametrize("odd", [1, 3, 4])
def test_steps_that_differ_take_no_new_length(odd, tmp_path):
    def chain(net, x, steps):
        return stack(net, waves(net, [net.mul(pick(net, x, t), net.const(2 + (t == odd))) for t in range(steps)]))

    model, compiled = converted(written(chain, 6), tmp_path)
    assert not model.layers
    assert_close(run(compiled, x := floats(2, 6, WIDTH)), expected(chain, x))
    with pytest.raises(mo_rnn.ConversionError):
        mo_rnn.convert_model(written(chain, 6), input="x[2,9,4]")


def test_a_chain_with_no_input_rolls(tmp_path):
    def decoder(net, x, steps):
        return stack(net, waves(net, [pick(net, x, 0)] * steps))

    model, compiled = converted(written(decoder, 70), tmp_path)
    assert [layer.form for layer in model.layers] == ["loop"]
    assert_close(run(compiled, x := floats(2, 70, WIDTH)), expected(decoder, x))


def test_steps_that_all_read_the_first_ones_result_stay_right(tmp_path):
    def chain(net, x, steps):
        history = [net.op("Sin", pick(net, x, 0))]
        for step in range(1, steps):
            history.append(net.op("Sin", net.add(net.mul(history[-1], history[0]), pick(net, x, step))))
        return stack(net, history)

    assert_close(run(converted(written(chain, 7), tmp_path)[1], x := floats(2, 7, WIDTH)), expected(chain, x))


def test_a_join_of_more_items_than_steps_reads_no_further_step(tmp_path):
    def chain(net, x, steps):
        return stack(net, [net.const(np.zeros((2, WIDTH))), *waves(net, [pick(net, x, t) for t in range(steps)])])

    _, compiled = converted(written(chain, 6, "T"), tmp_path)
    assert_close(run(compiled, x := floats(2, 6, WIDTH)), expected(chain, x))


def test_steps_that_are_split_from_a_free_axis_take_any_length(tmp_path):
    def chain(net, x, steps):
        parts = net.op("Split", x, net.ints([1] * steps), axis=1, results=steps)
        return stack(net, waves(net, [net.squeeze(part, 1) for part in parts]))

    _, compiled = converted(written(chain, 6, "T"), tmp_path, input="x[2,?,4]")
    assert_close(run(compiled, x := floats(2, 13, WIDTH)), expected(chain, x))


def test_a_chain_that_reads_a_buffer_of_free_length_takes_any_length(tmp_path):
    def chain(net, x, steps):
        return reads_its_buffer(net, x, steps, net.op("ConstantOfShape", net.op("Shape", x)))

    _, compiled = converted(written(chain, 6, "T"), tmp_path, input="x[2,?,4]")
    assert_close(run(compiled, x := floats(2, 13, WIDTH)), expected(chain, x))


def test_a_sum_of_slices_is_no_chain():
    graph = build(lambda b, x: sum(b.unstack(x, 1)[1:], b.gather(x, 0, 1)), x=("N", 5, WIDTH))
    assert not op_counts(rewrite(graph, "middle"))["Loop"]


@pytest.mark.parametrize("differs", [False, True])
def test_the_search_grows_linearly(differs, monkeypatch):
    def pairs_tried(steps):
        def model(b, x):
            h, history = b.const(floats(2)), []
            for step, gates in enumerate(b.unstack(x, 0)):
                for gate in b.unstack(gates, 0):
                    h = b.add(ops.Sin(), h * gate)
                history.append(h := h + float(step * differs))
            return b.stack(history, 0)

        tried, pair = [], Twins._pair_one
        with monkeypatch.context() as patch:
            patch.setattr(Twins, "_pair_one", lambda *arguments: tried.append(1) or pair(*arguments))
            rewrite(build(model, x=(steps, 4, 2)), "middle")
        return len(tried)

    assert 0 < pairs_tried(40) < 2.2 * pairs_tried(20)
