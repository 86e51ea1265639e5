"""Unrolled chains become loops, which take a new length and stream. The oracle is ONNX Runtime at that length."""

import functools

import numpy as np
import pytest

import mo_rnn
from mo_rnn.plugin import ops
from mo_rnn.replacers.middle.rolling.twins import Twins
from tests.generated import oracle
from tests.generated.builder import FLOAT
from tests.generated.recurrences.algebra import Algebra
from tests.generated.shrinking import pruned
from tests.helpers import assert_close, build, compile_ir, floats, op_counts, rewrite, run

WIDTH = 4


def written(chain, steps, length=None):
    """`chain(net, x, steps)` for an x of [2, length, WIDTH]."""
    net = Algebra("rolling")
    return pruned(net.model([("x", FLOAT, [2, length or steps, WIDTH])], [chain(net, "x", steps)]))


def expected(chain, x, steps=None):
    return oracle.session(written(chain, steps or x.shape[1], x.shape[1])).run(None, {"x": x})


def converted(proto, folder, **options):
    model = mo_rnn.convert_model(proto, **options)
    return model, compile_ir(model.save(folder / "model.xml"))


def pick(net, x, step):
    return net.op("Gather", x, net.ints(step), axis=1)


def stack(net, items):
    return net.op("Concat", *(net.unsqueeze(item, 1) for item in items), axis=1)


def waves(net, inputs):
    weight, h, history = net.weight(WIDTH), None, []
    for x in inputs:
        history.append(h := net.op("Sin", net.add(net.mul(h, weight), x)))
    return history


def plain(net, x, steps):
    return stack(net, waves(net, [pick(net, x, step) for step in range(steps)]))


def last_state_only(net, x, steps):
    return waves(net, [pick(net, x, step) for step in range(steps)])[-1]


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


def trimmed_blocks(net, x, steps, use=lambda net, x: x):
    """As in Mamba: a padded convolution that is cut back to the length, a chain, and a residual."""
    for _ in range(3):
        padded = net.op("Conv", net.op("Transpose", x, perm=[0, 2, 1]), net.weight(WIDTH, WIDTH, 3), pads=[2, 2])
        trimmed = net.op("Transpose", net.slice(padded, 2, 0, steps), perm=[0, 2, 1])
        x = net.add(x, net.add(plain(net, use(net, trimmed), steps), trimmed))
    return x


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


@pytest.mark.parametrize(
    ("front", "message"),
    [
        (lambda net, x: net.add(x, net.op("Cast", net.op("Shape", x, start=1, end=2), to=FLOAT)), "computes with"),
        (lambda net, x: net.slice(x, 1, 0, 6), "cuts the sequence to 6"),
    ],
)
def test_what_would_fold_at_the_old_length_is_refused(front, message):
    with pytest.raises(mo_rnn.ConversionError, match=message):
        mo_rnn.convert_model(written(lambda net, x, steps: plain(net, front(net, x), steps), 6), input="x[2,9,4]")


def length_of(net, x):
    return net.op("Shape", x, start=1, end=2)


def padded_to_multiple(net, x):
    amount = net.op("Mod", net.op("Neg", length_of(net, x)), net.ints([2]))
    return net.op("Pad", x, net.op("Concat", net.ints([0] * 4), amount, net.ints([0]), axis=0))


def behind_zeros(net, x, count):
    return net.op("Concat", net.const(np.zeros((2, count, WIDTH))), x, axis=1)


def cut_at(net, x, place):
    spans = [(net.ints([0]), place), (place, net.ints([2**62]))]
    return [net.op("Slice", x, start, stop, net.ints([1])) for start, stop in spans]


FOLDING = {
    "the last 10": lambda net, x: net.slice(x, 1, -10),
    "the first 10": lambda net, x: net.slice(x, 1, 0, 10),
    "the last 6": lambda net, x: net.slice(x, 1, -6),
    "a memory of 6": lambda net, x: net.slice(behind_zeros(net, x, 6), 1, -6),
    "a delay of 8": lambda net, x: net.add(x, net.slice(behind_zeros(net, x, 8), 1, 0, 6)),
    "the last 10, backwards": lambda net, x: net.slice(x, 1, -1, -11, -1),
    "plus the length": lambda net, x: net.add(x, net.op("Cast", length_of(net, x), to=FLOAT)),
    "padding": padded_to_multiple,
    "a roll by 6": lambda net, x: net.op(
        "Concat", *cut_at(net, x, net.op("Mod", net.ints([-6]), length_of(net, x)))[::-1], axis=1
    ),
}


@pytest.mark.parametrize(("is_ahead", "length"), [(True, 6), (False, 6), (False, "T")])
@pytest.mark.parametrize("use", FOLDING)
def test_what_folds_away_ahead_of_a_chain_or_behind_it_takes_no_new_length(use, is_ahead, length):
    def chain(net, x, steps):
        return plain(net, FOLDING[use](net, x), steps) if is_ahead else FOLDING[use](net, plain(net, x, steps))

    with pytest.raises(mo_rnn.OptionError, match=r"computes with|cuts the sequence|shows only at greater"):
        mo_rnn.convert_model(written(chain, 6, length), input="x[2,?,4]")


@pytest.mark.parametrize("use", FOLDING)
def test_a_trim_does_not_hide_what_folds_away(use):
    source = written(functools.partial(trimmed_blocks, use=FOLDING[use]), 6)
    with pytest.raises(mo_rnn.OptionError, match=r"computes with|cuts the sequence|shows only at greater"):
        mo_rnn.convert_model(source, input="x[2,?,4]")


def test_a_trim_holds_a_length_that_the_file_calls_free(tmp_path):
    source = written(trimmed_blocks, 6, "T")
    assert mo_rnn.convert_model(source).graph.inputs[0].shape == (2, 6, WIDTH)
    _, compiled = converted(source, tmp_path, input="x[2,?,4]")
    assert_close(run(compiled, x := floats(2, 17, WIDTH)), expected(trimmed_blocks, x))


@pytest.mark.parametrize(("start", "stop", "length"), [(1, 7, 6), (1, 7, "T"), (-6, 2**62, 6)])
def test_a_trim_that_drops_the_front_takes_no_new_length(start, stop, length):
    def chain(net, x, steps):
        y = net.slice(net.pad(x, 1, 2, 2), 1, start, stop)
        return net.add(net.add(plain(net, y, steps), y), x)

    with pytest.raises(mo_rnn.OptionError, match="out of a longer sequence"):
        mo_rnn.convert_model(written(chain, 6, length), input="x[2,?,4]")


def test_a_strided_cut_keeps_its_bounds(tmp_path):
    def chain(net, x, steps):
        return net.slice(plain(net, x, steps), 1, -5, step=2)

    _, compiled = converted(written(chain, 6), tmp_path, input="x[2,?,4]")
    assert_close(run(compiled, x := floats(2, 17, WIDTH)), expected(chain, x))


def test_the_first_steps_of_a_file_that_takes_more_hold_no_length(tmp_path):
    def chain(net, x, steps):
        return net.add(plain(net, net.slice(net.pad(x, 1, 2), 1, 0, steps), steps), net.unsqueeze(pick(net, x, 5), 1))

    _, compiled = converted(written(chain, 6, "T"), tmp_path)
    assert_close(run(compiled, x := floats(2, 17, WIDTH)), expected(chain, x, 6))


def behind_split(place):
    def chain(net, x, steps):
        return plain(net, net.op("Concat", *cut_at(net, x, place(net, x))[::-1], axis=1), steps)

    return chain


def test_a_part_that_is_empty_at_every_length_streams(tmp_path):
    chain, x = behind_split(length_of), floats(2, 9, WIDTH)
    request = converted(written(chain, 6), tmp_path, input="x[2,?,4]", stateful=True)[1].create_infer_request()
    outputs = [request.infer([chunk.copy()])[0] for chunk in np.split(x, [2], 1)]
    assert_close([np.concatenate(outputs, 1)], expected(chain, x))


def test_a_part_that_is_empty_only_at_the_old_length_does_not_stream():
    with pytest.raises(mo_rnn.ConversionError, match=r"cuts the sequence|cannot stream"):
        mo_rnn.convert_model(written(behind_split(lambda net, x: net.ints([6])), 6), input="x[2,?,4]", stateful=True)


def test_a_cut_that_the_new_length_never_reaches_is_harmless(tmp_path):
    def chain(net, x, steps):
        return net.slice(plain(net, x, steps), 1, -10)

    _, compiled = converted(written(chain, 6), tmp_path, input="x[2,1..10,4]")
    assert_close(run(compiled, x := floats(2, 10, WIDTH)), expected(chain, x))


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
